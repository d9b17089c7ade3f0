"""Methods for keeping a framework's conversations, each as a session that is bound to the framework's name for it."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack

from ....protocol import times
from ....protocol.errors import Conflict, NotFound
from ....protocol.jsontext import Object
from ....protocol.methods import bindings as bindings_methods
from ....state.agents.sync import describe
from ....state.log import events
from ....state.log.lookups import record_name
from ....state.log.messages import Message
from ....state.log.validation import parse_instant
from ....state.sessions import lifecycle, rewind
from ....state.sessions.change import Change
from ....state.sessions.session import OUR_ID, Session
from ....state.sessions.titles import TITLE_WIDTH, one_line, shorten
from ....storage.log.history import StoredHistory
from ...rpc.handler import Call, handles
from ..admission import admitted, done_before, is_much, normalized, work
from ..loader import new_id
from .queries import page_cursor, parse_cursor

_LARGEST_PAGE = 500


def _revision(session_id: str, seq: int) -> str:
    return f"{session_id}:{seq}"


async def _bound(call: Call, space: str, name: str) -> Session | None:
    for session in (await call.sessions.ready()).bound(space, name):
        # The catalog may be behind a log that another hand has changed.
        if (session := await call.sessions.get(session.id)).binding:
            return session
    return None


def _described(history: StoredHistory) -> Object | None:
    session = history.session
    if (binding := session.binding) is None:
        return None
    return {
        "name": binding.name,
        "session": session.id,
        "revision": _revision(session.id, binding.seq),
        "since": binding.since,
        "at": times.format_time(binding.at),
        "value": (history.raw_line(binding.seq) or {}).get("value"),
    }


@handles(bindings_methods.GetBinding)
async def get(call: Call, params: bindings_methods.GetBinding) -> Object:
    session = await _bound(call, params.space, params.name)
    if found := session and await call.sessions.read(session.id, _described):
        return found
    raise NotFound(f'{params.space} has no "{params.name[:100]}"')


@handles(bindings_methods.ListBindings)
async def list_bindings(call: Call, params: bindings_methods.ListBindings) -> Object:
    limit = min(params.limit, _LARGEST_PAGE)
    found = (await call.sessions.ready()).bindings(params.space, params.group, parse_cursor(params.cursor), limit + 1)
    described = [await call.sessions.read(session_id, _described) for _, session_id in found[:limit]]
    return {
        "bindings": list(filter(None, described)),
        "cursor": page_cursor(*found[limit - 1]) if len(found) > limit else None,
    }


@handles(bindings_methods.Locate)
async def locate(call: Call, params: bindings_methods.Locate) -> Object:
    if not (found := (await call.sessions.ready()).with_ref(params.space, params.ref)):
        raise NotFound(f'no session that is kept for {params.space} has the ref "{params.ref[:100]}"')
    return {"session": found[0], "seq": found[1]}


def _check_revision(
    session: Session | None, params: bindings_methods.WriteBinding | bindings_methods.RemoveBinding
) -> None:
    current = _revision(session.id, session.binding.seq) if session and session.binding else ""
    if params.expected_revision not in (None, current):
        state = "has changed" if current and params.expected_revision else "exists" if current else "is gone"
        raise Conflict(f'expected_revision: "{params.name[:100]}" {state}; get it again')


@handles(bindings_methods.RemoveBinding)
async def remove(call: Call, params: bindings_methods.RemoveBinding) -> Object:
    async with call.sessions.binding_lock(params.space, params.name):
        session = await _bound(call, params.space, params.name)
        if session is None:
            return {}
        _check_revision(session, params)
        async with call.sessions.changing(session.id) as change:
            change.record(events.Unbound())
            lifecycle.clear(change)
    return {}


def _new_records(
    call: Call, session: Session, records: list[bindings_methods.TranscriptRecord]
) -> Iterator[events.AgentRecord]:
    names = [record_name(record.text) for record in records if record.distinct]
    since = session.binding.since if session.binding else session.last_seq
    stored = {name for name, seq in call.sessions.catalog.message_seqs(session.id, names).items() if seq > since}
    for record in records:
        if record.distinct:
            if (name := record_name(record.text)) in stored:
                continue
            stored.add(name)
        yield events.AgentRecord(record.text, record.distinct)


def _fill(
    call: Call,
    params: bindings_methods.WriteBinding,
    messages: list[Message],
    records: list[events.AgentRecord],
    change: Change,
) -> None:
    session = change.session
    since = session.binding.since if session.binding else session.last_seq
    if params.keep is not None and change.before.last_seq:
        rewind.keep_only(change, StoredHistory(call.sessions.store, change.before).lines(), params.keep)
    for message in messages:
        lifecycle.admit(change, message, change.now)
    if session.status == "new":
        lifecycle.start(change, change.now)
    for record in records:
        change.record(record)
    if (title := shorten(one_line(params.title or ""), TITLE_WIDTH)) and title != session.title:
        change.record(events.Titled(title))
    at = None if params.at is None else times.format_time(parse_instant("at", params.at))
    change.record(events.Bound(params.space, params.name, since, params.value, params.group, at))
    change.sign(params.once)


@handles(bindings_methods.WriteBinding)
async def write(call: Call, params: bindings_methods.WriteBinding) -> Object:
    sessions = call.sessions
    messages = await work(is_much(params.messages), lambda: normalized(params.messages))
    async with sessions.binding_lock(params.space, params.name):
        session = await _bound(call, params.space, params.name)
        if not (session and (seq := done_before(sessions, session.id, params.once))):
            _check_revision(session, params)
            session = await _store(call, params, session, messages)
            seq = session.binding.seq if session.binding else 0
        if params.transcript:
            await call.services.sync.take_records(session.id, params.transcript.agent)
    if messages:
        call.services.compactor.consider(session, messages[-1])
    return {"session": session.id, "revision": _revision(session.id, seq)}


async def _store(
    call: Call, params: bindings_methods.WriteBinding, session: Session | None, messages: list[Message]
) -> Session:
    async def fill(change: Change) -> None:
        records = list(_new_records(call, change.session, transcript.records)) if transcript else []
        marked = await admitted(call.services, change, messages, call.client)
        await asyncio.to_thread(_fill, call, params, marked, records, change)

    sessions, transcript = call.sessions, params.transcript
    async with AsyncExitStack() as held:
        if session is None and transcript:
            # The follower may have the conversation already, or be about to store it.
            await held.enter_async_context(call.services.sync.creating)
            mirroring = (await sessions.ready()).with_source(f"{transcript.agent}:{transcript.id}")
            session = next((one for one in mirroring if not (one.binding or one.has_own_turns)), None)
        if session:
            async with sessions.changing(session.id) as change:
                await fill(change)
        else:
            await fill(change := await _begin(call, params, held))
            await sessions.create(change, change.lines)
    return change.session


async def _begin(call: Call, params: bindings_methods.WriteBinding, held: AsyncExitStack) -> Change:
    """The key is a courtesy, which another session may have."""
    sessions, transcript, key = call.sessions, params.transcript, params.key
    if key is not None:
        await held.enter_async_context(sessions.key_lock(key))
        key = None if OUR_ID.fullmatch(key) or await sessions.find(key) else key
    parent = params.parent and await _bound(call, params.space, params.parent)
    change = Change(Session(await sessions.free_id(transcript.id) if transcript else new_id()), times.now())
    origin = (parent.id, "fork") if parent else (None, None)
    change.record(events.Header(events.LOG_FORMAT, change.session.id, key, None, *origin))
    if transcript:
        describe(change, events.Sourced(transcript.agent, transcript.id), (f"{transcript.agent}:{transcript.id}",))
    return change
