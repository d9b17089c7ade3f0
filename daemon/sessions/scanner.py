"""Rebuilding the catalog, by loading every session whose log it does not have as it is."""

import asyncio
import logging
from contextlib import suppress

from ...protocol import times
from ...protocol.errors import NotFound, Unavailable
from ...state.log import events
from ...state.sessions.change import Change
from ...storage.index.cache import CacheLost
from ...storage.log.store import HeadMoved, LogStore
from ..runtime.scheduler import Scheduler
from .loader import SessionLoader
from .locks import Locks

logger = logging.getLogger(__name__)

# With no more sessions than this, the first request can wait for the scan.
_SMALL_STORE = 2000
_VERIFY_AFTER_SECONDS = 1
# The loader has reported the fault, and one bad log must not keep the others from being served.
_FAULTS_OF_ONE_LOG = (NotFound, Unavailable, HeadMoved, OSError)


class Scanner:
    """The catalog's way to catch up with the logs. As a worker, it also reports the logs that were found damaged.

    After a crash, requests wait for a scan. After a clean stop of a large store they do not, and the scan is made in
    the background, for logs that were changed in place meanwhile. Each log is still checked when it is used.
    """

    def __init__(
        self, store: LogStore, loader: SessionLoader, locks: Locks, scheduler: Scheduler, was_stopped_cleanly: bool
    ) -> None:
        self._store = store
        self._catalog = store.catalog
        self._loader = loader
        self._locks = locks
        self._scheduler = scheduler
        self._catalog.load_stale = self._scan
        self.trusts_catalog = was_stopped_cleanly and self._catalog.trust_if_larger_than(_SMALL_STORE)

    async def run(self, stop: asyncio.Event) -> None:
        if self.trusts_catalog:
            self._scheduler.after("verify the catalog", _VERIFY_AFTER_SECONDS, self._verify)
        await stop.wait()

    def problems(self) -> list[str]:
        return list(self._loader.problems.values())

    async def _verify(self) -> None:
        with suppress(CacheLost, OSError):
            await self._catalog.verify()

    async def _scan(self) -> None:
        stale = set(await self._store.stale_sessions())
        if stale:
            logger.info("reading %d logs that the catalog does not have as they are", len(stale))
        # Loading ends a compaction that a crash cut short.
        stale.update(self._catalog.compacting_ids())
        for session_id in sorted(stale):
            with suppress(*_FAULTS_OF_ONE_LOG):
                async with self._locks.session(session_id):
                    await self._loader.load_to_read(session_id)
        # A log copied back from a backup may claim a key that a later session has taken.
        for session_id in self._catalog.displaced_ids():
            with suppress(*_FAULTS_OF_ONE_LOG):
                await self._take_key_from(session_id)

    async def _take_key_from(self, session_id: str) -> None:
        """It cannot use `SessionWriter.update`, which may wait for this very scan."""
        async with self._locks.session(session_id):
            snapshot = await self._loader.load(session_id)
            change = Change(snapshot.session, times.now())
            change.record(events.Keyed(None))
            await self._loader.commit(snapshot, change)
