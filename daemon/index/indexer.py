"""Keeping an index up with every session's log, off the append path."""

import asyncio
import logging
import math
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from ...protocol.errors import NotFound, SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...state.sessions.session import Session
from ...storage.index.base import Index
from ...storage.index.cache import CacheLost
from ...storage.index.preparation import Prepared, prepare_each
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged, StoreUnreachable
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import END_OF_TIME
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.process_pool import ProcessPool, WorkerDied
from ..runtime.worker import wait_for_any
from ..sessions.reader import SessionReader
from . import batches
from .batches import Batch, Log
from .runner import IndexRunner, IndexT

logger = logging.getLogger(__name__)
T = TypeVar("T")

# Indexing in batches is many times faster than a message at a time.
_GATHER_SECONDS = 0.25
# An index that is seldom asked waits until nothing has been written for the first of these, or for the second at most.
_LULL_SECONDS = 3
_LONGEST_WAIT_FOR_LULL_SECONDS = 60
# A query waits for a rebuild until that is so old, and at least a moment. Then it is answered from what there is.
_REBUILD_TIMEOUT_SECONDS = 2
_LEAST_REBUILD_WAIT_SECONDS = 0.1
_VERSIONS_AT_ONCE = 1000
_SESSIONS_AT_ONCE = 64
# The sessions that have changed get their turn after so many of the backlog.
_BACKLOG_AT_ONCE = 256
# Preparing takes up to twice as long as writing, so more could not be kept busy.
_MOST_PROCESSES = 2
# After so long, rewriting lets the queries in that are waiting.
_REWRITE_SECONDS = 0.05


class Answer(NamedTuple, Generic[T]):
    """The result of a query, and whether the index was still being rebuilt."""

    result: T
    is_partial: bool


class _Begun(NamedTuple):
    """A batch, with the token that each session had in `Indexer._changed` before its log was looked up."""

    batch: Batch
    tokens: dict[str, object]
    # None if no process was needed.
    preparing: Future[list[Prepared | Damaged]] | None


class Indexer(Generic[IndexT]):
    """The worker that runs any `Index` of sessions: it follows the change feed, and rebuilds the index if that is lost.

    A query through it sees every write that was acknowledged before. The index's thread reads the logs and writes the
    index. What lies between is most of the work, and worker processes do it when there is much.
    """

    def __init__(
        self, index: IndexT, catalog: Catalog, reader: SessionReader, feed: ChangeFeed, waits_for_lull: bool = False
    ) -> None:
        """With `waits_for_lull`, it leaves the processors to a run of writes. A query still has it catch up."""
        self._waits_for_lull = waits_for_lull
        self._runner = IndexRunner(index)
        self._processes = ProcessPool(partial(prepare_each, index.prepare), min(_MOST_PROCESSES, os.cpu_count() or 1))
        self._catalog = catalog
        self._reader = reader
        self._feed = feed
        # The sessions that were written since the start, which a query waits for. Each has a token of its last change.
        self._changed: dict[str, object] = {}
        # Every change before this time is indexed.
        self._current_as_of = 0.0
        self._taking_changes = asyncio.Lock()
        # The sessions that the index lacked when it was compared with the catalog, latest first. Its generation then.
        self._backlog: dict[str, None] = {}
        self._compared_generation = -1
        # When the work on the backlog began.
        self._rebuild_began = math.inf
        self._has_work = asyncio.Event()
        self._is_complete = asyncio.Event()
        self._stop = asyncio.Event()
        feed.on_change(self._note_change)
        feed.on_erase(self._erase)

    async def query(self, work: Callable[[IndexT], T], session_id: str | None = None) -> Answer[T]:
        """Ask the index. A query about one session waits only for that one, and so is never partial."""
        try:
            return await self._query(work, session_id)
        except CacheLost as error:
            logger.warning("%s", error)
        return await self._query(work, session_id)

    async def _query(self, work: Callable[[IndexT], T], session_id: str | None) -> Answer[T]:
        if session_id:
            await self._catch_up([session_id])
            return Answer(await self._run(work), is_partial=False)
        await self._feed.catch_up()
        await self._take_changes()
        rebuild_age = max(0, _now() - self._rebuild_began)
        timeout = max(_REBUILD_TIMEOUT_SECONDS - rebuild_age, _LEAST_REBUILD_WAIT_SECONDS)
        is_complete = await wait_for_any(self._is_complete, timeout=timeout)
        return Answer(await self._run(work), is_partial=not is_complete)

    async def use(self, work: Callable[[IndexT], T]) -> T:
        """Use the index as it is, without waiting for it to catch up. It may raise `CacheLost`."""
        return await self._run(work)

    def has_caught_up(self, session_id: str | None = None) -> bool:
        """Whether the index has all that this host has heard of, for one session or for all."""
        if session_id is None:
            return self._is_complete.is_set() and not self._changed
        is_backlog_known = self._compared_generation == self._runner.generation
        return is_backlog_known and session_id not in self._backlog and session_id not in self._changed

    async def release_memory(self) -> None:
        # `run` meets the same fault, and reports it.
        with suppress(CacheLost, OSError):
            await self._run(lambda index: index.cache.release_memory())

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        while not stop.is_set():
            await work_one_round(self._work_off, self._has_work, stop)
            if self._waits_for_lull:
                await self._wait_for_lull()
        await self._processes.close()
        await self._runner.close()

    async def _wait_for_lull(self) -> None:
        gives_up_at = _now() + _LONGEST_WAIT_FOR_LULL_SECONDS
        # A rebuild does not wait, since a query would get a partial answer meanwhile.
        while self._has_work.is_set() and self._is_complete.is_set() and _now() < gives_up_at:
            self._has_work.clear()
            await wait_for_any(self._stop, timeout=_LULL_SECONDS)

    def problems(self) -> list[str]:
        return []

    def _note_change(self, session: Session, _lines: list[Object]) -> None:
        self._note_stale(session.id)

    async def _erase(self, erasure: Erasure) -> None:
        """Queries are answered in full meanwhile. An index that is lost has no traces."""
        with suppress(CacheLost):
            await self._run(lambda index: index.erase(erasure.session_ids))
            if not await self._rewrite_all():
                raise Unavailable("the daemon is stopping")
            await self._run(lambda index: index.scrub())
        for session_id in erasure.session_ids:
            # It may have been imported again meanwhile.
            if await self._catalog.get(session_id):
                self._note_stale(session_id)

    async def _rewrite_all(self) -> bool:
        """Rid the index of what has been taken out of it, and say whether that was finished before a stop."""
        while session_ids := await self._run(lambda index: index.logs_to_rewrite(_SESSIONS_AT_ONCE)):
            if self._stop.is_set():
                return False
            logs = {session_id: await self._log_of(session_id) for session_id in session_ids}
            for session_id in await self._run(partial(_rewrite_step_each, logs)):
                self._note_stale(session_id)
        return True

    def _note_stale(self, session_id: str) -> None:
        self._changed[session_id] = object()
        self._has_work.set()

    async def _run(self, work: Callable[[IndexT], T]) -> T:
        """Use the index, and see to a rebuild if that has emptied it."""
        generation = self._runner.generation
        try:
            return await self._runner.run(work)
        finally:
            if self._runner.generation != generation:
                self._is_complete.clear()
                self._rebuild_began = math.inf
                self._has_work.set()

    async def _work_off(self) -> None:
        generation = self._runner.generation
        if self._compared_generation != generation:
            await self._find_backlog()
            self._compared_generation = generation
            self._rebuild_began = _now()
        await self._take_changes()
        while self._backlog and not self._stop.is_set():
            await self._catch_up(islice(self._backlog, _BACKLOG_AT_ONCE))
            await self._take_changes()
        # A dictionary keeps its size when it is emptied, and a copy does not.
        self._backlog = dict(self._backlog)
        if generation == self._runner.generation:
            self._is_complete.set()
        await self._rewrite_all()
        await self._run(lambda index: index.commit())

    async def _find_backlog(self) -> None:
        times: dict[str, int] = {}
        last_id = ""
        while not self._stop.is_set():
            versions = await self._catalog.versions_after(last_id, _VERSIONS_AT_ONCE)
            stale = await self._run(partial(Index.stale_logs, after=last_id, versions=versions))
            # Those that are gone come first.
            times |= dict.fromkeys(stale, END_OF_TIME)
            times |= await self._catalog.last_message_times([name for name in stale if name in versions])
            if not versions:
                break
            last_id = next(reversed(versions))
        self._backlog = dict.fromkeys(sorted(times, key=times.__getitem__, reverse=True))

    async def _take_changes(self) -> None:
        """Index all that has been written until now. Callers take turns, so that none repeats another's work."""
        if not self._changed:
            return
        asked_at = _now()
        async with self._taking_changes:
            if self._current_as_of <= asked_at:
                began = _now()
                await self._catch_up(self._changed)
                self._current_as_of = began

    async def _catch_up(self, session_ids: Iterable[str]) -> None:
        """Index these sessions to their ends, the first first. Some batches are prepared while another is written."""
        waiting = deque(session_ids)
        under_way: deque[_Begun] = deque()
        repaired: set[str] = set()
        while (waiting or under_way) and not self._stop.is_set():
            if waiting and len(under_way) <= _MOST_PROCESSES:
                begun = await self._begin(waiting)
                if begun.preparing:
                    under_way.append(begun)
                    continue
            else:
                begun = under_way.popleft()
                await self._finish(begun)
            waiting.extendleft(reversed(await self._settle(begun, repaired)))

    async def _settle(self, begun: _Begun, repaired: set[str]) -> list[str]:
        """Note which sessions of a finished batch are done, and give the others. A damaged log is repaired once."""
        unfinished: list[str] = []
        for session_id, token in begun.tokens.items():
            fault = begun.batch.ended.get(session_id)
            if session_id not in begun.batch.ended:
                unfinished.append(session_id)
            elif isinstance(fault, Damaged) and session_id not in repaired:
                repaired.add(session_id)
                with suppress(SessiondError):
                    await self._reader.reload(session_id)
                unfinished.append(session_id)
            else:
                if fault:
                    logger.warning("cannot index %s: %s", session_id, fault)
                self._mark_done(session_id, token)
        return unfinished

    async def _begin(self, waiting: deque[str]) -> _Begun:
        """Begin a batch, and take its sessions off the front of those that wait."""
        tokens = {session_id: self._changed.get(session_id) for session_id in islice(waiting, _SESSIONS_AT_ONCE)}
        logs = {session_id: await self._log_of(session_id) for session_id in tokens}
        batch = await self._run(partial(batches.begin, logs))
        taken = [waiting.popleft() for _ in range(batch.session_count)]
        preparing = self._processes.submit(batch.encoded) if batch.steps else None
        return _Begun(batch, {session_id: tokens[session_id] for session_id in taken}, preparing)

    async def _finish(self, begun: _Begun) -> None:
        assert begun.preparing
        try:
            outcomes = await asyncio.wrap_future(begun.preparing)
        except WorkerDied:
            # The same code runs here for every small batch, so this is no more of a risk.
            await self._run(partial(batches.prepare_and_finish, begun.batch))
        else:
            await self._run(partial(batches.finish, begun.batch, outcomes))

    async def _log_of(self, session_id: str) -> Log | None:
        snapshot = await self._catalog.get(session_id)
        return Log(self._reader.history(snapshot.session), snapshot.head.version) if snapshot else None

    def _mark_done(self, session_id: str, token: object) -> None:
        """A session that has changed again since that token is still to do."""
        self._backlog.pop(session_id, None)
        if self._changed.get(session_id) is token:
            self._changed.pop(session_id, None)


async def work_one_round(work_off: Callable[[], Awaitable[None]], has_work: asyncio.Event, stop: asyncio.Event) -> None:
    """Do an index's work, and wait until more has gathered. Work that fails is left for the next round."""
    has_work.clear()
    try:
        await work_off()
    except StoreUnreachable:
        # The daemon reports that once, elsewhere.
        has_work.set()
    except (CacheLost, OSError) as error:
        logger.warning("%s", error)
        has_work.set()
    await wait_for_any(has_work, stop)
    await wait_for_any(stop, timeout=_GATHER_SECONDS)


def _now() -> float:
    return asyncio.get_running_loop().time()


def _rewrite_step_each(logs: dict[str, Log | None], index: Index) -> list[str]:
    """Give the ids of the sessions that are gone, replaced or unreadable. The index forgets those."""
    forgotten: list[str] = []
    until = time.monotonic() + _REWRITE_SECONDS
    for session_id, log in logs.items():
        if not (log and _rewrite_step(log.history, index)):
            index.forget(session_id)
            forgotten.append(session_id)
        if time.monotonic() > until:
            break
    return forgotten


def _rewrite_step(history: StoredHistory, index: Index) -> bool:
    """Say whether the log could be read as the index has it."""
    with suppress(Damaged, NotFound, OSError):
        if index.progress(history.session.id).holds_for(history):
            index.rewrite(history)
            return True
    return False
