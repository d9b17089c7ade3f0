"""Keeping sessions.json, and the catalog's own file, a moment behind the logs and off the append path."""

import asyncio
import logging
from contextlib import ExitStack, suppress
from pathlib import Path

from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from ...storage.sessions import index_file
from .loader import Sessions

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
# A larger store is written less often, so that the bytes written each second do not grow with it.
_ENTRIES_A_SECOND = 2000
_PAGE = 1000
# How often to look whether the file was deleted or changed by another hand.
_LOOK_SECONDS = 10


class Index:
    def __init__(self, sessions: Sessions, path: Path, is_current: bool) -> None:
        self._sessions, self._path = sessions, path
        self._changed = asyncio.Event()
        self._stopping = asyncio.Event()
        self._flushing = asyncio.Lock()
        self._behind = not is_current
        self._written = self._stamp() if is_current else None
        self.problem: str | None = None
        sessions.listeners.append(self._note_change)

    def _note_change(self, _session: Session, _lines: list[Object]) -> None:
        self._behind = True
        self._changed.set()

    def stop(self) -> None:
        self._stopping.set()
        self._changed.set()

    async def run(self) -> None:
        while not self._stopping.is_set():
            entries = await self._flush()
            for _ in range(round(entries / _ENTRIES_A_SECOND / _PAUSE_SECONDS) or 1):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), _PAUSE_SECONDS)
                    break
                # After a crash, the logs that changed since the last commit are read again.
                with suppress(CacheLost):
                    self._sessions.catalog.commit()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _LOOK_SECONDS)
            self._changed.clear()
        await self._flush()

    async def flush(self) -> None:
        """Now. Raises if it cannot be written."""
        self._behind = True
        await self._flush()
        if self.problem:
            raise Unavailable(self.problem)

    async def _flush(self) -> int:
        async with self._flushing:
            return await self._write_if_behind()

    def _stamp(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._path.stat().st_ctime_ns
        return None

    async def _write_if_behind(self) -> int:
        """The number of entries written."""
        try:
            if not self._behind and self._written == self._stamp():
                return 0
            catalog = await self._sessions.ready()
            self._behind = False
            catalog.commit()
            generation, count, after = catalog.cache.generation, 0, ""
            with ExitStack() as stack:
                add = await asyncio.to_thread(stack.enter_context, index_file.writing(self._path))
                while (page := catalog.entries(after, _PAGE))[0]:
                    await asyncio.to_thread(add, page[0])
                    count, after = count + len(page[0]), page[1]
                if generation != catalog.cache.generation:
                    raise CacheLost("the catalog is being rebuilt")
                await asyncio.to_thread(stack.close)
        except (CacheLost, OSError) as error:
            if self.problem is None:
                log.error("cannot write %s: %s", self._path, error)
            self._behind, self.problem = True, f"{self._path} is behind the logs: {error}"
            return 0
        self._written, self.problem = self._stamp(), None
        return count
