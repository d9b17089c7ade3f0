"""`session.append`."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

from msgspec.structs import replace

from ....protocol import times
from ....protocol.errors import Conflict, NotFound
from ....protocol.methods.sessions import Append
from ....protocol.results.sessions import Appended, Status
from ....protocol.settings import check_request
from ....state.log import events
from ....state.log.messages import Message, as_quiet, is_message, is_resend_of
from ....state.sessions import lifecycle
from ....state.sessions.change import Change
from ....state.sessions.session import Session
from ....state.sessions.settings import configure
from ....storage.log.history import StoredHistory
from ....storage.sessions.catalog import Catalog
from ...compaction.compactor import Compactor
from ...records.briefs import Briefs
from ...rpc.handler import Caller, handles
from ...runtime.threads import in_thread_if
from ..admission import Admission, check_expected_seq, is_large, normalize_batch, seq_of_earlier_request
from ..reader import SessionReader
from ..writer import SessionWriter, new_session_id


class _Request(NamedTuple):
    """An append, with its messages in the log's shape."""

    params: Append
    messages: list[Message]
    client: str
    is_large: bool


class _Stored(NamedTuple):
    """The session that has an append's messages, and the seq of the last."""

    session: Session
    seq: int


class AppendMethod:
    """The handler of `session.append`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        admission: Admission,
        briefs: Briefs,
        compactor: Compactor,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._admission = admission
        self._briefs = briefs
        self._compactor = compactor

    @handles(Append)
    async def append(self, params: Append, caller: Caller) -> Appended:
        check_request(params.settings, "lifecycle", "compaction")
        is_large_batch = is_large(params.messages)
        messages = await in_thread_if(is_large_batch, partial(normalize_batch, params.messages))
        request = _Request(params, messages, params.client or caller.client, is_large_batch)

        is_quiet = params.wake is False
        # A key can change hands while a request waits for its turn. Then it is looked up again.
        stored = await self._add_quietly(request) if is_quiet else None
        while stored is None:
            session_id = await self._reader.find(params.session)
            stored = await (self._continue(session_id, request) if session_id else self._start(request))

        if not is_quiet:
            self._compactor.consider(stored.session, messages[-1])
        return {"id": stored.session.id, "seq": stored.seq, "status": cast("Status", stored.session.status)}

    async def _add_quietly(self, request: _Request) -> _Stored:
        """Add to the session that has the name, or that last had it as its key. None is woken, reset or started."""
        name = request.params.session
        session_id = await self._reader.find(name)
        if session_id is None:
            cleared = await self._catalog.last_cleared(name)
            if cleared is None:
                raise await self._reader.not_found(name)
            session_id = cleared.id
        params = replace(request.params, session=session_id)
        messages = await in_thread_if(request.is_large, lambda: list(map(as_quiet, request.messages)))
        stored = await self._continue(session_id, request._replace(params=params, messages=messages))
        assert stored, "an id never changes hands"
        return stored

    async def _start(self, request: _Request) -> _Stored | None:
        """Start a session under the key, or give None if another request has done that first."""
        params = request.params
        key = params.session
        async with self._writer.locks.key(key):
            if await self._reader.find(key):
                return None
            cleared = await self._catalog.last_cleared(key)
            if cleared and (seq := await seq_of_earlier_request(self._catalog, cleared.id, params.once)):
                return _Stored(cleared, seq)

            change = Change(Session(new_session_id()), times.now())
            change.record(events.Header(events.LOG_FORMAT, change.session.id, key))
            opening = await self._briefs.inherit(change, params.brief_of, cleared, params.settings)
            await self._add_messages(change, request, request.messages, opening)
            await self._writer.create(change)
            return _Stored(change.session, change.session.last_turn_seq)

    async def _continue(self, session_id: str, request: _Request) -> _Stored | None:
        """Add to a session, or give None if it no longer has the key."""
        try:
            session, seq = await self._writer.update(session_id, partial(self._rule, request), is_urgent=True)
        except NotFound:
            # Its log was removed. If it was named by its key, that is free now.
            if session_id == request.params.session:
                raise
            return None
        return None if seq is None else _Stored(session, seq)

    async def _rule(self, request: _Request, change: Change) -> int | None:
        """Add the messages that the session lacks, and give the seq of the last."""
        params = request.params
        session = change.session
        if params.session not in (session.id, session.key):
            return None
        if seq := await seq_of_earlier_request(self._catalog.nowait, session.id, params.once):
            return seq
        self._admission.check_is_ours(session)

        resent = await self._find_resent(change.before, request.messages)
        new = [message for position, message in enumerate(request.messages) if position not in resent]
        if new:
            check_expected_seq(session, params.expected_seq)
        await self._add_messages(change, request, new)
        return session.last_turn_seq if new else max(resent.values())

    async def _find_resent(self, session: Session, messages: list[Message]) -> dict[int, int]:
        """The seqs of the messages that are stored already, by their positions in the batch."""
        ids = {position: str(message["id"]) for position, message in enumerate(messages) if "id" in message}
        if not ids:
            return {}
        seqs = await self._catalog.nowait.seqs_of(session.id, list(ids.values()))
        resent = {position: seqs[message_id] for position, message_id in ids.items() if message_id in seqs}
        if resent:
            by_seq = {seq: messages[position] for position, seq in resent.items()}
            await asyncio.to_thread(_check_unchanged, self._reader.history(session), by_seq)
        return resent

    async def _add_messages(
        self, change: Change, request: _Request, messages: list[Message], opening: Sequence[Message] = ()
    ) -> None:
        configure(change, request.params.settings)
        marked = await self._admission.with_provenance(messages, change.session, request.client)
        if not marked:
            return

        def admit() -> None:
            for message in (*opening, *marked):
                lifecycle.admit(change, message, change.now)

        await in_thread_if(request.is_large, admit)
        change.set_idempotency_key(request.params.once)


def _check_unchanged(history: StoredHistory, resent: dict[int, Message]) -> None:
    for seq, message in resent.items():
        line = history.line(seq)
        if not (line and is_message(line) and is_resend_of(line, message)):
            raise Conflict(f"id: {str(message.get('id'))[:100]!r} is the message at seq {seq}, which has other content")
