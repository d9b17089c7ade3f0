"""`session.append`."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ...protocol import methods, times
from ...protocol.errors import Conflict, NotFound
from ...protocol.jsontext import Object, dumps
from ...protocol.settings import check_request
from ...state import events, lifecycle
from ...state.change import Change
from ...state.configuring import configure
from ...state.messages import Message, is_message, says_the_same
from ...state.session import Session
from ...state.shapes import normalize
from ...state.validation import BadField
from ...storage.history import StoredHistory
from ..sessions import Sessions, new_id
from .calls import Call, handles

T = TypeVar("T")
# Less than this takes less time than handing it to a thread does. More would hold up other clients.
_MANY_MESSAGES, _MANY_BYTES = 20, 16_000


@handles(methods.Append)
async def append(call: Call, params: methods.Append) -> Object:
    check_request(params.settings, "lifecycle", "compaction")
    is_much = len(params.messages) >= _MANY_MESSAGES or len(dumps(params.messages)) >= _MANY_BYTES
    messages = await _work(is_much, lambda: _normalized(params.messages))
    done = None
    while done is None:
        session_id = await call.sessions.find(params.session)
        if session_id is None:
            done = await _start(call.sessions, params, messages, is_much)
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


async def _work(is_much: bool, work: Callable[[], T]) -> T:
    return await asyncio.to_thread(work) if is_much else work()


def _normalized(given: list[Object]) -> list[Message]:
    messages: list[Message] = []
    by_id: dict[str, Message] = {}
    for n, one in enumerate(given):
        try:
            pieces = normalize(one)
        except BadField as error:
            raise error.under(f"messages[{n}]") from None
        for message in pieces:
            first = by_id.setdefault(str(message["id"]), message) if "id" in message else message
            if first is message:
                messages.append(message)
            elif not says_the_same(first, message):
                raise Conflict(f"messages[{n}].id: another message of this batch has it, with other content")
    return messages


def _admit(change: Change, params: methods.Append, messages: list[Message]) -> None:
    configure(change, params.settings)
    for message in messages:
        lifecycle.admit(change, message, change.now)


async def _start(
    sessions: Sessions, params: methods.Append, messages: list[Message], is_much: bool
) -> tuple[Session, int] | None:
    """None if another request started it first."""
    async with sessions.key_lock(params.session):
        if await sessions.find(params.session):
            return None
        change = Change(Session(new_id()), times.now())
        change.record(events.Header(events.LOG_FORMAT, change.session.id, params.session))
        await _work(is_much, lambda: _admit(change, params, messages))
        await sessions.create(change, change.lines)
        return change.session, change.session.last_turn_seq


async def _continue(
    call: Call, session_id: str, params: methods.Append, messages: list[Message], is_much: bool
) -> tuple[Session, int] | None:
    """None if the session lost its key while this waited for its turn."""
    sessions = call.sessions
    async with sessions.changing(session_id) as change:
        session = change.session
        if params.session not in (session.id, session.key):
            return None
        if call.services.follower.followed.follows(session):
            raise Conflict(
                f"{session.id} is followed from {session.agent}, and takes no appends;"
                f" `sessions fork {session.id}` gives a copy that does"
            )
        ids = {n: str(message["id"]) for n, message in enumerate(messages) if "id" in message}
        seqs = sessions.catalog.message_seqs(session.id, list(ids.values())) if ids else {}
        stored = {n: seqs[name] for n, name in ids.items() if name in seqs}
        if stored:
            history = StoredHistory(sessions.store, change.before)
            await asyncio.to_thread(_check_resent, history, [(messages[n], seq) for n, seq in stored.items()])
        new = [message for n, message in enumerate(messages) if n not in stored]
        if new and params.expected_seq is not None and session.last_turn_seq > params.expected_seq:
            raise Conflict(
                f"expected_seq: {session.id} has gone on to seq {session.last_turn_seq} since"
                f" {params.expected_seq}; read what is new, and send again"
            )
        await _work(is_much, lambda: _admit(change, params, new))
    return session, session.last_turn_seq if new else max(stored.values())


def _check_resent(history: StoredHistory, resent: list[tuple[Message, int]]) -> None:
    for message, seq in resent:
        line = history.line(seq)
        if not (line and is_message(line) and says_the_same(line, message)):
            raise Conflict(f"id: {str(message.get('id'))[:100]!r} is the message at seq {seq}, which has other content")
