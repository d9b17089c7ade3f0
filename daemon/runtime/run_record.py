"""Knowing whether the last daemon stopped cleanly, and letting the next one know."""

import asyncio
import logging
from pathlib import Path

from ...protocol import times
from ...protocol.results.admin import UncleanStop
from ...storage.run_marker import RunMarker
from .worker import wait_for_any

logger = logging.getLogger(__name__)

_RENEW_SECONDS = 60


class RunRecord:
    """The worker that keeps the store's run marker fresh. Make it once the store is claimed."""

    def __init__(self, home: Path) -> None:
        self._marker = RunMarker(home)
        # How the daemon before this one ended, unless that was cleanly.
        self.unclean_stop: UncleanStop | None = None
        if (last_alive := self._marker.last_alive()) is not None:
            last_alive_at = times.format_time(last_alive)
            self.unclean_stop = {"last_alive_at": last_alive_at, "found_at": times.format_time(times.now())}
            logger.warning("the last daemon died uncleanly; it was last known to run at %s", last_alive_at)

    def note_start(self) -> None:
        self._marker.leave(times.now())

    def note_clean_stop(self) -> None:
        self._marker.remove()

    async def run(self, stop: asyncio.Event) -> None:
        while not await wait_for_any(stop, timeout=_RENEW_SECONDS):
            await asyncio.to_thread(self._marker.renew, times.now())

    def problems(self) -> list[str]:
        """A death is not among them: nothing is wrong with this daemon, and a supervisor must not restart it."""
        return []
