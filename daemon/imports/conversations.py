"""Storing one conversation from an export or a chat file."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from functools import partial

from ...protocol import times
from ...protocol.jsontext import Object
from ...state.imports import ConversationImport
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


class _Outdated(Exception):
    """The session has changed since it was compared with the import."""


class _Extension:
    """What an import has beyond a session's log. It is found without the session's lock, so that appends go on."""

    def __init__(self, staged: StagedImport, history: StoredHistory) -> None:
        """Compare the two. It blocks."""
        self._event = staged.event
        self._last_turn_seq = history.session.last_turn_seq
        self._is_used = False
        self.conversation = ConversationImport(staged.items())
        self.diverges = not self.conversation.skip_known(history.lines(), staged.metadata.verbatim)

    async def add_to(self, change: Change) -> bool:
        """The rule. It says whether there was anything to add."""
        # The items can be gone through only once.
        if self._is_used or change.session.last_turn_seq != self._last_turn_seq:
            raise _Outdated
        self._is_used = True
        await asyncio.to_thread(self.conversation.extend, change)
        if not change.lines:
            return False
        change.record(self._event)
        return True


class ConversationStorer:
    """The path from an imported conversation to its session. The comparing itself is in `state/imports.py`."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, writer: SessionWriter, config: LiveConfig, trash: Trash
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._config = config
        self._trash = trash
        # Two imports of one file at once would each find it new.
        self._storing = asyncio.Lock()

    async def store(self, staged: StagedImport, source: Source) -> Outcome:
        """Extend the session that the conversation grew from, or else make a new one."""
        wanted_id = staged.metadata.id or ""
        async with self._storing:
            if (
                staged.metadata.verbatim
                and await self._trash.has(wanted_id)
                and not await self._reader.exists(wanted_id)
            ):
                await self._trash.undelete(wanted_id)
                source.note(None, f"{wanted_id} was in the trash, and is brought back")
            candidate_ids = await self._candidate_ids(staged, wanted_id)
            for session_id in candidate_ids:
                if outcome := await self._extend(session_id, staged):
                    return outcome
            if candidate_ids:
                source.note(None, f"it goes another way than {candidate_ids[0]}, so it is a session of its own")
            return await self._create(await self._writer.free_id(wanted_id), staged)

    async def _candidate_ids(self, staged: StagedImport, wanted_id: str) -> list[str]:
        session_ids = [wanted_id] if await self._reader.exists(wanted_id) else []
        for source_id in staged.source_ids:
            session_ids += [session.id for session in await self._catalog.sources.with_source(source_id)]
        return list(dict.fromkeys(session_ids))

    async def _extend(self, session_id: str, staged: StagedImport) -> Outcome | None:
        """None if the two conversations go different ways."""
        while True:
            extension = await self._reader.read(session_id, partial(_Extension, staged))
            if extension.diverges:
                return None
            with suppress(_Outdated):
                session, has_grown = await self._writer.update(session_id, extension.add_to)
                return Outcome(session, "extended" if has_grown else "unchanged", extension.conversation.added)

    async def _create(self, session_id: str, staged: StagedImport) -> Outcome:
        change = Change(Session(session_id), times.now())
        conversation = ConversationImport(staged.items())
        async with AsyncExitStack() as locks:
            if key := staged.metadata.key:
                await locks.enter_async_context(self._writer.locks.key(key))
            # An export's key and binding may be another session's here.
            closing_events: list[events.Event] = []
            if key and await self._catalog.holder(key):
                closing_events.append(events.Keyed(None))
            if staged.bound_to and await self._catalog.bindings.bound_to(*staged.bound_to):
                closing_events.append(events.Unbound())
            await self._writer.create(change, self._new_log(change, conversation, staged, closing_events))
        return Outcome(change.session, "created", conversation.added)

    def _new_log(
        self, change: Change, conversation: ConversationImport, staged: StagedImport, closing_events: list[events.Event]
    ) -> Iterator[Object]:
        """The lines of a new session, given up as they are made."""
        yield from conversation.begin(change, staged.metadata, staged.event)
        if change.session.status == "compacting":
            lifecycle.end_compaction(change, "interrupted")
        for event in closing_events:
            change.record(event)
        lifecycle.catch_up(change, self._config.defaults)
        if staged.metadata.archived:
            lifecycle.archive(change, "import")
        yield from change.take()
