"""What keeps a deleted session from being read in again. It holds only hashes, so it outlasts a purge."""

import hashlib
from collections.abc import Iterable

from ...protocol import times
from ...state.log.events import Tombstone
from ...state.sessions.session import Session
from ...storage.agents.staged import ROOT_PREFIX
from ...storage.log.system_log import SystemLog
from ..log.system_table import SystemTable


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Tombstones:
    def __init__(self, system_log: SystemLog) -> None:
        self.register = SystemTable(system_log, Tombstone, lambda event: event.mark)

    async def bury(self, session: Session, by_retention: bool) -> None:
        marks = [mark for mark in session.sources if not mark.startswith(ROOT_PREFIX)] if session.source else []
        marks += [f"{cursor.place} {cursor.stamp}" for cursor in session.cursors]
        cause = "retention" if by_retention else "asked"
        await self.register.add([Tombstone(hashed(mark), cause, hashed(session.id)) for mark in (session.id, *marks)])

    async def undo(self, session_id: str) -> None:
        name = hashed(session_id)
        marks = [mark for mark, (event, _) in (await self.register.latest()).items() if event.session == name]
        await self.register.add([Tombstone(mark, "undone", name) for mark in dict.fromkeys([name, *marks])])

    async def undone_at(self, session_id: str) -> int:
        found = (await self.register.latest()).get(hashed(session_id))
        return times.parse_time(found[1]) if found else 0

    async def find(self, mark: str) -> tuple[Tombstone, int] | None:
        """With its time."""
        found = (await self.register.latest()).get(hashed(mark))
        return (found[0], times.parse_time(found[1])) if found and found[0].cause != "undone" else None

    async def covers(self, place: str, stamp: str) -> bool:
        """Whether this is a deleted session's transcript, unchanged."""
        return await self.find(f"{place} {stamp}") is not None


def one_of(tombstone: Tombstone, session_ids: Iterable[str]) -> str | None:
    return next((one for one in session_ids if hashed(one) == tombstone.session), None)
