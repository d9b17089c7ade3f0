"""What is known of the sessions in the trash, and of those whose logs have vanished."""

import asyncio
import logging
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import cast

from ...protocol.errors import Unavailable
from ...protocol.results.retention import TrashedEntry
from ...protocol.results.sessions import Entry, Status
from ...state.log.events import Trashed
from ...state.sessions.entries import entry_of
from ...state.sessions.session import Session
from ...storage.admin.doctor import lost_sessions
from ...storage.log.admin import LogAdmin
from ...storage.log.store import Damaged, LogStore, trashed_log
from ..log.system_logs import SystemLogs
from ..log.system_table import Row, SystemTable
from ..runtime.threads import in_thread_if
from .tombstones import Tombstones

logger = logging.getLogger(__name__)
LOG_NAME = "trash"


class TrashLog:
    """The table that describes each deleted session, so that the trash is listed without reading its logs.

    A row outlasts an undelete. Only the logs themselves say what is in the trash.
    """

    def __init__(self, store: LogStore, admin: LogAdmin, system_logs: SystemLogs, tombstones: Tombstones) -> None:
        self._store = store
        self._admin = admin
        self._tombstones = tombstones
        self._table = SystemTable(system_logs.open(LOG_NAME), (Trashed,), lambda event: event.id)

    async def has(self, session_id: str) -> bool:
        return await self._store.exists(trashed_log(session_id))

    async def ids(self) -> list[str]:
        return await self._store.names("trash")

    async def find(self, name: str) -> str | None:
        """The id of the session in the trash with this id, or of the latest deleted that had this key."""
        if await self.has(name):
            return name
        rows = await self._table.rows()
        with_key = [session_id for session_id, row in rows.items() if row.event.entry["key"] == name]
        for session_id in reversed(with_key):
            if await self.has(session_id):
                return session_id
        return None

    async def description(self, session_id: str) -> Trashed | None:
        row = await self._table.get(session_id)
        return row.event if row else None

    async def descriptions(self) -> list[Trashed]:
        """Also of the sessions that have come back since."""
        return [row.event for row in (await self._table.rows()).values()]

    async def is_subagent(self, description: Trashed) -> bool:
        """A description that 0.1.0 wrote does not say, so then the log is read. One that cannot be is none."""
        if description.relation is None and await self.has(description.id):
            with suppress(Damaged):
                return (await asyncio.to_thread(self._replay, description.id)).relation == "subagent"
        return description.relation == "subagent"

    def _replay(self, session_id: str) -> Session:
        session = Session(session_id)
        for line in self._admin.replay(trashed_log(session_id)):
            session.apply(line)
        return session

    async def files_of(self, session_ids: Iterable[str]) -> list[str]:
        """The files that these deleted sessions were read from."""
        rows = await self._table.rows()
        descriptions = [rows[session_id].event for session_id in session_ids if session_id in rows]
        return list(dict.fromkeys(file for description in descriptions for file in description.files))

    async def entries(self) -> list[TrashedEntry]:
        """The sessions in the trash, latest deleted first."""
        session_ids = await self.ids()
        rows = await self._table.rows()
        entries = [_entry_in_trash(session_id, rows.get(session_id)) for session_id in session_ids]
        return sorted(entries, key=lambda entry: (entry["deletedAt"] or "", entry["id"]), reverse=True)

    async def note_deletion(self, session: Session, by_retention: bool, is_with_parent: bool) -> Entry:
        """Describe a session that is about to be moved to the trash, and give the entry that it has there."""
        entry = entry_of(session, None)
        entry["status"] = "archived" if session.status == "new" else cast("Status", session.underlying_status)
        description = Trashed(
            session.id,
            dict(entry),
            files_of_session(session),
            by_retention,
            relation=session.relation,
            is_with_parent=is_with_parent,
        )
        await self._table.append([description])
        return entry

    async def note_loss(self, session: Session) -> None:
        """Describe a session whose log has vanished. The catalog is about to forget it, and nothing else would know."""
        with suppress(Unavailable, OSError):
            if not await self._tombstones.find(session.id):
                logger.warning("the log of %s is gone", session.id)
                await self._table.append(
                    [Trashed(session.id, dict(entry_of(session, None)), files_of_session(session), is_lost=True)]
                )

    async def erase(self, session_ids: Collection[str]) -> None:
        await self._table.erase(session_ids)

    async def problems(self) -> list[str]:
        try:
            rows = await self._table.rows()
            lost = [row.event for row in rows.values() if row.event.is_lost]
            return [
                str(finding) for finding in await in_thread_if(bool(lost), lambda: lost_sessions(self._admin, lost))
            ]
        except (Unavailable, OSError):
            return []


def _entry_in_trash(session_id: str, row: Row[Trashed] | None) -> TrashedEntry:
    blank = entry_of(Session(session_id), None)
    if row is None:
        # A log that was put there by hand has only its id.
        return {**blank, "status": "archived", "deletedAt": None}
    # An entry that an earlier release stored has fewer fields.
    return cast("TrashedEntry", {**blank, **row.event.entry, "deletedAt": row.timestamp})


def files_of_session(session: Session) -> tuple[str, ...]:
    """The files that a session was read from, or was written to for an agent."""
    paths = [_file_of(cursor.place) for cursor in session.cursors if cursor.place.startswith("/")]
    return tuple(dict.fromkeys((*paths, *session.imported_from, *session.written_files)))


def _file_of(place: str) -> str:
    """A place in a database is its path, `#` and a name."""
    if os.path.exists(place):
        return place
    return place.rpartition("#")[0] or place
