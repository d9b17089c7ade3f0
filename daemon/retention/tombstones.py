"""What keeps a deleted session from being read in again. It holds only hashes, so it outlasts a purge."""

import hashlib
from collections.abc import Callable, Mapping

from ...protocol import times
from ...state.log.events import Tombstone
from ...state.sessions.session import Session
from ...storage.agents.staged import ROOT_PREFIX
from ..log.system_logs import SystemLogs
from ..log.system_table import Row, SystemTable


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Tombstones:
    """The table that has a tombstone for each name of a deleted session: its id, source ids and transcript files."""

    def __init__(self, system_logs: SystemLogs) -> None:
        self._table = SystemTable(system_logs.open("tombstones"), (Tombstone,), lambda event: event.mark)

    async def add(self, session: Session, by_retention: bool) -> None:
        cause = "retention" if by_retention else "asked"
        await self._table.append([Tombstone(hashed(name), cause, hashed(session.id)) for name in _names_of(session)])

    async def undo(self, session_id: str) -> None:
        """Lift every tombstone of a session."""
        hashed_id = hashed(session_id)
        rows = await self._table.rows()
        marks = [hashed_id, *(mark for mark, row in rows.items() if row.event.session == hashed_id)]
        await self._table.append([Tombstone(mark, "undone", hashed_id) for mark in dict.fromkeys(marks)])

    async def undo_times(self) -> Callable[[str], int]:
        """A function that says when a session that is not deleted was last brought back, or gives 0."""
        rows = await self._table.rows()

        def undone_at(session_id: str) -> int:
            row = rows.get(hashed(session_id)) if rows else None
            return times.parse_time(row.timestamp) if row else 0

        return undone_at

    async def find(self, name: str) -> Row[Tombstone] | None:
        """The tombstone that keeps what has this name from being imported again."""
        row = await self._table.get(hashed(name))
        if row is None or row.event.cause == "undone":
            return None
        return row

    async def pass_on(self, source_id: str, of_parent: Tombstone) -> None:
        """Mark a sub-agent that was never stored, so that its own are not either, until the parent comes back."""
        await self._table.set(Tombstone(hashed(_name_as_parent(source_id)), of_parent.cause, of_parent.session))

    async def find_for_subagents(self, parent_source_id: str) -> Row[Tombstone] | None:
        """The tombstone that keeps the sub-agents of this conversation from being imported."""
        return await self.find(parent_source_id) or await self.find(_name_as_parent(parent_source_id))

    async def covered_among(self, stamps: Mapping[str, str]) -> set[str]:
        """The places that, with these stamps, are deleted sessions' transcripts, unchanged."""
        rows = await self._table.rows()
        found = {place: rows.get(hashed(_name_of_file(place, stamp))) for place, stamp in stamps.items()}
        return {place for place, row in found.items() if row and row.event.cause != "undone"}


def _names_of(session: Session) -> list[str]:
    names = [session.id]
    if session.source:
        # Its forks have the same roots, and are not deleted with it.
        names += [source_id for source_id in session.sources if not source_id.startswith(ROOT_PREFIX)]
    return names + [_name_of_file(cursor.place, cursor.stamp) for cursor in session.cursors]


def _name_as_parent(source_id: str) -> str:
    return f"sub-agents of {source_id}"


def _name_of_file(place: str, stamp: str) -> str:
    return f"{place} {stamp}"
