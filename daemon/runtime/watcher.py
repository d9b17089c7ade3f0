"""Noticing changes under paths that may not exist yet, may be replaced, or cannot be watched."""

import asyncio
import logging
import os
import stat
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path

from .folder_events import changes_in
from .health import as_problems
from .worker import wait_for_any

logger = logging.getLogger(__name__)

# How often to look at what cannot be watched: single files, and folders that are not there.
_LOOK_SECONDS = 0.8
# How long to poll before trying to watch again.
_POLL_SECONDS = 60
# A watched folder tells of its own removal, but not of its parent's being moved. So it too is looked at, this often.
_FOLDER_LOOK_SECONDS = 7
# The kernel drops events when its queue overflows, so the watch is begun anew this often.
_REWATCH_SECONDS = 900

_FileVersion = list[tuple[int, int, int]]


class Watcher:
    """A worker that watches folders, with all that is under them, and single files."""

    def __init__(self, on_change: Callable[[Path], None], on_doubt: Callable[[], None]) -> None:
        """`on_doubt` is called when changes may have been missed."""
        self._on_change = on_change
        self._on_doubt = on_doubt
        self._paths: list[Path] = []
        self._file_versions: dict[Path, _FileVersion] = {}
        self._paths_changed = asyncio.Event()
        self._stop = asyncio.Event()
        self._problem: str | None = None

    def watch(self, paths: list[Path]) -> None:
        """Watch these in place of the earlier ones."""
        self._paths = paths
        self._paths_changed.set()

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        while not stop.is_set():
            self._paths_changed.clear()
            folders = self._look(self._on_change)
            if not folders:
                await self._pause(_LOOK_SECONDS if self._paths else None)
                continue
            try:
                await self._watch(folders)
            except FileNotFoundError:
                await self._pause(_LOOK_SECONDS / 4)
            except (OSError, RuntimeError, ValueError) as error:
                if self._problem is None:
                    logger.warning("cannot watch the followed folders (%s); polling them instead", error)
                self._problem = f"the followed folders cannot be watched ({error}), so they are polled"
                await self._poll()

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    def _is_interrupted(self) -> bool:
        return self._paths_changed.is_set() or self._stop.is_set()

    async def _pause(self, seconds: float | None) -> None:
        await wait_for_any(self._paths_changed, self._stop, timeout=seconds)

    def _look(self, on_change: Callable[[Path], object]) -> dict[Path, int]:
        """Report the single files that have changed, and give the folders that exist, with their inodes."""
        folders: dict[Path, int] = {}
        for path in self._paths:
            inode = _folder_inode(path)
            if inode is not None:
                folders[path] = inode
                continue
            version = _file_version(path)
            if version != self._file_versions.get(path, []):
                self._file_versions[path] = version
                on_change(path)
        return folders

    async def _poll(self) -> None:
        until = time.monotonic() + _POLL_SECONDS
        while time.monotonic() < until and not self._is_interrupted():
            self._on_doubt()
            await self._pause(_LOOK_SECONDS)

    async def _watch(self, folders: dict[Path, int]) -> None:
        """Report changes until the folders are no longer these."""
        # Events name the real paths, and are reported under the given ones.
        given_by_real = {str(folder.resolve()): folder for folder in folders}
        changes = changes_in(given_by_real, self._end_condition(folders), on_start=self._note_start, recursive=True)
        async with aclosing(changes):
            async for changed_paths in changes:
                for changed in changed_paths:
                    for real, given in given_by_real.items():
                        if changed.startswith(f"{real}/"):
                            self._on_change(given / changed.removeprefix(f"{real}/"))
                # A folder that was removed is deaf, even if a new one has its name and its inode.
                if not changed_paths.isdisjoint(given_by_real):
                    return

    def _note_start(self) -> None:
        self._problem = None
        self._on_doubt()

    def _end_condition(self, folders: dict[Path, int]) -> Callable[[], bool]:
        """Whether a watch on these folders is over. It runs on the watch's thread, and also polls the other paths."""
        report = partial(asyncio.get_running_loop().call_soon_threadsafe, self._on_change)
        others = [str(path) for path in self._paths if path not in folders]
        started = last_look = last_folder_look = time.monotonic()

        def is_over() -> bool:
            nonlocal last_look, last_folder_look
            now = time.monotonic()
            if self._is_interrupted() or now - started > _REWATCH_SECONDS:
                return True
            if now - last_look < _LOOK_SECONDS:
                return False
            last_look = now
            is_time_for_folders = now - last_folder_look > _FOLDER_LOOK_SECONDS
            if not is_time_for_folders and not any(os.access(path, os.F_OK) for path in others):
                return False
            last_folder_look = now
            return self._look(report) != folders

        return is_over


def _folder_inode(path: Path) -> int | None:
    """A folder's inode, or None for anything else."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino if stat.S_ISDIR(status.st_mode) else None


def _file_version(path: Path) -> _FileVersion:
    """A value that changes with a file. A database's changes may be only in its write-ahead log."""
    version: _FileVersion = []
    for name in (path, f"{path}-wal"):
        with suppress(OSError):
            status = os.stat(name)
            version.append((status.st_ino, status.st_size, status.st_ctime_ns))
    return version
