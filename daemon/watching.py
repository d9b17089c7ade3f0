"""Noticing changes under folders that may not exist yet, may be replaced, or cannot be watched."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch  # pyright: ignore[reportUnknownVariableType]

log = logging.getLogger(__name__)

# The watcher wakes this often, and tells of a change at the latest after the longer time.
_STEP_MS, _GATHER_MS = 250, 500
# How often to look at what cannot be watched: single files, and folders that are not there.
_LOOK_SECONDS = 0.8
_POLL_SECONDS = 60
# The kernel drops events when its queue overflows.
_RESCAN_SECONDS = 900


def _identity(path: Path) -> tuple[Path, int] | None:
    with suppress(OSError):
        return (path.resolve(), path.stat().st_ino) if path.is_dir() else None
    return None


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

    def _folders(self) -> dict[Path, tuple[Path, int]]:
        """It also looks at the paths that are no folders."""
        folders = {path: identity for path in self._paths if (identity := _identity(path))}
        for path in self._paths:
            if path not in folders and (stamps := _stamps(path)) != self._files.get(path, []):
                self._files[path] = stamps
                self._on_change(path)
        return folders

    async def run(self) -> None:
        while not self._stopping:
            self._interrupted.clear()
            if not (folders := self._folders()):
                await self._pause(_LOOK_SECONDS if self._paths else None)
                continue
            try:
                await self._watch(folders)
            except FileNotFoundError:
                await self._pause(_STEP_MS / 1000)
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

    async def _watch(self, folders: dict[Path, tuple[Path, int]]) -> None:
        real = {str(target): path for path, (target, _) in folders.items()}
        changes = awatch(
            *real,
            watch_filter=None,
            step=_STEP_MS,
            debounce=_GATHER_MS,
            stop_event=self._interrupted,
            rust_timeout=int(_LOOK_SECONDS * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        # The watch is set before the loop next turns, and changes may have come before it.
        asyncio.get_running_loop().call_soon(self._on_doubt)
        until = time.monotonic() + _RESCAN_SECONDS
        async with aclosing(changes):
            async for batch in changes:
                self.problem = None
                names = {name for _, name in batch}
                for name in names:
                    for target, path in real.items():
                        if name.startswith(target + "/"):
                            self._on_change(path / name.removeprefix(target + "/"))
                # A folder that was removed is deaf, even if a new one has its name and its inode.
                if names & real.keys() or self._folders() != folders or time.monotonic() > until:
                    return
