"""Storing one conversation from an export or a chat file."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from ...protocol import times
from ...protocol.jsontext import Object
from ...state.imports.extension import Extension
from ...state.imports.later_chat import LaterChat
from ...state.imports.later_events import FreeNames
from ...state.imports.later_export import LaterExport
from ...state.imports.later_tree import LaterTree
from ...state.imports.metadata import Shape
from ...state.imports.new_log import new_log
from ...state.log import events
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.imports.source import Source
from ...storage.imports.staged import StagedImport
from ...storage.log.history import StoredHistory
from ...storage.sessions.catalog import Catalog
from ..agents.sync import Outcome
from ..retention.trash import Trash
from ..runtime.config import LiveConfig
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter

IN_TRASH = "is in the trash, and was passed over; `sessions undelete` brings it back"


class _Outdated(Exception):
    """The session has changed since it was compared with the import."""


class _Comparison:
    """What an import has beyond a session's log. It is found without the session's lock, so that appends go on."""

    def __init__(self, staged: StagedImport, free_names: FreeNames, history: StoredHistory) -> None:
        """Compare the two. It blocks."""
        # A pull has no file to name. A line that noted it would be new to the other store, and so on for ever.
        self._event = staged.event if staged.event.file else None
        self._last_seq = history.session.last_seq
        self._is_used = False
        self.extension = _compare(staged, free_names, history)

    async def add_to(self, change: Change) -> bool:
        """The rule. It says whether there was anything to add."""
        if self._is_used or change.session.last_seq != self._last_seq:
            raise _Outdated
        self._is_used = True
        await asyncio.to_thread(self.extension.extend, change)
        if not change.lines:
            return False
        change.is_import = True
        if self._event:
            change.record(self._event)
        return True


def _compare(staged: StagedImport, free_names: FreeNames, history: StoredHistory) -> Extension:
    match staged.metadata.shape:
        case Shape.CHAT:
            return LaterChat(staged.items(), history)
        case Shape.TREE:
            return LaterTree(staged.items, staged.metadata, history)
        case Shape.LOG:
            return LaterExport(staged.items, history, free_names)


class ConversationStorer:
    """The path from an imported conversation to its session. The comparing itself is in `state/imports/`."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, writer: SessionWriter, config: LiveConfig, trash: Trash
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._trash = trash
        # Two imports of one file at once would each find it new.
        self._storing = writer.locks.shared("importing")

    async def store(self, staged: StagedImport, source: Source) -> Outcome | None:
        """Extend the session that the conversation grew from, or else make a new one. None if it was deleted."""
        wanted_id = staged.metadata.id or ""
        shape = staged.metadata.shape
        async with self._storing:
            is_trashed = await self._trash.has(wanted_id) and not await self._reader.exists(wanted_id)
            if is_trashed and shape is Shape.TREE:
                # An account's export has every conversation, so the user has not asked for this one.
                source.note(None, f"{wanted_id} {IN_TRASH}")
                return None
            is_undeleted = is_trashed and shape is Shape.LOG
            if is_undeleted:
                await self._trash.undelete(wanted_id)
                source.note(None, f"{wanted_id} was in the trash, and is brought back")
            async with self._holding_key(staged):
                outcome = await self._extend_or_create(staged, source)
        if is_undeleted or outcome.kind != "unchanged":
            await self.note_if_key_is_lost(outcome.session, staged.metadata.key, source)
        return outcome

    @asynccontextmanager
    async def storing(self, staged: StagedImport) -> AsyncGenerator[None]:
        """Hold the locks that `extend` and `create` need."""
        async with self._storing, self._holding_key(staged):
            yield

    @asynccontextmanager
    async def _holding_key(self, staged: StagedImport) -> AsyncGenerator[None]:
        async with AsyncExitStack() as locks:
            if key := staged.metadata.key:
                await locks.enter_async_context(self._writer.locks.key(key))
            yield

    async def note_if_key_is_lost(self, session: Session, wanted_key: str | None, source: Source) -> None:
        if wanted_key and session.key != wanted_key and await self._catalog.holder(wanted_key):
            source.note(None, f'another session has taken the key of {session.id}, "{wanted_key[:80]}"')

    async def _extend_or_create(self, staged: StagedImport, source: Source) -> Outcome:
        wanted_id = staged.metadata.id or ""
        candidate_ids = await self._candidate_ids(staged, wanted_id)
        for session_id in candidate_ids:
            if outcome := await self.extend(session_id, staged):
                return outcome
        if candidate_ids:
            source.note(None, f"it goes another way than {candidate_ids[0]}, so it is a session of its own")
        return await self.create(await self._writer.free_id(wanted_id), staged, source)

    async def _candidate_ids(self, staged: StagedImport, wanted_id: str) -> list[str]:
        session_ids = [wanted_id] if await self._reader.exists(wanted_id) else []
        for source_id in staged.source_ids:
            session_ids += [session.id for session in await self._catalog.sources.with_source(source_id)]
        return list(dict.fromkeys(session_ids))

    async def _free_names(self, staged: StagedImport, session_id: str) -> FreeNames:
        """An export's key and binding may be another session's here."""
        key = staged.metadata.key
        if key and await self._catalog.holder(key) not in (None, session_id):
            key = None
        name = staged.bound_to
        if name and any(session.id != session_id for session in await self._catalog.bindings.bound_to(*name)):
            name = None
        return FreeNames(key, name)

    async def extend(self, session_id: str, staged: StagedImport) -> Outcome | None:
        """Add what the session lacks. None if the two conversations go different ways."""
        free_names = await self._free_names(staged, session_id)
        while True:
            comparison = await self._reader.read(session_id, partial(_Comparison, staged, free_names))
            if comparison.extension.diverges:
                return None
            with suppress(_Outdated):
                session, has_grown = await self._writer.update(session_id, comparison.add_to)
                return Outcome(session, "extended" if has_grown else "unchanged", comparison.extension.added)

    async def create(self, session_id: str, staged: StagedImport, source: Source, host: str | None = None) -> Outcome:
        """Make a new session. `host` is the machine that it is pulled from, if it is."""
        change = Change(Session(session_id), times.now())
        free_names = await self._free_names(staged, session_id)
        closing_events: list[events.Event] = []
        if staged.metadata.key and not free_names.key:
            closing_events.append(events.Keyed(None))
        if staged.bound_to and not free_names.binding:
            closing_events.append(events.Unbound())
            source.note(
                None, f'another session has taken the bound name of {session_id}, "{staged.bound_to.name[:80]}"'
            )
        await self._writer.create(change, self._new_log(change, staged, closing_events, host))
        return Outcome(change.session, "created", staged.message_count)

    def _new_log(
        self, change: Change, staged: StagedImport, closing_events: list[events.Event], host: str | None
    ) -> Iterator[Object]:
        """The lines of a new session, given up as they are made."""
        yield from new_log(change, staged.items(), staged.metadata, staged.event)
        if change.session.status == "compacting":
            lifecycle.end_compaction(change, "interrupted")
        for event in closing_events:
            change.record(event)
            change.keep_last_line_here()
        # What that machine has pulled itself keeps its host, unless it has gone another way there.
        if host and (change.session.host is None or change.session.id != staged.metadata.id):
            change.record(events.Pulled(host))
        lifecycle.catch_up(change, self._config.policy)
        if staged.metadata.archived:
            lifecycle.archive(change, "import")
        yield from change.take()
