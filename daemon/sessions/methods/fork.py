"""`session.fork`."""

from collections.abc import Iterator
from contextlib import nullcontext

from ....protocol import times
from ....protocol.errors import Conflict, NotFound
from ....protocol.methods.sessions import Fork
from ....protocol.results.sessions import Entry
from ....state.log.messages import Message
from ....state.sessions.change import Change
from ....state.sessions.fork import fork, messages_leading_to
from ....state.sessions.session import Session
from ....storage.log.history import StoredHistory
from ...rpc.handler import Caller, handles
from ..lineage import lineage
from ..reader import SessionReader
from ..writer import SessionWriter, new_session_id


class ForkMethod:
    """The handler of `session.fork`."""

    def __init__(self, reader: SessionReader, writer: SessionWriter) -> None:
        self._reader = reader
        self._writer = writer

    @handles(Fork)
    async def fork_session(self, params: Fork, caller: Caller) -> Entry:
        *earlier, history = await lineage(self._reader, await self._reader.id_of(params.session))
        parent = history.session
        through = parent.last_seq if params.at is None else params.at
        if not 0 < through <= parent.last_seq:
            raise NotFound(f"at: {parent.id} has seq 1 to {parent.last_seq}")
        if not earlier and not await self._has_messages(history, through):
            raise NotFound(f"at: {parent.id} has no message up to seq {through}")

        # With no `at`, the last line may lie among messages that were taken back, and those are not meant.
        own_messages = history.forward() if params.at is None else _messages_up_to(history, through)
        parts = [(log.session, log.forward()) for log in earlier]
        parts.append((parent, own_messages))
        change = Change(Session(new_session_id()), times.now())
        async with self._writer.locks.key(params.key) if params.key else nullcontext():
            if params.key and (holder := await self._reader.find(params.key)):
                raise Conflict(f'key: {holder} has "{params.key[:100]}"; choose another')
            await self._writer.create(change, fork(change, parent, through, params.key, parts))
        return change.session.entry()

    async def _has_messages(self, history: StoredHistory, through: int) -> bool:
        first = await self._reader.in_thread(lambda history: next(_messages_up_to(history, through), None), history)
        return first is not None


def _messages_up_to(history: StoredHistory, seq: int) -> Iterator[Message]:
    return messages_leading_to(history.session, history.lines(0, seq), seq)
