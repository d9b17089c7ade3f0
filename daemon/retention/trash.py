"""Deleting that can be undone."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack

from ...protocol.errors import NotFound
from ...protocol.results.sessions import Entry
from ...state.log import events
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.log.admin import LogAdmin, spare_name
from ...storage.log.store import LogStore, session_log, trashed_log
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .tombstones import Tombstones, hashed
from .trash_log import TrashLog


class Trash:
    """The moves of sessions into the trash, and out of it."""

    def __init__(
        self,
        store: LogStore,
        admin: LogAdmin,
        reader: SessionReader,
        writer: SessionWriter,
        trash_log: TrashLog,
        tombstones: Tombstones,
    ) -> None:
        self._store = store
        self._admin = admin
        self._reader = reader
        self._writer = writer
        self._trash_log = trash_log
        self._tombstones = tombstones
        # Held while logs move between the areas or leave them, and while a backup needs them to stay.
        self.lock = asyncio.Lock()

    async def has(self, session_id: str) -> bool:
        return await self._trash_log.has(session_id)

    async def delete(self, session_id: str) -> Entry:
        """Delete a session at its user's wish, and give its entry. The caller holds `lock`."""
        async with self._writer.removing(session_id) as session:
            return await self._move_in(session, by_retention=False)

    async def retire(self, session_id: str, is_still_due: Callable[[Session], bool]) -> bool:
        """Delete a session for retention, unless it has been used meanwhile. The caller holds `lock`."""
        async with self._writer.removing(session_id) as session:
            is_due = is_still_due(session)
            if is_due:
                await self._move_in(session, by_retention=True)
            return is_due

    async def _move_in(self, session: Session, by_retention: bool) -> Entry:
        if await self.has(session.id):
            await asyncio.to_thread(self._rename_namesake, session.id)
        # Neither of these means anything until the log has moved.
        await self._tombstones.add(session, by_retention)
        entry = await self._trash_log.note_deletion(session, by_retention)
        await self._store.move(session_log(session.id), "trash")
        return entry

    def _rename_namesake(self, session_id: str) -> None:
        """A log that was copied back in has a namesake in the trash, which may have gone further."""
        namesake = trashed_log(session_id)
        self._admin.replace(trashed_log(spare_name(session_id)), self._admin.dump(namesake), compressed=True)
        self._admin.remove(namesake)

    async def undelete(self, session_id: str) -> Session:
        """Bring a session back. It loses a key or a bound name that another has taken."""
        async with self.lock, AsyncExitStack() as locks:
            if not await self.has(session_id):
                raise NotFound(f"{session_id} is not in the trash")
            description = await self._trash_log.description(session_id)
            if description and (key := description.entry["key"]):
                await locks.enter_async_context(self._writer.locks.key(key))
            await self._store.move(trashed_log(session_id), "sessions")
            await self._reader.get(session_id)
            await self._tombstones.undo(session_id)
            # Loading a session whose key is taken has the catalog rebuilt, and that takes the key from it.
            await self._store.catalog.ready()
            updated = await self._writer.update(session_id, self._unbind_if_taken)
        return updated.session

    async def undelete_under(self, tombstone: events.Tombstone) -> None:
        """Bring back the session that a tombstone is for, if it is still in the trash."""
        for session_id in await self._trash_log.ids():
            if hashed(session_id) == tombstone.session:
                await self.undelete(session_id)

    async def _unbind_if_taken(self, change: Change) -> None:
        binding = change.session.binding
        if binding and len(await self._store.catalog.nowait.bindings.bound_to(binding.space, binding.name)) > 1:
            change.record(events.Unbound())
