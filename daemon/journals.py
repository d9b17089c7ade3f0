"""Small system logs whose events each set one name's value, and that are held in memory once they are used."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from ..state import events
from ..storage.system_log import SystemLog

E = TypeVar("E", bound=events.Event)


class Journal(Generic[E]):
    def __init__(self, log: SystemLog, kind: type[E], name_of: Callable[[E], str]) -> None:
        self.log, self._kind, self._name_of = log, kind, name_of
        self._latest: dict[str, tuple[E, str]] | None = None
        self._lock = asyncio.Lock()

    def _load(self) -> dict[str, tuple[E, str]]:
        found = ((events.event_in(line), line["timestamp"]) for line in self.log.read() if "type" in line)
        return {self._name_of(event): (event, at) for event, at in found if isinstance(event, self._kind)}

    async def latest(self) -> dict[str, tuple[E, str]]:
        """By name: its last event, and the time of that."""
        if self._latest is None:
            async with self._lock:
                self._latest = self._latest or await asyncio.to_thread(self._load)
        return self._latest

    async def set(self, event: E) -> None:
        """It is on disk when this returns. What is so already is not written again."""
        latest, name = await self.latest(), self._name_of(event)
        async with self._lock:
            if name not in latest or latest[name][0] != event:
                lines = await asyncio.to_thread(self.log.append, [event])
                latest[name] = event, lines[-1]["timestamp"]
