"""What the user has asked to have followed."""

import logging
from pathlib import Path

from ...protocol.agents import AGENTS
from ...protocol.errors import Unavailable
from ...state.log.events import Followed, Unfollowed
from ...state.sessions.session import Session
from ...storage.agents.discovery import Root
from ...storage.agents.feeds import place_of
from ...storage.log.store import StoreUnreachable
from ..log.system_logs import SystemLogs
from ..log.system_table import SystemTable

logger = logging.getLogger(__name__)


class FollowList:
    """The folders and files that are followed, kept in a system table."""

    def __init__(self, system_logs: SystemLogs) -> None:
        self._table = SystemTable[Followed | Unfollowed](
            system_logs.open("follow"), (Followed, Unfollowed), lambda event: str(Path(event.path))
        )
        self.roots: list[Root] = []
        # The roots of the other hosts that share the store, as places.
        self.places_elsewhere: list[str] = []
        # Why the list cannot be read.
        self.problem: str | None = None

    async def load(self) -> None:
        """Read the list. The daemon does so before it serves."""
        try:
            await self._read_roots()
        except StoreUnreachable:
            raise
        except (Unavailable, OSError) as error:
            self.problem = f"nothing is followed, since system/follow.jsonl cannot be used: {error}"
            logger.error("%s", self.problem)

    async def add(self, roots: list[Root]) -> None:
        await self._record([Followed(str(root.path), root.agent) for root in roots if root not in self.roots])

    async def remove(self, roots: list[Root]) -> None:
        await self._record([Unfollowed(str(root.path)) for root in roots])

    def includes(self, path: Path) -> bool:
        """Whether this is a transcript in a place that is followed."""
        return any(root.includes(path) for root in self.roots)

    def follows(self, session: Session) -> bool:
        """Whether a session's transcript is, or was until it was deleted, in a place that is followed."""
        return bool(session.cursors) and _is_read_from(session, self.places)

    def is_followed_anywhere(self, session: Session) -> bool:
        """As `follows`, on this host or another."""
        return bool(session.cursors) and _is_read_from(session, [*self.places, *self.places_elsewhere])

    @property
    def places(self) -> list[str]:
        return [place_of(root.path) for root in self.roots]

    async def _record(self, events: list[Followed | Unfollowed]) -> None:
        if self.problem:
            raise Unavailable(self.problem)
        await self._table.append(events)
        await self._read_roots()

    async def _read_roots(self) -> None:
        rows = await self._table.rows()
        self.roots = [_root_of(row.event) for row in rows.values() if isinstance(row.event, Followed)]


def _root_of(event: Followed) -> Root:
    return Root(Path(event.path), event.agent if event.agent in AGENTS else None)


def _is_read_from(session: Session, root_places: list[str]) -> bool:
    if session.has_own_turns:
        return False
    return any(_is_within(cursor.place, root_place) for cursor in session.cursors for root_place in root_places)


def _is_within(place: str, root_place: str) -> bool:
    """Whether a place is the root itself, a file under it, or a conversation in it if it is a database."""
    return place == root_place or place.startswith((root_place.rstrip("/") + "/", root_place + "#"))
