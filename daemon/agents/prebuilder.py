"""Having worker processes build the logs of new transcripts, ahead of their turns to be stored."""

import asyncio
import dataclasses
import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...protocol import times
from ...protocol.locations import make_private_folder
from ...storage.agents import prebuilt
from ...storage.agents.feeds import place_of
from ...storage.agents.prebuilt import Plan, PrebuiltLog, ScratchFile
from ...storage.cancellation import check_cancelled
from ...storage.imports.report import Report
from ...storage.imports.source import Source
from ...storage.sessions.catalog import Catalog
from ..runtime.config import LiveConfig
from ..runtime.process_pool import ProcessPool

logger = logging.getLogger(__name__)

# With more, they would only wait for the daemon and its index.
_MOST_PROCESSES = 4
_FILES_AHEAD = 8
# They give way to indexing, and take the time that it leaves. Or they would run ahead, and wait with a core idle.
_NICENESS = 5
# Less than this is read in the time that a process takes to start.
WORTHWHILE_BYTES = 2_000_000
_POLL_SECONDS = 0.1


def is_named_as_transcript(path: Path) -> bool:
    """As opposed to a database, a zip or a file of settings."""
    return ".jsonl" in path.name


class Prebuilder:
    """The worker that owns the processes in which `prebuild` runs."""

    def __init__(self, catalog: Catalog, config: LiveConfig, scratch: Path) -> None:
        self._catalog = catalog
        self._config = config
        self._scratch = scratch
        self._pool = ProcessPool(prebuilt.prebuild, min(os.cpu_count() or 1, _MOST_PROCESSES), _NICENESS)
        prebuilt.remove_leftovers(scratch)

    async def run(self, stop: asyncio.Event) -> None:
        await stop.wait()
        await self._pool.close()

    def problems(self) -> list[str]:
        return []

    async def is_new(self, path: Path) -> bool:
        """Whether this may be the transcript of one conversation, from which no session has been read."""
        return is_named_as_transcript(path) and not await self._catalog.sources.with_cursor(place_of(path))

    def new_file(self) -> ScratchFile:
        make_private_folder(self._scratch)
        return ScratchFile(self._scratch)

    async def build(self, source: Source, file: ScratchFile, plan: Plan | None) -> PrebuiltLog | None:
        """Its remarks go to a report of its own, since the file may yet be read again."""
        own_source = dataclasses.replace(source, report=Report())
        return await self._pool.run(own_source, file.path, self._config.policy, times.now(), plan)


class Prebuild:
    """The building of one file's log, which begins at once."""

    def __init__(self, prebuilder: Prebuilder, source: Source) -> None:
        self._prebuilder = prebuilder
        self._source = source
        self._file: ScratchFile | None = None
        self._task = asyncio.create_task(self._build(None))

    async def result(self) -> PrebuiltLog | None:
        """None if the file is to be read in the usual way."""
        while not self._task.done():
            await asyncio.wait([self._task], timeout=_POLL_SECONDS)
            check_cancelled()
            if self._file:
                self._source.progress = max(self._source.progress, self._file.progress())
        return None if self._task.cancelled() else self._task.result()

    @property
    def progress(self) -> float:
        """The share of the work that was done when `result` last looked."""
        return self._source.progress

    def lines(self) -> Iterator[bytes]:
        """The lines of the log that `result` has given. Going through them blocks."""
        assert self._file
        return self._file.lines()

    def start_again(self, plan: Plan) -> None:
        """Build it to this plan, in place of the one that was guessed."""
        self.close()
        self._task = asyncio.create_task(self._build(plan))

    def close(self) -> None:
        """Give the building up and free its file. It may be called again."""
        if not self._task.cancel() and not self._task.cancelled():
            # Or asyncio would log an error that nobody has asked for.
            self._task.exception()
        if self._file:
            self._file.remove()
            # Freeing a large file takes long.
            asyncio.get_running_loop().run_in_executor(None, self._file.close)
            self._file = None

    async def _build(self, plan: Plan | None) -> PrebuiltLog | None:
        if not await self._prebuilder.is_new(self._source.path):
            return None
        try:
            self._file = file = self._prebuilder.new_file()
            try:
                return await self._prebuilder.build(self._source, file, plan)
            finally:
                # It is read while open. With no name, it is no trace for a purge or a crash to leave behind.
                file.remove()
        except Exception as error:
            # If it is the file's fault, the usual way meets it too, and knows whom to tell.
            logger.debug("cannot build the log of %s ahead: %r", self._source.name, error)
            return None


class Lookahead:
    """The files whose logs are being built. Several walks through the same files can share it."""

    def __init__(self, prebuilder: Prebuilder) -> None:
        self._prebuilder = prebuilder
        self._waiting: dict[Path, Prebuild] = {}
        self._in_use: dict[Path, Prebuild] = {}

    @contextmanager
    def walk(self, sources: Sequence[Source], size: int) -> Generator[Callable[[Path], None]]:
        """Give a function to call as each file's turn comes. It has that file built, and the next few.

        `size` is that of all the sources together, in bytes.
        """
        positions = {source.path: position for position, source in enumerate(sources)}
        started: set[Path] = set()

        def approach(path: Path) -> None:
            if size < WORTHWHILE_BYTES or path not in positions:
                return
            for source in sources[positions[path] : positions[path] + _FILES_AHEAD]:
                if not any(source.path in taken for taken in (started, self._waiting, self._in_use)):
                    started.add(source.path)
                    self._waiting[source.path] = Prebuild(self._prebuilder, source)

        try:
            yield approach
        finally:
            for path in started & self._waiting.keys():
                self._waiting.pop(path).close()

    @contextmanager
    def using(self, path: Path) -> Generator[Prebuild | None]:
        """Give the building of this file's log, if one was begun, and end it after the block."""
        prebuild = self._waiting.pop(path, None)
        if prebuild is None:
            yield None
            return
        self._in_use[path] = prebuild
        try:
            yield prebuild
        finally:
            del self._in_use[path]
            prebuild.close()

    def progress(self, path: Path) -> float:
        """The share of the building that is done, of a file that is in use."""
        return self._in_use[path].progress if path in self._in_use else 0
