"""`session.append`."""

import asyncio
from collections.abc import Sequence
from functools import partial

from ....protocol import times
from ....protocol.errors import Conflict, NotFound
from ....protocol.jsontext import Object
from ....protocol.methods import records as records_methods
from ....protocol.methods import sessions as sessions_methods
from ....protocol.settings import check_request
from ....state.log import events
from ....state.log.messages import Message, is_message, says_the_same
from ....state.records import brief
from ....state.records.inherited import inherit_records
from ....state.sessions import lifecycle
from ....state.sessions.change import Change
from ....state.sessions.session import Session
from ....state.sessions.settings import configure
from ....storage.log.history import StoredHistory
from ...records.methods.checkpoints import brief_of, briefed_id
from ...rpc.handler import Call, handles
from .. import admission
from ..loader import new_id


@handles(sessions_methods.Append)
async def append(call: Call, params: sessions_methods.Append) -> Object:
    check_request(params.settings, "lifecycle", "compaction")
    is_much = admission.is_much(params.messages)
    messages = await admission.work(is_much, lambda: admission.normalized(params.messages))
    done = None
    while done is None:
        session_id = await call.sessions.find(params.session)
        if session_id is None:
            done = await _start(call, params, messages, is_much)
            continue
        try:
            done = await _continue(call, session_id, params, messages, is_much)
        except NotFound:
            # Its log was removed. If it was named by its key, the next round finds that free.
            if session_id == params.session:
                raise
    session, seq = done
    call.services.compactor.consider(session, messages[-1])
    return {"id": session.id, "seq": seq, "status": session.status}


async def _admit(
    call: Call,
    change: Change,
    params: sessions_methods.Append,
    messages: list[Message],
    is_much: bool,
    first: Sequence[Message] = (),
) -> None:
    def admit() -> None:
        for message in (*first, *marked):
            lifecycle.admit(change, message, change.now)

    configure(change, params.settings)
    if marked := await admission.admitted(call.services, change, messages, params.client or call.client):
        await admission.work(is_much, admit)
        change.sign(params.once)


async def _inheritance(call: Call, params: sessions_methods.Append, change: Change) -> list[Message]:
    """The brief that a new session begins with, if it is to. A setting that asked for it goes on to the next."""
    source = params.brief_of and await briefed_id(call, params.brief_of)
    for cleared in () if source else call.sessions.catalog.last_holder(params.session):
        own = {
            name: value
            for name, value in (cleared.settings | params.settings).items()
            if name == "carry_brief" and value is not None
        }
        if call.sessions.defaults().overridden(own).carry_brief:
            configure(change, cleared.settings)
            source = cleared.id
    if not source:
        return []
    history = StoredHistory(call.sessions.store, await call.sessions.get(source))
    await call.sessions.off_loop(partial(inherit_records, change), history)
    return [brief.as_message(await brief_of(call, source, records_methods.Brief(source).budget), source)]


async def _start(
    call: Call, params: sessions_methods.Append, messages: list[Message], is_much: bool
) -> tuple[Session, int] | None:
    """None if another request started it first."""
    sessions = call.sessions
    async with sessions.key_lock(params.session):
        if await sessions.find(params.session):
            return None
        for cleared in sessions.catalog.last_holder(params.session) if params.once else ():
            if seq := admission.done_before(sessions, cleared.id, params.once):
                return cleared, seq
        change = Change(Session(new_id()), times.now())
        change.record(events.Header(events.LOG_FORMAT, change.session.id, params.session))
        await _admit(call, change, params, messages, is_much, await _inheritance(call, params, change))
        await sessions.create(change, change.lines)
        return change.session, change.session.last_turn_seq


async def _continue(
    call: Call, session_id: str, params: sessions_methods.Append, messages: list[Message], is_much: bool
) -> tuple[Session, int] | None:
    """None if the session lost its key while this waited for its turn."""
    sessions = call.sessions
    async with sessions.changing(session_id, is_small=not is_much) as change:
        session = change.session
        if params.session not in (session.id, session.key):
            return None
        if seq := admission.done_before(sessions, session.id, params.once):
            return session, seq
        admission.check_is_ours(call.services, session)
        ids = {n: str(message["id"]) for n, message in enumerate(messages) if "id" in message}
        seqs = sessions.catalog.message_seqs(session.id, list(ids.values())) if ids else {}
        stored = {n: seqs[name] for n, name in ids.items() if name in seqs}
        if stored:
            history = StoredHistory(sessions.store, change.before)
            await asyncio.to_thread(_check_resent, history, [(messages[n], seq) for n, seq in stored.items()])
        new = [message for n, message in enumerate(messages) if n not in stored]
        if new:
            admission.check_is_current(session, params.expected_seq)
        await _admit(call, change, params, new, is_much)
    return session, session.last_turn_seq if new else max(stored.values())


def _check_resent(history: StoredHistory, resent: list[tuple[Message, int]]) -> None:
    for message, seq in resent:
        line = history.line(seq)
        if not (line and is_message(line) and says_the_same(line, message)):
            raise Conflict(f"id: {str(message.get('id'))[:100]!r} is the message at seq {seq}, which has other content")
