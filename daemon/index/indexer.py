"""Keeping an index up with every session's log, off the append path."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ...protocol.errors import NotFound, SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...state.sessions.session import Session
from ...storage.index.base import Index
from ...storage.index.cache import CacheLost
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged
from ...storage.sessions.catalog import Catalog
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.worker import wait_for_any
from ..sessions.reader import SessionReader
from .runner import IndexRunner, IndexT

logger = logging.getLogger(__name__)
T = TypeVar("T")

# Indexing in batches is many times faster than a message at a time.
_GATHER_SECONDS = 0.5
# How long a query waits for a rebuild before it is answered from what there is.
_REBUILD_TIMEOUT_SECONDS = 2
_VERSIONS_AT_ONCE = 1000
_SESSIONS_AT_ONCE = 32
# After so long, rewriting lets the queries in that are waiting.
_REWRITE_SECONDS = 0.05


class Answer(NamedTuple, Generic[T]):
    """The result of a query, and whether the index was still being rebuilt."""

    result: T
    is_partial: bool


class _Log(NamedTuple):
    """A session's log as the index is to have it."""

    history: StoredHistory
    version: str


class Indexer(Generic[IndexT]):
    """The worker that runs any `Index` of sessions: it follows the change feed, and rebuilds the index if that is lost.

    A query through it sees every write that was acknowledged before.
    """

    def __init__(self, index: IndexT, catalog: Catalog, reader: SessionReader, feed: ChangeFeed) -> None:
        self._runner = IndexRunner(index)
        self._catalog = catalog
        self._reader = reader
        # The sessions that were written since the start, which a query waits for. Each has a token of its last change.
        self._changed: dict[str, object] = {}
        # The sessions that the index lacked when it was compared with the catalog, and its generation then.
        self._backlog: dict[str, None] = {}
        self._compared_generation = -1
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
            await self._catch_up(session_id)
            return Answer(await self._run(work), is_partial=False)
        await self._catch_up_all(list(self._changed))
        is_complete = await wait_for_any(self._is_complete, timeout=_REBUILD_TIMEOUT_SECONDS)
        return Answer(await self._run(work), is_partial=not is_complete)

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        while not stop.is_set():
            self._has_work.clear()
            try:
                await self._work_off()
            except (CacheLost, OSError) as error:
                logger.warning("%s", error)
                self._has_work.set()
            await wait_for_any(self._has_work, stop)
            await wait_for_any(stop, timeout=_GATHER_SECONDS)
        await self._runner.close()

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
                self._has_work.set()

    async def _work_off(self) -> None:
        generation = self._runner.generation
        if self._compared_generation != generation:
            await self._find_backlog()
            self._compared_generation = generation
        await self._catch_up_all([*self._changed, *self._backlog])
        # A dictionary keeps its size when it is emptied, and a copy does not.
        self._backlog = dict(self._backlog)
        if generation == self._runner.generation:
            self._is_complete.set()
        await self._rewrite_all()
        await self._run(lambda index: index.commit())

    async def _find_backlog(self) -> None:
        self._backlog = {}
        last_id = ""
        while not self._stop.is_set():
            versions = await self._catalog.versions_after(last_id, _VERSIONS_AT_ONCE)
            stale = await self._run(partial(Index.stale_logs, after=last_id, versions=versions))
            self._backlog |= dict.fromkeys(stale)
            if not versions:
                return
            last_id = next(reversed(versions))

    async def _catch_up_all(self, session_ids: list[str]) -> None:
        """Most need one step, and changing threads for each would cost more than that step. So they go in groups."""
        for start in range(0, len(session_ids), _SESSIONS_AT_ONCE):
            if self._stop.is_set():
                return
            group = session_ids[start : start + _SESSIONS_AT_ONCE]
            tokens = {session_id: self._changed.get(session_id) for session_id in group}
            logs = [log for session_id in tokens if (log := await self._log_of(session_id))]
            finished = await self._run(partial(_one_step_each, logs))
            for session_id, token in tokens.items():
                if session_id in finished:
                    self._mark_done(session_id, token)
                else:
                    await self._catch_up(session_id)

    async def _catch_up(self, session_id: str) -> None:
        token = self._changed.get(session_id)
        try:
            has_more = True
            while has_more and not self._stop.is_set():
                has_more = await self._step(session_id)
        except Damaged:
            # The repair is published, and so the log comes round again.
            with suppress(SessiondError):
                await self._reader.reload(session_id)
        except (NotFound, OSError) as error:
            logger.warning("cannot index %s: %s", session_id, error)
        self._mark_done(session_id, token)

    async def _step(self, session_id: str) -> bool:
        """Index a little more of a session, and say whether there is more still."""
        log = await self._log_of(session_id)
        if log is None:
            await self._run(lambda index: index.forget(session_id))
            return False
        return await self._run(lambda index: index.catch_up(log.history, log.version))

    async def _log_of(self, session_id: str) -> _Log | None:
        snapshot = await self._catalog.get(session_id)
        return _Log(self._reader.history(snapshot.session), snapshot.head.version) if snapshot else None

    def _mark_done(self, session_id: str, token: object) -> None:
        """A session that has changed again since that token is still to do."""
        self._backlog.pop(session_id, None)
        if self._changed.get(session_id) is token:
            self._changed.pop(session_id, None)


def _rewrite_step_each(logs: dict[str, _Log | None], index: Index) -> list[str]:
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


def _one_step_each(logs: list[_Log], index: Index) -> set[str]:
    """Give the ids of the sessions that it has finished. `_catch_up` deals with the rest, and with their faults."""
    finished: set[str] = set()
    until = time.monotonic() + _GATHER_SECONDS
    for log in logs:
        if time.monotonic() > until:
            break
        with suppress(Damaged, NotFound, OSError):
            has_more = index.catch_up(log.history, log.version)
            if not has_more:
                finished.add(log.history.session.id)
    return finished
