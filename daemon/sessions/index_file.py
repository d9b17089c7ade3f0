"""Keeping sessions.json, and the catalog's own file, a moment behind the logs and off the append path."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from ...protocol.errors import Unavailable
from ...storage.index.cache import CacheLost
from ...storage.sessions import index_file
from ...storage.sessions.catalog import Catalog
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.health import as_problems
from ..runtime.worker import wait_for_any

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
# A larger store is written less often, so that the bytes written each second do not grow with it.
_ENTRIES_A_SECOND = 2000
_PAGE = 1000
# How often to look whether another program has deleted or changed the file.
_LOOK_SECONDS = 10


class IndexFileWriter:
    """The worker that writes sessions.json from the catalog, and commits the catalog."""

    def __init__(
        self, catalog: Catalog, feed: ChangeFeed, home: Path, is_current: bool, on_written: Callable[[], None]
    ) -> None:
        """`is_current` says that the file is known to agree with the logs."""
        self._on_written = on_written
        self._catalog = catalog
        self._path = index_file.path_in(home)
        self._changed = asyncio.Event()
        self._writing = asyncio.Lock()
        self._is_behind = not is_current
        self._written_at = self._change_time() if is_current else None
        self._problem: str | None = None
        feed.on_change(lambda _session, _lines: self.mark_behind())
        feed.on_erase(self._erase)

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            self._changed.clear()
            entry_count = await self._write_if_behind()
            await self._pause(stop, entry_count / _ENTRIES_A_SECOND)
            await wait_for_any(self._changed, stop, timeout=_LOOK_SECONDS)
        await self._write_if_behind()

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def _pause(self, stop: asyncio.Event, seconds: float) -> None:
        """Wait before the next write. The catalog is still committed as often as in a small store."""
        for _ in range(max(1, round(seconds / _PAUSE_SECONDS))):
            if await wait_for_any(stop, timeout=_PAUSE_SECONDS):
                return
            self._catalog.commit()

    def mark_behind(self) -> None:
        """Have the file written again."""
        self._is_behind = True
        self._changed.set()

    async def _erase(self, _erasure: Erasure) -> None:
        """It may be without them already, since they went to the trash."""
        await self._write_if_behind()
        if self._problem:
            raise Unavailable(self._problem)

    async def _write_if_behind(self) -> int:
        """Give the number of entries that it wrote."""
        async with self._writing:
            try:
                if not self._is_behind and self._written_at == self._change_time():
                    return 0
                entry_count = await self._write()
                self._written_at = self._change_time()
            except (CacheLost, OSError) as error:
                if self._problem is None:
                    logger.error("cannot write %s: %s", self._path, error)
                self._is_behind = True
                self._problem = f"{self._path} is behind the logs: {error}"
                return 0
            self._problem = None
            self._on_written()
            return entry_count

    async def _write(self) -> int:
        await self._catalog.ready()
        self._is_behind = False
        self._catalog.commit()
        entry_count = 0
        with ExitStack() as stack:
            add_page = await asyncio.to_thread(stack.enter_context, index_file.writing(self._path))
            entries, last_id = await self._catalog.entries_after("", _PAGE)
            while entries:
                await asyncio.to_thread(add_page, entries)
                entry_count += len(entries)
                entries, last_id = await self._catalog.entries_after(last_id, _PAGE)
            # Leaving it syncs the file.
            await asyncio.to_thread(stack.close)
        return entry_count

    def _change_time(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._path.stat().st_ctime_ns
        return None
