"""Deleting that can be undone."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from ...protocol.errors import NotFound, Unavailable
from ...protocol.jsontext import Object
from ...state.log import events
from ...state.sessions.session import ANY_ID, Session
from ...storage.admin.doctor import losses
from ...storage.log.store import Backend, spare_name
from ...storage.log.system_log import SystemLog
from ..log.system_table import SystemTable
from ..sessions.loader import Sessions
from .tombstones import Tombstones

log = logging.getLogger(__name__)


def _files_of(session: Session) -> tuple[str, ...]:
    """A place in a database is its path, `#` and a name."""
    places = (cursor.place for cursor in session.cursors if cursor.place.startswith("/"))
    paths = (place if os.path.exists(place) else place.rpartition("#")[0] or place for place in places)
    return tuple(dict.fromkeys((*paths, *session.imported_from)))


class Trash:
    def __init__(self, sessions: Sessions, backend: Backend) -> None:
        self._sessions, self._backend = sessions, backend
        self.store, system = backend.area("trash"), backend.area("system")
        self.register = SystemTable(SystemLog(system, "trash"), events.Trashed, lambda event: event.id)
        self.tombstones = Tombstones(SystemLog(system, "tombstones"))
        # Held while logs move between the areas or leave them, and while a backup needs them to stay.
        self.stillness = asyncio.Lock()
        sessions.on_gone = self._note_loss

    async def _note_loss(self, session: Session) -> None:
        """The catalog is about to forget it, and nothing else would know."""
        with suppress(Unavailable, OSError):
            if not await self.tombstones.find(session.id):
                log.warning("the log of %s is gone", session.id)
                await self.register.add([events.Trashed(session.id, session.entry(), _files_of(session), is_lost=True)])

    async def problem(self) -> str | None:
        with suppress(Unavailable, OSError):
            found = losses(self._backend, (event for event, _ in (await self.register.latest()).values()))
            return found and f"{found.problem}; {found.advice}"
        return None

    async def has_known(self, session_id: str) -> bool:
        """Whether something of it may be left, though it has no log."""
        is_noted = session_id in await self.register.latest() or bool(await self.tombstones.find(session_id))
        home = self._backend.place.parent
        return bool(ANY_ID.fullmatch(session_id)) and (is_noted or any(home.glob(f"*/damaged/{session_id}.*")))

    def _make_way(self, session_id: str) -> None:
        """A log that was copied back in has a namesake here, which may have gone further."""
        if self.store.stamp(session_id):
            self.store.load(spare_name(session_id), self.store.dump(session_id), archived=True)
            self.store.remove(session_id)

    async def entries(self) -> list[Object]:
        """Latest deleted first. A log that was put there by hand has only its id."""
        stamps, described = await asyncio.to_thread(self.store.stamps), await self.register.latest()
        blank = {"status": "archived", "deletedAt": None}
        found = [
            described[name][0].entry | {"deletedAt": described[name][1]}
            if name in described
            else Session(name).entry() | blank
            for name in stamps
        ]
        return sorted(found, key=lambda entry: (entry["deletedAt"] or "", entry["id"]), reverse=True)

    async def id_of(self, name: str) -> str:
        if self.store.stamp(name):
            return name
        if found := next((entry["id"] for entry in await self.entries() if entry["key"] == name), None):
            return found
        raise NotFound(f'no session in the trash has the id or key "{name[:100]}"')

    async def delete(self, session_id: str, if_still: Callable[[Session], bool] | None = None) -> Session | None:
        """The caller holds `stillness`. Retention gives `if_still`, since the session may have woken meanwhile."""
        async with self._sessions.removing(session_id) as session:
            if if_still and not if_still(session):
                return None
            await asyncio.to_thread(self._make_way, session_id)
            # Neither of these means anything until the log has moved.
            await self.tombstones.bury(session, bool(if_still))
            entry = session.entry() | {"status": "archived" if session.status == "new" else session.resting}
            await self.register.add([events.Trashed(session_id, entry, _files_of(session), bool(if_still))])
            await asyncio.to_thread(self._backend.move, session_id, "sessions", "trash")
        return session

    async def undelete(self, session_id: str) -> Session:
        sessions = self._sessions
        async with self.stillness, AsyncExitStack() as held:
            if not self.store.stamp(session_id):
                raise NotFound(f"{session_id} is not in the trash")
            described = (await self.register.latest()).get(session_id)
            if key := described and described[0].entry["key"]:
                await held.enter_async_context(sessions.key_lock(key))
            await asyncio.to_thread(self._backend.move, session_id, "trash", "sessions")
            session = await sessions.get(session_id)
            await self.tombstones.undo(session_id)
            # If another has taken its key, this is where it loses it.
            catalog = await sessions.ready()
            async with sessions.changing(session_id) as change:
                if session.binding and len(catalog.bound(*session.binding[:2])) > 1:
                    change.record(events.Unbound())
        return change.session
