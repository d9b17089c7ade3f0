"""The path by which a session is made or changed."""

import asyncio
import inspect
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import chain
from typing import Generic, NamedTuple, TypeVar, cast, overload

from ...protocol import times
from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object
from ...state.log.events import Event
from ...state.sessions.change import Change
from ...state.sessions.ids import ANY_ID
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from ...storage.log.lines import encode
from ...storage.log.store import HeadMoved, LogStore, session_log, trashed_log
from ...storage.sessions.index_entries import IndexEntries
from ..log.change_feed import ChangeFeed
from .loader import SessionLoader
from .locks import Locks

T = TypeVar("T")
# After losing so many races, a writer has the other hosts wait for it.
_RACES = 2
# Then only a write that was under way can still get in between. The database ends a frozen one within ten seconds.
_MOST_RETRIES = 100
_PAUSE_SECONDS = 0.003


class Updated(NamedTuple, Generic[T]):
    """The outcome of an update: the session afterwards, and what the rule returned."""

    session: Session
    result: T


def new_session_id() -> str:
    return f"session-{secrets.token_hex(12)}"


class SessionWriter:
    """Write access to sessions. When a call returns, the change is on disk, in the catalog and on the change feed."""

    def __init__(self, store: LogStore, loader: SessionLoader, locks: Locks, feed: ChangeFeed) -> None:
        self._store = store
        self._loader = loader
        self._feed = feed
        self.locks = locks

    @overload
    async def update(
        self, session_id: str, rule: Callable[[Change], Awaitable[T]], is_urgent: bool = False
    ) -> Updated[T]: ...

    @overload
    async def update(self, session_id: str, rule: Callable[[Change], T], is_urgent: bool = False) -> Updated[T]: ...

    async def update(
        self, session_id: str, rule: Callable[[Change], T | Awaitable[T]], is_urgent: bool = False
    ) -> Updated[T]:
        """Run a rule on a session, and store the lines that it adds to the change. If it raises, nothing is stored.

        A rule may await, and must be safe to run again: if the log has changed under it, it is run on the new state.
        It runs with the session's lock held, so it asks only `catalog.nowait`, and never the reader or the writer.
        `is_urgent` is as for `LogStore.append`.
        """
        for _ in range(_RACES):
            if updated := await self._try_update(session_id, rule, is_urgent):
                return updated
        async with self.locks.turn(session_id):
            for attempt in range(_MOST_RETRIES):
                if updated := await self._try_update(session_id, rule, is_urgent):
                    return updated
                await asyncio.sleep(attempt * _PAUSE_SECONDS)
        raise Unavailable(f"{session_id} is kept busy by another writer; try again")

    async def update_on_a_guess(self, name: str, rule: Callable[[Change], Awaitable[T]]) -> Updated[T] | None:
        """A client's append with one trip to a shared store, on the guess that no other host has touched the session.

        None if nothing was stored. The guess may have been wrong then, so the caller begins again with `update`.
        """
        guessed = self._store.guess(name)
        if guessed is None:
            return None
        async with self.locks.session(guessed.session.id):
            snapshot = self._store.guess(guessed.session.id)
            if snapshot is None or self._loader.is_overdue(snapshot.session):
                return None
            change = Change(snapshot.session, times.now())
            try:
                result = await rule(change)
            except Exception:
                return None
            self._loader.catch_up(change)
            try:
                await self._loader.commit(snapshot, change, is_urgent=True)
            except HeadMoved:
                return None
        return Updated(change.session, result) if change.lines else None

    async def _try_update(
        self, session_id: str, rule: Callable[[Change], T | Awaitable[T]], is_urgent: bool
    ) -> Updated[T] | None:
        """None if it must be tried again. Both errors are raised only before anything is stored."""
        try:
            return await self._update_once(session_id, rule, is_urgent)
        except HeadMoved:
            return None
        except CacheLost:
            await self._store.catalog.ready()
            return None

    async def _update_once(
        self, session_id: str, rule: Callable[[Change], T | Awaitable[T]], is_urgent: bool
    ) -> Updated[T]:
        async with self.locks.session(session_id):
            snapshot = await self._loader.load(session_id)
            change = Change(snapshot.session, times.now())
            result = rule(change)
            if inspect.iscoroutine(result):
                result = await result
            self._loader.catch_up(change)
            await self._loader.commit(snapshot, change, is_urgent)
        return Updated(change.session, cast("T", result))

    async def record(self, session_id: str, event: Event) -> Session:
        """Store one event that depends on nothing in the session."""
        updated = await self.update(session_id, lambda change: change.record(event))
        return updated.session

    async def create(self, change: Change, lines: Iterable[Object] | None = None) -> None:
        """Store a new session, which has the lines of the change.

        For a long one, pass `lines`: a generator that builds the change and gives up its lines as it goes, in a thread.
        """
        session = change.session

        def all_lines() -> Iterator[Object]:
            yield from lines or ()
            self._loader.note_arrival(change)
            yield from change.lines

        async with self.locks.session(session.id):
            # A generator's lines are not published.
            if lines is None:
                self._feed.begin_write(session.id, 0)
            try:
                await self._store.create(session_log(session.id), all_lines(), session, is_bulk=lines is not None)
                self._feed.publish(session, change.lines if lines is None else [])
            finally:
                self._feed.end_write(session.id)

    async def create_encoded(self, change: Change, raw_lines: Iterable[bytes], entries: IndexEntries) -> None:
        """Store a new session whose lines were made and encoded elsewhere. The change begins where they end."""
        session = change.session
        self._loader.note_arrival(change)
        for line in change.lines:
            entries.add(line)
        async with self.locks.session(session.id):
            await self._store.create_encoded(session, chain(raw_lines, map(encode, change.lines)), entries)
            self._feed.publish(session, [])

    async def free_id(self, wanted: str) -> str:
        """That id for a new session if it will do, or else a new one."""
        if not ANY_ID.fullmatch(wanted):
            return new_session_id()
        is_taken = await self._store.exists(session_log(wanted)) or await self._store.exists(trashed_log(wanted))
        # An id would hide a key that is spelled the same.
        if is_taken or await self._store.catalog.is_key_taken(wanted):
            return new_session_id()
        return wanted

    @asynccontextmanager
    async def removing(self, session_id: str) -> AsyncGenerator[Session]:
        """Hold a session while the block moves its log away. One whose log cannot be used is given as a blank."""
        async with self.locks.turn(session_id), self.locks.session(session_id):
            try:
                session = await self._loader.load_to_read(session_id)
            except Unavailable:
                if session_id not in self._loader.problems:
                    raise
                session = Session(session_id)
            yield session
            if not await self._store.exists(session_log(session_id)):
                self._loader.problems.pop(session_id, None)
                await self._loader.forget(session)
