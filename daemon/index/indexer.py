"""Keeping the search index up with the logs, off the append path, and asking it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from ...protocol.errors import NotFound, SessiondError
from ...protocol.jsontext import Object
from ...state.search.terms import Term
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged
from ...storage.search.fulltext import Filters, SearchIndex
from ..sessions.loader import Sessions

log = logging.getLogger(__name__)
T = TypeVar("T")

# Indexing in batches is many times faster than a message at a time.
_GATHER_SECONDS = 0.5
# How long a search waits for a rebuild before it answers from what there is.
_PATIENCE_SECONDS = 2
_PAGE, _AT_ONCE = 1000, 32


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
            self._backlog, after = {}, ""
            while not self._stopping.is_set():
                logs = (await self._sessions.ready()).stamps_after(after, _PAGE)
                self._backlog |= dict.fromkeys(await self._do(partial(self._index.differing, after, logs)))
                if not logs:
                    break
                after = logs[-1][0]
            self._compared_generation = generation
        await self._catch_up_all([*self._written, *self._backlog])
        self._backlog = dict(self._backlog)
        if generation == self._index.cache.generation:
            self._whole.set()
        await self._do(self._index.cache.commit)

    async def _catch_up_all(self, session_ids: list[str]) -> None:
        """Most need one step, and changing threads for each would cost more than that step."""
        for start in range(0, len(session_ids), _AT_ONCE):
            if self._stopping.is_set():
                return
            catalog, changes = await self._sessions.ready(), dict[str, object]()
            steps: list[tuple[StoredHistory, str]] = []
            for session_id in session_ids[start : start + _AT_ONCE]:
                changes[session_id] = self._written.get(session_id)
                if known := catalog.get(session_id):
                    steps.append((StoredHistory(self._sessions.store, known.session), known.stamp))
            done = await self._do(partial(self._step_each, steps))
            for session_id, change in changes.items():
                if session_id in done:
                    self._caught_up(session_id, change)
                else:
                    await self._catch_up(session_id)

    def _step_each(self, steps: list[tuple[StoredHistory, str]]) -> set[str]:
        """Those that it has finished. `_catch_up` deals with the rest, and with their faults."""
        done: set[str] = set()
        until = time.monotonic() + _GATHER_SECONDS
        for history, stamp in steps:
            with suppress(Damaged, NotFound, OSError):
                if time.monotonic() < until and self._index.advance(history, stamp):
                    done.add(history.session.id)
        return done

    async def _catch_up(self, session_id: str) -> None:
        change = self._written.get(session_id)
        try:
            while not self._stopping.is_set() and not await self._advance(session_id):
                pass
        except CacheLost:
            raise
        except Damaged:
            self._sessions.catalog.invalidate(session_id)
            # The repair tells the listeners, and so the log comes round again.
            with suppress(SessiondError):
                await self._sessions.get(session_id)
        except (NotFound, OSError) as error:
            log.warning("cannot index %s: %s", session_id, error)
        self._caught_up(session_id, change)

    def _caught_up(self, session_id: str, change: object) -> None:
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
        await self._catch_up_all([filters.session] if filters.session else list(self._written))
        if not (filters.session or self._whole.is_set()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._whole.wait(), _PATIENCE_SECONDS)
        is_partial = not (filters.session or self._whole.is_set())
        return await self._do(lambda: self._index.search(terms, filters, limit, offset)), is_partial

    async def recall(self, session_id: str, question: str) -> list[int]:
        """It waits for this one session, so it is never partial."""
        await self._catch_up(session_id)
        return await self._do(lambda: self._index.recall(session_id, question))
