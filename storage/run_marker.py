"""A file that stands while a daemon runs, so that the next one can tell that it did not stop cleanly.

It is not in cache/, which may be lost, and says nothing of the caches. Its modification time is the last sign of life.
"""

import os
from contextlib import suppress
from pathlib import Path

from .log import durable

_NANOSECONDS = 1000


class RunMarker:
    """A store's marker. A disk that is full or fails costs only the report, so no call raises."""

    def __init__(self, home: Path) -> None:
        self._path = home / "running"

    def last_alive(self) -> int | None:
        """When the daemon that left the marker was last known to run, or None if there is no marker."""
        try:
            return self._path.stat().st_mtime_ns // _NANOSECONDS
        except OSError:
            return None

    def leave(self, now: int) -> None:
        with suppress(OSError):
            durable.create_if_missing(self._path)
            self.renew(now)
            durable.sync_folder(self._path.parent)

    def renew(self, now: int) -> None:
        with suppress(OSError):
            os.utime(self._path, ns=(now * _NANOSECONDS, now * _NANOSECONDS))

    def remove(self) -> None:
        with suppress(OSError):
            durable.remove(self._path)
