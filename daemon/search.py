"""Keeping the search index up with the logs, off the append path, and asking it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..protocol.errors import NotFound, SessiondError
from ..protocol.jsontext import Object
from ..state.session import Session
from ..state.terms import Term
from ..storage.cache import CacheLost
from ..storage.history import StoredHistory
from ..storage.search_index import Filters, SearchIndex
from ..storage.store import Damaged
from .sessions import Sessions

log = logging.getLogger(__name__)
T = TypeVar("T")

# Indexing in batches is many times faster than a message at a time.
_GATHER_SECONDS = 0.5
# How long a search waits for a rebuild before it answers from what there is.
_PATIENCE_SECONDS = 2


class Search:
    def __init__(self, sessions: Sessions, path: Path) -> None:
        self._sessions, self._index = sessions, SearchIndex(path)
        # The index is used by this one thread.
        self._thread = ThreadPoolExecutor(1, "search")
        # Sessions written since the start, which a search waits for, and those that the index lacked before.
        self._written: dict[str, object] = {}
        self._backlog: dict[str, None] = {}
        self._compared_generation = -1
        self._wake, self._whole = asyncio.Event(), asyncio.Event()
        self._stopping = asyncio.Event()
        sessions.listeners.append(self._note_change)

    def _note_change(self, session: Session, _lines: list[Object]) -> None:
        self._written[session.id] = object()
        self._wake.set()

    async def _do(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except CacheLost:
            self._whole.clear()
            self._wake.set()
            raise

    async def start_anew(self) -> None:
        """FTS5 cannot forget a row without its text, so only a new index has no word of a log that is gone."""
        await self._do(self._index.cache.start_anew)
        self._whole.clear()
        self._wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    async def run(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                await self._work_off()
            except (CacheLost, OSError) as error:
                log.warning("%s", error)
                self._wake.set()
            await self._wake.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _GATHER_SECONDS)
        await self._do(self._index.cache.close)
        self._thread.shutdown()

    async def _work_off(self) -> None:
        if await self._do(self._index.is_mostly_dead):
            await self.start_anew()
        if self._compared_generation != (generation := self._index.cache.generation):
            indexed, logs = await self._do(self._index.stamps), (await self._sessions.ready()).stamps()
            self._backlog = dict.fromkeys(session_id for session_id, _ in indexed.items() ^ logs.items())
            self._compared_generation = generation
        for session_id in [*self._written, *self._backlog]:
            await self._catch_up(session_id)
        if generation == self._index.cache.generation:
            self._whole.set()
        await self._do(self._index.cache.commit)

    async def _catch_up(self, session_id: str) -> None:
        change = self._written.get(session_id)
        try:
            while not self._stopping.is_set() and not await self._advance(session_id):
                pass
        except CacheLost:
            raise
        except Damaged:
            self._sessions.catalog.mistrust(session_id)
            # The repair tells the listeners, and so the log comes round again.
            with suppress(SessiondError):
                await self._sessions.get(session_id)
        except (NotFound, OSError) as error:
            log.warning("cannot index %s: %s", session_id, error)
        self._backlog.pop(session_id, None)
        if self._written.get(session_id) is change:
            self._written.pop(session_id, None)

    async def _advance(self, session_id: str) -> bool:
        known = (await self._sessions.ready()).get(session_id)
        if known is None:
            await self._do(lambda: self._index.forget(session_id))
            return True
        history = StoredHistory(self._sessions.store, known.session)
        return await self._do(lambda: self._index.advance(history, known.stamp))

    async def find(
        self, terms: Sequence[Term], filters: Filters, limit: int, offset: int
    ) -> tuple[list[tuple[str, int]], bool]:
        """Sessions' ids and seqs, and whether the index was still being rebuilt."""
        for session_id in [filters.session] if filters.session else list(self._written):
            await self._catch_up(session_id)
        if not (filters.session or self._whole.is_set()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._whole.wait(), _PATIENCE_SECONDS)
        is_partial = not (filters.session or self._whole.is_set())
        return await self._do(lambda: self._index.search(terms, filters, limit, offset)), is_partial

    async def recall(self, session_id: str, question: str) -> list[int]:
        """It waits for this one session, so it is never partial."""
        await self._catch_up(session_id)
        return await self._do(lambda: self._index.recall(session_id, question))
