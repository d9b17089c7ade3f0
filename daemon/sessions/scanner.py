"""Rebuilding the catalog, by loading every session whose log it does not have as it is."""

import asyncio
import logging
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress

from ...protocol import times
from ...protocol.errors import DaemonStopping, NotFound, Unavailable
from ...protocol.results.admin import Rebuild
from ...state.log import events
from ...state.sessions.change import Change
from ...storage.index.cache import CacheLost
from ...storage.log.store import HeadMoved, LogStore, StoreUnreachable
from ..runtime.health import Problem
from ..runtime.scheduler import Scheduler
from .loader import SessionLoader
from .locks import Locks

logger = logging.getLogger(__name__)

# With no more sessions than this, the first request can wait for the scan.
_SMALL_STORE = 2000
_VERIFY_AFTER_SECONDS = 1
# A rebuild that is over this soon is neither reported, nor given up at a stop.
_BRIEF_SECONDS = 1
# The catalog is saved after so many logs, so that a crash does not undo the work.
_LOGS_PER_COMMIT = 1000


class _ScanStopped(DaemonStopping, CacheLost):
    """The error of all who wait for a scan, when the daemon stops. Workers take it as any lost cache."""


@contextmanager
def _passing_over_a_bad_log() -> Generator[None]:
    """The loader has reported the fault, and one bad log must not keep the others from being served."""
    try:
        yield
    except StoreUnreachable:
        raise
    except (NotFound, Unavailable, HeadMoved, OSError):
        pass


class Scanner:
    """The catalog's way to catch up with the logs. As a worker, it also reports the logs that were found damaged.

    After a crash, requests wait for a scan. After a clean stop of a large store they do not, and the scan is made in
    the background, for logs that were changed in place meanwhile. Each log is still checked when it is used.
    """

    def __init__(
        self,
        store: LogStore,
        loader: SessionLoader,
        locks: Locks,
        scheduler: Scheduler,
        shutdown: asyncio.Event,
        was_stopped_cleanly: bool,
    ) -> None:
        self._store = store
        self._catalog = store.catalog
        self._loader = loader
        self._locks = locks
        self._scheduler = scheduler
        self._shutdown = shutdown
        self._stop_seen_at: float | None = None
        # Of the scan that is under way.
        self._progress: Rebuild = {"done": 0, "total": None}
        self._began_at: float | None = None
        self._waiter: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._catalog.load_stale = self._scan
        self.trusts_catalog = was_stopped_cleanly and self._catalog.trust_if_larger_than(_SMALL_STORE)

    async def run(self, stop: asyncio.Event) -> None:
        if self.trusts_catalog:
            await self.verify_soon()
        await stop.wait()

    def problems(self) -> list[Problem]:
        repaired_ids = self._loader.repaired_ids
        return [
            Problem(text, gist=text, is_for_action=session_id not in repaired_ids)
            for session_id, text in self._loader.problems.items()
        ]

    def unusable_ids(self) -> list[str]:
        """The sessions whose logs could be neither read nor repaired. No list of sessions need have them."""
        return sorted(self._loader.problems.keys() - self._loader.repaired_ids)

    def rebuild(self) -> Rebuild | None:
        """How far the rebuild is, if requests have to wait for one."""
        return None if self._catalog.is_current else self._progress.copy()

    async def wait_if_brief(self) -> None:
        """Start a rebuild if one is due, and wait for it only during its first moment."""
        if self._catalog.is_current:
            return
        # In a task of its own, since whoever waits for the catalog may be the one who rebuilds it.
        if self._waiter is None or self._waiter.done():
            self._failure = None
            self._waiter = asyncio.create_task(self._wait_for_catalog())
        elapsed = 0 if self._began_at is None else time.monotonic() - self._began_at
        await asyncio.wait([self._waiter], timeout=max(0, _BRIEF_SECONDS - elapsed))
        if self._failure:
            raise self._failure

    async def _wait_for_catalog(self) -> None:
        try:
            await self._catalog.ready()
        except (CacheLost, OSError) as error:
            self._failure = error

    async def verify_soon(self) -> None:
        """Compare the catalog with the logs in the background."""
        self._scheduler.after("verify the catalog", _VERIFY_AFTER_SECONDS, self._verify)

    async def _verify(self) -> None:
        with suppress(CacheLost, OSError):
            await self._catalog.verify()

    async def _scan(self) -> None:
        self._began_at = time.monotonic()
        try:
            await self._load_stale()
            await self._settle_keys()
        finally:
            self._began_at = None
            self._progress = {"done": 0, "total": None}

    async def _load_stale(self) -> None:
        self._give_up_if_stopping()
        stale = set(await self._store.stale_sessions())
        if stale:
            logger.info("reading %d logs that the catalog does not have as they are", len(stale))
        # Loading ends a compaction that a crash cut short.
        stale.update(await self._catalog.so_far.compacting_ids())
        for done, session_id in enumerate(sorted(stale)):
            self._progress = {"done": done, "total": len(stale)}
            self._give_up_if_stopping()
            with _passing_over_a_bad_log():
                async with self._locks.session(session_id):
                    await self._loader.load_to_read(session_id)
            if (done + 1) % _LOGS_PER_COMMIT == 0:
                self._catalog.commit()

    def _give_up_if_stopping(self) -> None:
        """End the scan of a daemon that is stopping, unless it is over in a moment."""
        if not self._shutdown.is_set():
            return
        self._stop_seen_at = self._stop_seen_at or time.monotonic()
        if time.monotonic() - self._stop_seen_at >= _BRIEF_SECONDS:
            raise _ScanStopped("sessiond was stopped while it rebuilt its catalog; the next start goes on with that")

    async def _settle_keys(self) -> None:
        # A log copied back from a backup may claim a key that a later session has taken.
        for session_id in await self._catalog.displaced_ids():
            with _passing_over_a_bad_log():
                await self._take_key_from(session_id)

    async def _take_key_from(self, session_id: str) -> None:
        """It cannot use `SessionWriter.update`, which may wait for this very scan."""
        async with self._locks.session(session_id):
            snapshot = await self._loader.load(session_id)
            change = Change(snapshot.session, times.now())
            change.record(events.Keyed(None))
            change.keep_last_line_here()
            await self._loader.commit(snapshot, change)
