"""What any host does now and then for all: finishing the work of one that is gone, and tidying the tables."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ...protocol.errors import SessiondError
from ...storage.sessions.catalog import Catalog
from ..runtime.scheduler import Action, Scheduler
from ..sessions.reader import SessionReader

if TYPE_CHECKING:
    from ...storage.log.postgres.cluster import Cluster


_LOOK_SECONDS = 5
_TIDY_SECONDS = 60


class Upkeep:
    """The worker that does so. What fails is simply tried again the next time."""

    def __init__(
        self,
        cluster: "Cluster",
        catalog: Catalog,
        reader: SessionReader,
        scheduler: Scheduler,
        finish_intents: Callable[[], Awaitable[None]],
        has_failed_deleting: Callable[[], bool],
    ) -> None:
        """`has_failed_deleting` says that this daemon reports unfinished work, with an intent or without."""
        self._cluster = cluster
        self._catalog = catalog
        self._reader = reader
        self._scheduler = scheduler
        self._finish_intents = finish_intents
        self._has_failed_deleting = has_failed_deleting
        self._stop = asyncio.Event()

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self._repeat(self.finish_abandoned, _LOOK_SECONDS)
        self._repeat(self.tidy, _TIDY_SECONDS)
        await stop.wait()

    def problems(self) -> list[str]:
        return []

    def _repeat(self, action: Action, pause_seconds: float) -> None:
        """The pause counts from each run's end, so that runs never overlap."""

        async def run_and_repeat() -> None:
            with suppress(SessiondError, OSError):
                await action()
            self._repeat(action, pause_seconds)

        self._scheduler.after(action.__name__, pause_seconds, run_and_repeat)

    async def finish_abandoned(self) -> None:
        await self._end_compactions()
        if self._has_failed_deleting() or await self._cluster.has_intents():
            await self._finish_intents()

    async def _end_compactions(self) -> None:
        """Loading a session ends a compaction whose lease has run out."""
        for session_id in await self._catalog.compacting_ids():
            with suppress(SessiondError):
                await self._reader.get(session_id)

    async def tidy(self) -> None:
        await self._cluster.tidy()
        has_more = True
        while has_more and not self._stop.is_set():
            has_more = await self._cluster.changes.prune()
