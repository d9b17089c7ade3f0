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
from ...storage.agents.discovery import Root
from ...storage.agents.feeds import Feed, FileFeed, is_first_line_incomplete, place_of, stamp_of
from ...storage.agents.order import creation_order, newest_first
from ...storage.agents.registry import open_feeds
from ...storage.cancellation import Cancelled, cancellable
from ...storage.imports.report import Unreadable
from ...storage.log.store import StoreUnreachable
from ...storage.search.fulltext import FullTextIndex
from ...storage.sessions.catalog import Catalog
from ..index.indexer import Indexer
from ..retention.tombstones import Tombstones
from ..runtime.health import as_problems
from ..runtime.scheduler import Scheduler
from ..runtime.threads import enter_in_thread
from ..runtime.watcher import Watcher
from ..runtime.worker import wait_for_any
from .file_faults import FileFaults
from .follow_list import FollowList
from .intake import File, Headway, Intake
from .prebuilder import WORTHWHILE_BYTES, Lookahead, Prebuild, Prebuilder
from .sync import TranscriptSync

logger = logging.getLogger(__name__)

_STOPPING = "the daemon is stopping; it goes on catching up when it next starts"
_FIRST_RETRY_SECONDS = 1
_LAST_RETRY_SECONDS = 600
# A write-ahead log is written before its commit can be seen, and nothing tells of that.
_SECOND_LOOK_SECONDS = 1
_FILES_AT_ONCE = 200
# Polling a large folder must leave most of the time to others, so a scan is followed by a pause in proportion.
_PAUSE_FACTOR = 4
_SHORTEST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 5

_Report = Callable[[Headway], None]


class Follower:
    """The worker that notices which transcripts have changed, and has `TranscriptSync` take them in."""

    def __init__(
        self,
        follow_list: FollowList,
        sync: TranscriptSync,
        catalog: Catalog,
        tombstones: Tombstones,
        scheduler: Scheduler,
        prebuilder: Prebuilder,
        indexer: Indexer[FullTextIndex],
    ) -> None:
        self._follow_list = follow_list
        self._sync = sync
        self._catalog = catalog
        self._tombstones = tombstones
        self._scheduler = scheduler
        self._prebuilder = prebuilder
        self._lookahead = Lookahead(prebuilder)
        self._indexer = indexer
        self._changed_paths: dict[Path, None] = {}
        self._has_changes = asyncio.Event()
        # New transcripts that have appeared and are too large to be taken in among the changes.
        self._arrivals: dict[Path, File] = {}
        self._has_arrivals = asyncio.Event()
        self._needs_scan = asyncio.Event()
        # How many calls of `add` are scanning.
        self._additions = 0
        self._stop = asyncio.Event()
        self._watcher = Watcher(on_change=self._note_change, on_doubt=self._needs_scan.set)
        self._file_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
        # The stamps of the places that gave no session, and so have no cursor to be known by.
        self._passed_over: dict[str, str] = {}
        # For each file that is being retried, the latest delay.
        self._retry_seconds: dict[Path, float] = {}
        self._faults = FileFaults()

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self._rewatch()
        # Each has a loop of its own, so that a new line waits behind no large file, and neither waits behind a scan.
        loops = self._work_off_changes(), self._work_off_arrivals(), self._work_off_scans()
        await asyncio.gather(self._watcher.run(stop), *loops)

    def problems(self) -> list[str]:
        return self.problems_under(self._follow_list.roots)

    def problems_under(self, roots: list[Root]) -> list[str]:
        return [*as_problems(self._follow_list.problem), *self._watcher.problems(), *self._faults.problems(roots)]

    async def add(self, roots: list[Root], report: _Report) -> None:
        """Follow these too, and return when what is there has been taken in, and is searchable."""
        await self._follow_list.add(roots)
        self._rewatch()
        self._additions += 1
        try:
            await self._scan(roots, report, retry_now=True)
        finally:
            self._additions -= 1
        if self._stop.is_set():
            raise Unavailable(_STOPPING)

    async def remove(self, roots: list[Root]) -> None:
        await self._follow_list.remove(roots)
        self._rewatch()

    async def catch_up(self, transcript: Path, most_wait: float | None = None) -> Path | None:
        """Take in what is new in one transcript, now. Return the path by which it is followed, or None if it is not.

        Raises `TimeoutError` if a reading that is under way takes more than `most_wait` seconds yet.
        """
        path = await asyncio.to_thread(_followed_path, transcript, self._follow_list.roots)
        if path:
            async with asyncio.timeout(most_wait), self._file_locks.setdefault(path, asyncio.Lock()):
                pass
            await self._take_file(path)
        return path

    def rescan(self) -> None:
        """Look again at the transcripts that were passed over, which may belong to a session that has come back."""
        self._passed_over.clear()
        self._needs_scan.set()

    def _rewatch(self) -> None:
        self._watcher.watch([root.path for root in self._follow_list.roots])

    # Finding the files that have changed

    def _note_change(self, path: Path) -> None:
        if path.name.endswith("-wal"):
            path = path.with_name(path.name.removesuffix("-wal"))
            self._look_later(f"look again at {path}", _SECOND_LOOK_SECONDS, path)
        self._changed_paths[path] = None
        self._has_changes.set()

    def _look_later(self, job_name: str, seconds: float, path: Path) -> None:
        async def look() -> None:
            self._note_change(path)

        self._scheduler.after(job_name, seconds, look)

    async def _work_off_changes(self) -> None:
        while await self._wait_for_work(self._has_changes):
            changed = self._changed_paths
            self._changed_paths = {}
            paths = await asyncio.to_thread(_transcripts_among, changed, self._follow_list.roots)
            arrivals = await self._arrivals_among(paths)
            if arrivals:
                self._arrivals |= arrivals
                self._has_arrivals.set()
            for path in paths:
                if path not in arrivals:
                    await self._take_file(path)

    async def _arrivals_among(self, paths: list[Path]) -> dict[Path, File]:
        """The new ones among these files, if together they are large."""
        with suppress(SessiondError, OSError):
            new_paths = await self._new_among(path for path in paths if path not in self._retry_seconds)
            files = await asyncio.to_thread(_files_at, new_paths) if new_paths else []
            if _size_of(files) >= WORTHWHILE_BYTES:
                return {file.path: file for file in files}
        return {}

    async def _work_off_arrivals(self) -> None:
        while await self._wait_for_work(self._has_arrivals):
            files = list(self._arrivals.values())
            self._arrivals = {}
            try:
                await self._take_all(files, lambda _: None)
            except (SessiondError, OSError) as error:
                logger.warning("cannot take in new transcripts: %s", error)
                self._needs_scan.set()

    async def _work_off_scans(self) -> None:
        while await self._wait_for_work(self._needs_scan):
            # It would walk through the same files beside them.
            while self._additions:
                await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)
            started = time.process_time()
            try:
                await self._scan(self._follow_list.roots, lambda _: None, retry_now=False)
            except StoreUnreachable:
                # The daemon reports that once, elsewhere.
                self._needs_scan.set()
            except (SessiondError, OSError) as error:
                logger.warning("cannot look through the followed folders: %s", error)
                self._needs_scan.set()
            pause = max(_PAUSE_FACTOR * (time.process_time() - started), _SHORTEST_PAUSE_SECONDS)
            await wait_for_any(self._stop, timeout=min(pause, _LONGEST_PAUSE_SECONDS))

    async def _wait_for_work(self, has_work: asyncio.Event) -> bool:
        """Wait for the event and clear it. False when it is time to stop."""
        await wait_for_any(has_work, self._stop)
        has_work.clear()
        return not self._stop.is_set()

    async def _scan(self, roots: list[Root], report: _Report, retry_now: bool) -> None:
        """Take in every file under these roots that has not been read as it now is."""
        unread: list[File] = []
        files = await asyncio.to_thread(_files_under, roots)
        for start in range(0, len(files), _FILES_AT_ONCE):
            page = files[start : start + _FILES_AT_ONCE]
            due = {place_of(file.path): file for file in page if retry_now or file.path not in self._retry_seconds}
            known = await self._known_among({place: file.stamp for place, file in due.items()})
            unread += [file for place, file in due.items() if place not in known]
            await asyncio.sleep(0)
        if unread:
            await self._take_all(unread, report)

    async def _take_all(self, files: list[File], report: _Report) -> None:
        """Take in these files, the newest first, and return when they are searchable."""
        by_path = {file.path: file for file in files}
        paths = await asyncio.to_thread(newest_first, by_path)
        new_paths = await self._new_among(paths)
        sources = await asyncio.to_thread(list, map(self._sync.growing_source, new_paths))

        async def take(path: Path) -> None:
            if not self._stop.is_set() and self._follow_list.includes(path):
                approach(path)
                await self._take_file(path)

        with self._lookahead.walk(sources, _size_of(by_path[path] for path in new_paths)) as approach:
            in_order = [by_path[path] for path in paths]
            await Intake(in_order, take, self._index_all, self._lookahead, self._stop).run(report)

    async def _new_among(self, paths: Iterable[Path]) -> list[Path]:
        """Those whose logs could be built by worker processes."""
        new_paths: list[Path] = []
        for count, path in enumerate(paths, 1):
            if await self._prebuilder.is_new(path):
                new_paths.append(path)
            if count % _FILES_AT_ONCE == 0:
                await asyncio.sleep(0)
        return new_paths

    async def _index_all(self) -> None:
        """An index that cannot be written, as on a full disk, is no reason to stop storing."""
        with suppress(SessiondError, OSError):
            await self._indexer.query(lambda _: None)

    async def _known_among(self, stamps: dict[str, str]) -> set[str]:
        """The places that need no reading while they have these stamps."""
        known = {place for place, stamp in stamps.items() if self._passed_over.get(place) == stamp}
        for look_up in (self._catalog.sources.read_among, self._tombstones.covered_among):
            if rest := {place: stamp for place, stamp in stamps.items() if place not in known}:
                known |= await look_up(rest)
        return known

    # Taking one in

    async def _take_file(self, path: Path) -> None:
        async with self._file_locks.setdefault(path, asyncio.Lock()):
            if self._stop.is_set() or not self._follow_list.includes(path):
                return
            try:
                with cancellable(self._stop.is_set, _STOPPING), self._lookahead.using(path) as prebuild:
                    await self._take_new_feeds(path, prebuild)
            except (FileNotFoundError, IsADirectoryError):
                self._faults.forget(path)
                self._passed_over.pop(place_of(path), None)
            except (SessiondError, OSError) as error:
                if not self._stop.is_set():
                    self._retry_later(path, error)
                return
            self._end_retries(path)

    async def _take_new_feeds(self, path: Path, prebuild: Prebuild | None) -> None:
        source = self._sync.growing_source(path)
        async with enter_in_thread(open_feeds(source)) as feeds:
            for start in range(0, len(feeds), _FILES_AT_ONCE):
                page = feeds[start : start + _FILES_AT_ONCE]
                known = await self._known_among({feed.place: feed.stamp for feed in page})
                for feed in page:
                    if not self._stop.is_set() and feed.place not in known:
                        await self._take_feed(feed, prebuild if isinstance(feed, FileFeed) else None)
                await asyncio.sleep(0)
        self._faults.note_bad_lines(path, source.report)

    async def _take_feed(self, feed: Feed, prebuild: Prebuild | None) -> None:
        path = feed.source.path
        outcome = None
        try:
            outcome = await self._sync.follow(feed, prebuild)
        except Unreadable as error:
            if not isinstance(feed, FileFeed):
                raise
            if not await asyncio.to_thread(is_first_line_incomplete, path):
                self._faults.note_failure(path, str(error))
        except (SessiondError, OSError, Cancelled):
            raise
        except Exception as error:
            # A fault of ours must not stop the other files from being followed.
            self._faults.note_failure(path, f"sessiond failed on it ({error!r})", error)
        else:
            self._faults.clear_failure(path)

        if outcome and any(cursor.stamp == feed.stamp for cursor in outcome.session.cursors):
            self._passed_over.pop(feed.place, None)
        else:
            self._passed_over[feed.place] = feed.stamp

    def _retry_later(self, path: Path, error: Exception) -> None:
        """For what can pass with no change to the file, such as a full disk or a locked database."""
        self._faults.note_failure(path, getattr(error, "strerror", None) or str(error))
        earlier = self._retry_seconds.get(path)
        self._retry_seconds[path] = min(2 * earlier, _LAST_RETRY_SECONDS) if earlier else _FIRST_RETRY_SECONDS
        self._look_later(f"retry {path}", self._retry_seconds[path], path)

    def _end_retries(self, path: Path) -> None:
        if self._retry_seconds.pop(path, None) is None:
            return
        self._scheduler.cancel(f"retry {path}")
        if place_of(path) not in self._passed_over:
            self._faults.clear_failure(path)


def _followed_path(transcript: Path, roots: list[Root]) -> Path | None:
    """An agent may name its file through other links than those by which it is followed."""
    if any(root.includes(transcript) for root in roots):
        return transcript
    real = Path(os.path.realpath(transcript))
    for root in roots:
        real_root = os.path.realpath(root.path)
        if real.is_relative_to(real_root) and root.includes(path := root.path / real.relative_to(real_root)):
            return path
    return None


def _files_under(roots: list[Root]) -> list[File]:
    return _files_at(dict.fromkeys(path for root in roots for path in root.files()))


def _size_of(files: Iterable[File]) -> int:
    return sum(file.size for file in files)


def _files_at(paths: Iterable[Path]) -> list[File]:
    files: list[File] = []
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            files.append(File(path, stamp_of(status), status.st_size))
    return files


def _transcripts_among(changed: Iterable[Path], roots: list[Root]) -> list[Path]:
    """The transcripts that these changes are to, oldest first. A new folder can have some before it is watched."""
    transcripts: set[Path] = set()
    for path in changed:
        for root in roots:
            if os.path.isdir(path) and path.is_relative_to(root.path):
                transcripts.update(root.files(path))
            elif root.includes(path):
                transcripts.add(path)
    # Finding a file's age means reading it.
    return sorted(transcripts, key=creation_order) if len(transcripts) > 1 else list(transcripts)
