"""What a store takes on disk, by part."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ..log.admin import LogAdmin

# The part to which a file counts, by the start of its path within the store. The first match wins.
_PART_BY_PREFIX = {
    "sessions/archive/": "archive",
    "sessions/damaged/": "other",
    "sessions/sessions.json": "cache",
    "sessions/": "logs",
    "store.sqlite": "logs",
    "trash/": "trash",
    "cache/": "cache",
    "": "other",
}
# Counting takes time in proportion to the store, so a count is reused for this many times as long as it took.
_REUSE_FACTOR = 100
# The unit of `st_blocks`.
_BLOCK_BYTES = 512


class DiskUse:
    """A cached count of the bytes that each part of a store takes."""

    def __init__(self, home: Path, admin: LogAdmin) -> None:
        self._admin = admin
        self._home = home
        self._bytes_by_part: dict[str, int] = {}
        self._expires_at = 0.0

    def measure(self) -> dict[str, int]:
        """The bytes of each part, perhaps from a recent count, and under "free" those that are left on the disk."""
        started = time.monotonic()
        if started >= self._expires_at:
            totals = dict.fromkeys(_PART_BY_PREFIX.values(), 0)
            self._count_folder("", totals)
            if self._admin.is_shared:
                totals["logs"] += sum(self._admin.sizes("sessions").values())
                totals["trash"] += sum(self._admin.sizes("trash").values())
            elapsed = time.monotonic() - started
            self._bytes_by_part = totals
            self._expires_at = started + _REUSE_FACTOR * elapsed
        return self._bytes_by_part | {"free": shutil.disk_usage(self._home).free}

    def _count_folder(self, folder: str, totals: dict[str, int]) -> None:
        """Add the files under `folder` to `totals`. It is a path within the store that ends in a slash, or empty."""
        is_top_level = folder == ""
        with suppress(OSError), os.scandir(self._home / folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if path == "profiles":
                    # These are other stores.
                    continue
                # One of the store's own folders may be a link to another disk.
                if entry.is_dir(follow_symlinks=is_top_level):
                    self._count_folder(f"{path}/", totals)
                    continue
                with suppress(OSError):
                    totals[_part_of(path)] += entry.stat(follow_symlinks=False).st_blocks * _BLOCK_BYTES


def _part_of(path: str) -> str:
    return next(part for prefix, part in _PART_BY_PREFIX.items() if path.startswith(prefix))
