"""What a store takes on disk, by part."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

# By the start of a path within the store; the first that fits wins.
_PARTS = {
    "sessions/archive/": "archive",
    "sessions/damaged/": "other",
    "sessions/sessions.json": "cache",
    "sessions/": "logs",
    "store.sqlite": "logs",
    "trash/": "trash",
    "cache/": "cache",
    "": "other",
}
# Counting takes time in proportion to the store, so a count stands for this many times as long as it took.
_STANDS_FOR = 100


class DiskUse:
    def __init__(self, home: Path) -> None:
        self._home, self._parts, self._until = home, dict[str, int](), 0.0

    def measure(self) -> dict[str, int]:
        if (start := time.monotonic()) >= self._until:
            parts = dict.fromkeys(_PARTS.values(), 0)
            self._add(parts, "")
            self._parts, self._until = parts, start + _STANDS_FOR * (time.monotonic() - start)
        return self._parts | {"free": shutil.disk_usage(self._home).free}

    def _add(self, parts: dict[str, int], folder: str) -> None:
        with suppress(OSError), os.scandir(self._home / folder) as entries:
            for entry in entries:
                if (path := folder + entry.name) == "profiles":
                    continue
                if entry.is_dir(follow_symlinks=not folder):
                    self._add(parts, f"{path}/")
                    continue
                with suppress(OSError):
                    part = next(part for start, part in _PARTS.items() if path.startswith(start))
                    parts[part] += entry.stat(follow_symlinks=False).st_blocks * 512
