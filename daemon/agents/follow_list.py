"""What the user has asked to have followed."""

import asyncio
import logging
from pathlib import Path

from ...protocol.agents import AGENTS
from ...protocol.errors import Unavailable
from ...state.log import events
from ...state.sessions.session import Session
from ...storage.agents.discovery import Root
from ...storage.agents.feeds import place_of
from ...storage.log.system_log import SystemLog

log = logging.getLogger(__name__)


class FollowList:
    def __init__(self, system_log: SystemLog) -> None:
        self._log, self._writing = system_log, asyncio.Lock()
        self.roots: list[Root] = []
        self._is_usable = False
        try:
            for line in system_log.read():
                self._apply(events.event_in(line) if "type" in line else None)
            self._is_usable, self.problem = True, system_log.problem
        except (Unavailable, OSError) as error:
            self.problem = f"nothing is followed, since system/follow.jsonl cannot be used: {error}"
            log.error("%s", self.problem)

    def _apply(self, event: events.Event | None) -> None:
        if isinstance(event, events.Followed | events.Unfollowed):
            self.roots = [root for root in self.roots if root.path != Path(event.path)]
        if isinstance(event, events.Followed):
            self.roots.append(Root(Path(event.path), event.agent if event.agent in AGENTS else None))

    async def _record(self, changes: list[events.Event]) -> None:
        if not self._is_usable:
            raise Unavailable(self.problem or "")
        async with self._writing:
            if changes:
                await asyncio.to_thread(self._log.append, changes)
            for event in changes:
                self._apply(event)

    async def add(self, roots: list[Root]) -> None:
        await self._record([events.Followed(str(root.path), root.agent) for root in roots if root not in self.roots])

    async def remove(self, roots: list[Root]) -> None:
        await self._record([events.Unfollowed(str(root.path)) for root in roots])

    def follows(self, session: Session) -> bool:
        """Whether its transcript is, or was until it was deleted, in a place that is followed."""
        if not session.cursors or session.has_own_turns:
            return False
        places = [place_of(root.path) for root in self.roots]
        return any(
            cursor.place == place or cursor.place.startswith((place.rstrip("/") + "/", place + "#"))
            for cursor in session.cursors
            for place in places
        )
