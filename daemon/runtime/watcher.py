"""Noticing changes under folders that may not exist yet, may be replaced, or cannot be watched."""

import asyncio
import logging
import os
import stat
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from itertools import count
from pathlib import Path

from .folder_events import changes_in

log = logging.getLogger(__name__)

# How often to look at what cannot be watched: single files, and folders that are not there.
_LOOK_SECONDS = 0.8
_POLL_SECONDS = 60
# A watched folder tells of its own removal, but not of its parent's being moved.
_STEPS_A_CHECK = 10
# The kernel drops events when its queue overflows.
_RESCAN_SECONDS = 900


def _inode(path: Path) -> int | None:
    """None unless it is a folder."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino if stat.S_ISDIR(status.st_mode) else None


def _stamps(path: Path) -> list[tuple[int, int, int]]:
    """A database's changes may be only in its write-ahead log."""
    found: list[tuple[int, int, int]] = []
    for name in (path, f"{path}-wal"):
        with suppress(OSError):
            status = os.stat(name)
            found.append((status.st_ino, status.st_size, status.st_ctime_ns))
    return found


class Watcher:
    def __init__(self, on_change: Callable[[Path], None], on_doubt: Callable[[], None]) -> None:
        """`on_doubt` is called when changes may have been missed."""
        self._on_change, self._on_doubt = on_change, on_doubt
        self._paths: list[Path] = []
        self._files: dict[Path, object] = {}
        self._interrupted = asyncio.Event()
        self._stopping = False
        self.problem: str | None = None

    def watch(self, paths: list[Path]) -> None:
        self._paths = paths
        self._interrupted.set()

    def stop(self) -> None:
        self._stopping = True
        self._interrupted.set()

    async def _pause(self, seconds: float | None) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._interrupted.wait(), seconds)

    def _folders(self, on_change: Callable[[Path], object]) -> dict[Path, int]:
        """It also looks at the paths that are no folders."""
        folders: dict[Path, int] = {}
        for path in self._paths:
            if (inode := _inode(path)) is not None:
                folders[path] = inode
            elif (stamps := _stamps(path)) != self._files.get(path, []):
                self._files[path] = stamps
                on_change(path)
        return folders

    async def run(self) -> None:
        while not self._stopping:
            self._interrupted.clear()
            if not (folders := self._folders(self._on_change)):
                await self._pause(_LOOK_SECONDS if self._paths else None)
                continue
            try:
                await self._watch(folders)
            except FileNotFoundError:
                await self._pause(_LOOK_SECONDS / 4)
            except (OSError, RuntimeError, ValueError) as error:
                if self.problem is None:
                    log.warning("cannot watch the followed folders (%s); polling them instead", error)
                self.problem = f"the followed folders cannot be watched ({error}), so they are polled"
                await self._poll()

    async def _poll(self) -> None:
        until = time.monotonic() + _POLL_SECONDS
        while time.monotonic() < until and not self._interrupted.is_set():
            self._on_doubt()
            await self._pause(_LOOK_SECONDS)

    async def _watch(self, folders: dict[Path, int]) -> None:
        real = {path.resolve(): path for path in folders}
        tell = partial(asyncio.get_running_loop().call_soon_threadsafe, self._on_change)
        others, steps = [path for path in self._paths if path not in folders], count(1)
        until = time.monotonic() + _RESCAN_SECONDS

        def is_over() -> bool:
            if self._interrupted.is_set() or time.monotonic() > until:
                return True
            if next(steps) % _STEPS_A_CHECK == 0 or any(os.access(path, os.F_OK) for path in others):
                return self._folders(tell) != folders
            return False

        async with aclosing(changes_in(real, is_over, recursive=True)) as changes:
            async for names in changes:
                self.problem = None
                if not names:
                    self._on_doubt()
                for name in names:
                    for target, path in real.items():
                        if name.startswith(prefix := f"{target}/"):
                            self._on_change(path / name.removeprefix(prefix))
                # A folder that was removed is deaf, even if a new one has its name and its inode.
                if not names.isdisjoint(map(str, real)):
                    return
