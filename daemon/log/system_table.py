"""Small system logs whose events each set one name's value, and that are held in memory once they are used."""

import asyncio
from collections.abc import Callable, Container
from typing import Generic, TypeVar

from ...protocol.jsontext import Object
from ...state.log import events
from ...storage.log.system_log import SystemLog

E = TypeVar("E", bound=events.Event)


class SystemTable(Generic[E]):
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
                self._latest = await asyncio.to_thread(self._load) if self._latest is None else self._latest
        return self._latest

    async def set(self, event: E) -> None:
        """It is on disk when this returns. What is so already is not written again."""
        known = (await self.latest()).get(self._name_of(event))
        if not known or known[0] != event:
            await self.add([event])

    async def add(self, batch: list[E]) -> None:
        latest = await self.latest()
        async with self._lock:
            if batch:
                lines = await asyncio.to_thread(self.log.append, list(batch))
                latest |= {self._name_of(event): (event, lines[-1]["timestamp"]) for event in batch}

    async def erase(self, names: Container[str], is_meant: Callable[[Object], bool]) -> None:
        latest = await self.latest()
        async with self._lock:
            await asyncio.to_thread(self.log.erase, is_meant)
            for name in [name for name in latest if name in names]:
                del latest[name]
