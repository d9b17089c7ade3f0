"""Keeping up with the transcripts in the places that are followed."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from ...protocol.errors import SessiondError, Unavailable
from ...storage.agents import discovery
from ...storage.agents.discovery import Root
from ...storage.agents.feeds import Feed, FileFeed, is_first_line_incomplete, place_of, stamp_of
from ...storage.agents.registry import open_feeds
from ...storage.imports.source import Unreadable
from ..runtime.threads import entered
from ..runtime.watcher import Watcher
from ..sessions.loader import Sessions
from .follow_list import FollowList
from .sync import TranscriptSync

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1, 600
# A write-ahead log is written before its commit can be seen, and nothing tells of that.
_SECOND_LOOK_SECONDS = 1
_PROGRESS_SECONDS = 0.1
_AT_ONCE = 200
_PROBLEMS_SHOWN = 20


class Follower:
    def __init__(self, sessions: Sessions, sync: TranscriptSync, followed: FollowList) -> None:
        self._sessions, self._sync, self.followed = sessions, sync, followed
        self._watcher = Watcher(self._changed, self._doubt)
        # Changes have a worker of their own, so that a new line never waits behind a scan.
        self._changes: dict[Path, None] = {}
        self._has_changes, self._needs_scan, self._stopping = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
        # The stamps of the places that gave no session, and so have no cursor to be known by.
        self._passed_over: dict[str, str] = {}
        self._retries: dict[Path, tuple[float, asyncio.TimerHandle]] = {}
        # By file: why it cannot be read, and the first of its lines that could not be.
        self._failures: dict[Path, str] = {}
        self._bad_lines: dict[Path, str] = {}

    def problems(self, roots: list[Root] | None = None) -> list[str]:
        roots = self.followed.roots if roots is None else roots
        by_file = self._bad_lines | self._failures
        found = [problem for path, problem in by_file.items() if any(root.includes(path) for root in roots)]
        if len(found) > _PROBLEMS_SHOWN:
            found[_PROBLEMS_SHOWN:] = [f"and {len(found) - _PROBLEMS_SHOWN} more followed files; the log names each"]
        return [problem for problem in (self.followed.problem, self._watcher.problem, *found) if problem]

    async def add(self, roots: list[Root], progress: Callable[[int, int], None]) -> None:
        """It returns when it has caught up with them."""
        await self.followed.add(roots)
        self._rewatch()
        await self._scan(roots, progress, is_asked=True)
        if self._stopping.is_set():
            raise Unavailable("the daemon is stopping; it goes on catching up when it next starts")

    async def remove(self, roots: list[Root]) -> None:
        await self.followed.remove(roots)
        self._rewatch()

    def _rewatch(self) -> None:
        self._watcher.watch([root.path for root in self.followed.roots])

    def stop(self) -> None:
        self._watcher.stop()
        for event in (self._stopping, self._has_changes, self._needs_scan):
            event.set()

    async def run(self) -> None:
        self._rewatch()
        await asyncio.gather(self._watcher.run(), self._work_off_changes(), self._work_off_scans())

    def _changed(self, path: Path) -> None:
        if path.name.endswith("-wal"):
            path = path.with_name(path.name.removesuffix("-wal"))
            asyncio.get_running_loop().call_later(_SECOND_LOOK_SECONDS, self._changed, path)
        self._changes[path] = None
        self._has_changes.set()

    def _doubt(self) -> None:
        self._needs_scan.set()

    async def _work_off_changes(self) -> None:
        while await self._has_changes.wait() and not self._stopping.is_set():
            self._has_changes.clear()
            changed, self._changes = self._changes, {}
            for path in await asyncio.to_thread(_transcripts_among, changed, self.followed.roots):
                await self._take(path)

    async def _work_off_scans(self) -> None:
        while await self._needs_scan.wait() and not self._stopping.is_set():
            self._needs_scan.clear()
            began = time.process_time()
            try:
                await self._scan(self.followed.roots, lambda _done, _total: None)
            except (SessiondError, OSError) as error:
                log.warning("cannot look through the followed folders: %s", error)
                self._needs_scan.set()
            # Polling a large folder must leave most of the time to others.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), min(max(0.2, 4 * (time.process_time() - began)), 5))

    async def _scan(self, roots: list[Root], progress: Callable[[int, int], None], is_asked: bool = False) -> None:
        sizes: dict[Path, int] = {}
        for n, (path, stamp, size) in enumerate(await asyncio.to_thread(_listing, roots), 1):
            if (is_asked or path not in self._retries) and not await self._is_known(place_of(path), stamp):
                sizes[path] = size
            if n % _AT_ONCE == 0:
                await asyncio.sleep(0)
        done, total, told = 0, sum(sizes.values()), 0.0
        for path in await asyncio.to_thread(sorted, sizes, key=discovery.creation_order):
            await self._take(path)
            done += sizes[path]
            if time.monotonic() - told > _PROGRESS_SECONDS or done == total:
                progress(done, total)
                told = time.monotonic()

    async def _is_known(self, place: str, stamp: str) -> bool:
        is_read = self._passed_over.get(place) == stamp or (await self._sessions.ready()).has_read(place, stamp)
        return is_read or await self._sync.trash.tombstones.covers(place, stamp)

    async def _take(self, path: Path) -> None:
        async with self._locks.setdefault(path, asyncio.Lock()):
            if self._stopping.is_set() or not any(root.includes(path) for root in self.followed.roots):
                return
            try:
                async with entered(open_feeds(source := self._sync.source(path))) as feeds:
                    for feed in feeds:
                        if not (self._stopping.is_set() or await self._is_known(feed.place, feed.stamp)):
                            await self._take_feed(feed)
            except (FileNotFoundError, IsADirectoryError):
                for problems in (self._failures, self._bad_lines):
                    problems.pop(path, None)
                self._passed_over.pop(place_of(path), None)
            except (SessiondError, OSError) as error:
                self._retry(path, error)
                return
            else:
                if path not in self._bad_lines and (bad := next(iter(source.report.problems), None)):
                    self._bad_lines[path] = f"{place_of(path)}{f':{bad.line}' if bad.line else ''}: {bad.message}"
                    log.warning("%s", self._bad_lines[path])
            if retry := self._retries.pop(path, None):
                retry[1].cancel()
                if place_of(path) not in self._passed_over:
                    self._failures.pop(path, None)

    async def _take_feed(self, feed: Feed) -> None:
        path = feed.source.path
        try:
            outcome = await self._sync.follow(feed)
        except Unreadable as error:
            if not isinstance(feed, FileFeed):
                raise
            outcome = None
            if not await asyncio.to_thread(is_first_line_incomplete, path):
                self._fail(path, str(error))
        except (SessiondError, OSError):
            raise
        except Exception as error:
            # A fault of ours must not stop the other files from being followed.
            outcome = None
            self._fail(path, f"sessiond failed on it ({error!r})", error)
        else:
            self._failures.pop(path, None)
        if outcome and any(cursor.stamp == feed.stamp for cursor in outcome.session.cursors):
            self._passed_over.pop(feed.place, None)
        else:
            self._passed_over[feed.place] = feed.stamp

    def _fail(self, path: Path, cause: str, fault: Exception | None = None) -> None:
        """It is logged once, however often the file then changes."""
        problem = f"{place_of(path)} is not followed: {cause}"
        if path not in self._failures:
            log.warning("%s", problem, exc_info=fault)
        self._failures[path] = problem

    def _retry(self, path: Path, error: Exception) -> None:
        """For what can pass with no change to the file, such as a full disk or a locked database."""
        self._fail(path, getattr(error, "strerror", None) or str(error))
        delay = _FIRST_RETRY_SECONDS
        if earlier := self._retries.get(path):
            earlier[1].cancel()
            delay = min(2 * earlier[0], _LAST_RETRY_SECONDS)
        self._retries[path] = delay, asyncio.get_running_loop().call_later(delay, self._changed, path)


def _listing(roots: list[Root]) -> list[tuple[Path, str, int]]:
    found: list[tuple[Path, str, int]] = []
    for path in dict.fromkeys(path for root in roots for path in root.files()):
        with suppress(OSError):
            status = path.stat()
            found.append((path, stamp_of(status), status.st_size))
    return found


def _transcripts_among(changed: Iterable[Path], roots: list[Root]) -> list[Path]:
    """A new folder can have files in it before it is watched."""
    found: set[Path] = set()
    for path in changed:
        for root in roots:
            if os.path.isdir(path) and path.is_relative_to(root.path):
                found.update(root.files(path))
            elif root.includes(path):
                found.add(path)
    return sorted(found, key=discovery.creation_order) if len(found) > 1 else list(found)
