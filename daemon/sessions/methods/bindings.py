"""The methods that keep a framework's conversations, each as a session that is bound to the framework's name for it."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

from ....protocol import times
from ....protocol.errors import Conflict, NotFound, TooLarge
from ....protocol.json_size import ValueBudget
from ....protocol.limits import RECORD_VALUES
from ....protocol.methods.bindings import GetBinding, ListBindings, Locate, RemoveBinding, Transcript, WriteBinding
from ....protocol.results.bindings import Binding, Bindings, Committed, Located
from ....protocol.results.sessions import Nothing
from ....state.agents.sync import record_source
from ....state.log import events
from ....state.log.lookups import record_name
from ....state.log.messages import Message
from ....state.log.validation import parse_instant
from ....state.sessions import lifecycle, rewind
from ....state.sessions.change import Change
from ....state.sessions.ids import OUR_ID
from ....state.sessions.session import Session
from ....state.sessions.titles import TITLE_WIDTH, one_line, shorten
from ....storage.agents.registry import SPECS
from ....storage.log.history import StoredHistory
from ....storage.sessions.catalog import Catalog
from ...agents.sync import TranscriptSync
from ...compaction.compactor import Compactor
from ...retention.trash import Trash
from ...rpc.handler import Caller, handles
from ...rpc.parameters import format_cursor, parse_session_cursor
from ...runtime.threads import in_thread_if
from ..admission import Admission, is_large, normalize_batch, seq_of_earlier_request
from ..reader import SessionReader
from ..writer import SessionWriter, new_session_id

_LARGEST_PAGE = 500


class BindingMethods:
    """The handlers of the `binding.*` methods."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        admission: Admission,
        sync: TranscriptSync,
        compactor: Compactor,
        trash: Trash,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._admission = admission
        self._sync = sync
        self._compactor = compactor
        self._trash = trash

    @handles(GetBinding)
    async def get(self, params: GetBinding, caller: Caller) -> Binding:
        session = await self._bound_session(params.space, params.name)
        binding = await self._reader.read(session.id, _binding_in) if session else None
        if binding is None:
            raise NotFound(f'{params.space} has no "{params.name[:100]}"')
        return binding

    @handles(ListBindings)
    async def list_bindings(self, params: ListBindings, caller: Caller) -> Bindings:
        limit = min(params.limit, _LARGEST_PAGE)
        below = parse_session_cursor(params.cursor)
        rows = await self._catalog.bindings.latest(params.space, params.group, below, limit + 1)
        page = rows[:limit]
        bindings = [await self._reader.read(session_id, _binding_in) for _, session_id in page]
        return {
            "bindings": [binding for binding in bindings if binding],
            "cursor": format_cursor(*page[-1]) if len(rows) > limit else None,
        }

    @handles(Locate)
    async def locate(self, params: Locate, caller: Caller) -> Located:
        location = await self._catalog.bindings.locate(params.space, params.ref)
        if location is None:
            raise NotFound(f'no session that is kept for {params.space} has the ref "{params.ref[:100]}"')
        return {"session": location.session_id, "seq": location.seq}

    @handles(RemoveBinding)
    async def remove(self, params: RemoveBinding, caller: Caller) -> Nothing:
        async with self._writer.locks.binding(params.space, params.name):
            if session := await self._bound_session(params.space, params.name):
                _check_revision(session, params)
                async with self._trash.lock:
                    await self._trash.delete(session.id)
        return {}

    @handles(WriteBinding)
    async def write(self, params: WriteBinding, caller: Caller) -> Committed:
        if params.transcript:
            await asyncio.to_thread(_check_values, params.transcript)
        messages = await in_thread_if(is_large(params.messages), partial(normalize_batch, params.messages))
        async with self._writer.locks.binding(params.space, params.name):
            session = await self._bound_session(params.space, params.name)
            seq = await seq_of_earlier_request(self._catalog, session.id, params.once) if session else None
            if session is None or seq is None:
                _check_revision(session, params)
                session = await self._store(params, session, messages, caller.client)
                seq = session.binding.seq if session.binding else 0
            if params.transcript:
                await self._sync.take_in_stored_records(session.id, SPECS[params.transcript.agent])
        if messages:
            self._compactor.consider(session, messages[-1])
        return {"session": session.id, "revision": _revision(session.id, seq)}

    async def _bound_session(self, space: str, name: str) -> Session | None:
        for cataloged in await self._catalog.bindings.bound_to(space, name):
            # The catalog may be behind a log that another program has changed.
            session = await self._reader.get(cataloged.id)
            if session.binding:
                return session
        return None

    async def _store(
        self, params: WriteBinding, session: Session | None, messages: list[Message], client: str
    ) -> Session:
        async def rule(change: Change) -> None:
            records = await self._new_records(change.before, params.transcript) if params.transcript else []
            marked = await self._admission.with_provenance(messages, change.session, client)
            await asyncio.to_thread(_add_lines, change, self._reader.history(change.before), params, marked, records)

        async with AsyncExitStack() as locks:
            if session is None and params.transcript:
                # The follower may have the conversation already, or be about to store it.
                await locks.enter_async_context(self._sync.creation_lock)
                session = await self._followed_session(params.transcript)
            if session:
                return (await self._writer.update(session.id, rule)).session
            if params.key is not None:
                await locks.enter_async_context(self._writer.locks.key(params.key))
            change = await self._begin_session(params)
            await rule(change)
            await self._writer.create(change)
            return change.session

    async def _followed_session(self, transcript: Transcript) -> Session | None:
        """A session that has this conversation from its agent's file, and nothing else."""
        sessions = await self._catalog.sources.with_source(_source_id(transcript))
        return next((session for session in sessions if not session.binding and not session.has_own_turns), None)

    async def _begin_session(self, params: WriteBinding) -> Change:
        """The first lines of a new session. Its key is a courtesy, which another session may have."""
        key = params.key
        if key is not None and (OUR_ID.fullmatch(key) or await self._reader.find(key)):
            key = None
        parent = await self._bound_session(params.space, params.parent) if params.parent else None
        transcript = params.transcript
        session_id = await self._writer.free_id(transcript.id) if transcript else new_session_id()

        change = Change(Session(session_id), times.now())
        if parent:
            change.record(events.Header(events.LOG_FORMAT, session_id, key, parent_id=parent.id, relation="fork"))
        else:
            change.record(events.Header(events.LOG_FORMAT, session_id, key))
        if transcript:
            record_source(change, events.Sourced(transcript.agent, transcript.id), (_source_id(transcript),))
        return change

    async def _new_records(self, session: Session, transcript: Transcript) -> list[events.AgentRecord]:
        """A transcript's records, less the distinct ones that the session has had since it was bound."""
        stored: set[str] = set()
        if session.binding:
            names = [record_name(record.text) for record in transcript.records if record.distinct]
            seqs = await self._catalog.nowait.seqs_of(session.id, names)
            stored = {name for name, seq in seqs.items() if seq > session.binding.since}
        records: list[events.AgentRecord] = []
        for record in transcript.records:
            if record.distinct:
                name = record_name(record.text)
                if name in stored:
                    continue
                stored.add(name)
            records.append(events.AgentRecord(record.text, record.distinct))
        return records


def _add_lines(
    change: Change,
    history: StoredHistory,
    params: WriteBinding,
    messages: list[Message],
    records: list[events.AgentRecord],
) -> None:
    """Add all that one `binding.write` asks for. It blocks."""
    session = change.session
    since = session.binding.since if session.binding else session.last_seq
    is_stored = change.before.last_seq > 0
    if params.keep is not None and is_stored:
        rewind.keep_only(change, history.lines(), params.keep)
    for message in messages:
        lifecycle.admit(change, message, change.now)
    if session.status == "new":
        lifecycle.start(change, change.now)
    for record in records:
        change.record(record)
    title = shorten(one_line(params.title or ""), TITLE_WIDTH)
    if title and title != session.title:
        change.record(events.Titled(title))
    at = None if params.at is None else times.format_time(parse_instant("at", params.at))
    change.record(events.Bound(params.space, params.name, since, params.value, params.group, at))
    change.set_idempotency_key(params.once)


def _source_id(transcript: Transcript) -> str:
    return SPECS[transcript.agent].source_id(transcript.id)


def _revision(session_id: str, seq: int) -> str:
    return f"{session_id}:{seq}"


def _binding_in(history: StoredHistory) -> Binding | None:
    session = history.session
    binding = session.binding
    if binding is None:
        return None
    event = history.raw_line(binding.seq) or {}
    return {
        "name": binding.name,
        "session": session.id,
        "revision": _revision(session.id, binding.seq),
        "since": binding.since,
        "at": times.format_time(binding.at),
        "value": event.get("value"),
    }


def _check_values(transcript: Transcript) -> None:
    """Its records are JSON inside strings, and what is read from them is held all at once."""
    budget = ValueBudget(RECORD_VALUES)
    if not all(budget.take(record.text.encode()) for record in transcript.records):
        raise TooLarge(f"transcript: its records may have {RECORD_VALUES:,} JSON values in all; send fewer at a time")


def _check_revision(session: Session | None, params: WriteBinding | RemoveBinding) -> None:
    """An empty revision stands for a name that is not bound."""
    current = _revision(session.id, session.binding.seq) if session and session.binding else ""
    if params.expected_revision in (None, current):
        return
    if not current:
        what_happened = "is gone"
    elif params.expected_revision:
        what_happened = "has changed"
    else:
        what_happened = "exists"
    raise Conflict(f'expected_revision: "{params.name[:100]}" {what_happened}; get it again')
