"""`session.fork`."""

from contextlib import nullcontext
from functools import partial

from ....protocol import times
from ....protocol.errors import Conflict, NotFound
from ....protocol.methods.sessions import Fork
from ....protocol.results.sessions import Entry
from ....state.log.messages import is_message
from ....state.sessions.change import Change
from ....state.sessions.fork import Part, fork, lines_leading_to
from ....state.sessions.session import Session
from ....storage.log.history import StoredHistory
from ....storage.sessions.catalog import Catalog
from ...rpc.handler import Caller, handles
from ..lineage import lineage
from ..reader import SessionReader
from ..writer import SessionWriter, new_session_id


class ForkMethod:
    """The handler of `session.fork`."""

    def __init__(self, catalog: Catalog, reader: SessionReader, writer: SessionWriter) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer

    @handles(Fork)
    async def fork_session(self, params: Fork, caller: Caller) -> Entry:
        *earlier, history = await lineage(self._reader, await self._reader.id_of(params.session))
        parent = history.session
        through = parent.last_seq if params.at is None else params.at
        if not 0 < through <= parent.last_seq:
            raise NotFound(f"at: {parent.id} has seq 1 to {parent.last_seq}")
        if params.at is not None:
            through = await self._reader.in_thread(partial(StoredHistory.current_seq, seq=through), history)
        if not earlier and not await self._has_messages(history, through):
            raise NotFound(f"at: {parent.id} has no message up to seq {through}")

        # With no `at`, the last line may lie among messages that were taken back, and those are not meant.
        parts = [await self._part(log, through=None) for log in earlier]
        parts.append(await self._part(history, None if params.at is None else through))
        change = Change(Session(new_session_id()), times.now())
        async with self._writer.locks.key(params.key) if params.key else nullcontext():
            if params.key and (holder := await self._reader.find(params.key)):
                raise Conflict(f'key: {holder} has "{params.key[:100]}"; choose another')
            await self._writer.create(change, fork(change, parent, through, params.key, parts))
        return self._reader.entry(change.session)

    async def _part(self, history: StoredHistory, through: int | None) -> Part:
        session = history.session
        lines = lines_leading_to(session, history.lines(0, through), through)
        return Part(session, lines, await self._catalog.records.status_lines(session.id))

    async def _has_messages(self, history: StoredHistory, through: int) -> bool:
        lines = lines_leading_to(history.session, history.lines(0, through), through)
        return await self._reader.in_thread(lambda _: any(map(is_message, lines)), history)
