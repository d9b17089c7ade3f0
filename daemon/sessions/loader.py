"""The one path by which a session is read or changed: the log first, then the catalog, then the listeners."""

import asyncio
import logging
import secrets
from bisect import bisect_right
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

from ...protocol import times
from ...protocol.errors import NotFound, Unavailable
from ...protocol.jsontext import Object
from ...protocol.settings import Settings
from ...state import memory
from ...state.log import events
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import ANY_ID, OUR_ID, Session
from ...storage.index.cache import CacheLost
from ...storage.log.group_commit import Committer
from ...storage.log.history import StoredHistory
from ...storage.log.store import Backend, Damaged
from ...storage.sessions.catalog import Catalog, Known, Selection
from ...storage.sessions.index_entries import Noted

log = logging.getLogger(__name__)
T = TypeVar("T")
# Told of each change once it is on disk. The lines are left out where there could be any number of them.
Listener = Callable[[Session, list[Object]], None]
_READERS = 4
_PAGE = 2000


def new_id() -> str:
    return f"session-{secrets.token_hex(12)}"


class Sessions:
    def __init__(self, backend: Backend, catalog: Catalog, defaults: Callable[[], Settings]) -> None:
        self.store, self.catalog, self.defaults = backend.area("sessions"), catalog, defaults
        self._committer = Committer(self.store)
        self._trash = backend.area("trash")
        self.on_gone: Callable[[Session], Awaitable[None]] = lambda _session: asyncio.sleep(0)
        self.listeners: list[Listener] = []
        # Sessions whose compaction is running in this process.
        self.compacting: set[str] = set()
        # By id: what was found wrong with a log.
        self.problems: dict[str, str] = {}
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._readers = ThreadPoolExecutor(_READERS, "reader")
        self._scanning = asyncio.Lock()
        self._scanned_generation = -1

    def settings(self, session: Session) -> Settings:
        return self.defaults().overridden(session.settings)

    def _lock(self, session_id: str) -> asyncio.Lock:
        return self._locks.setdefault(("id", session_id), asyncio.Lock())

    def key_lock(self, key: str) -> asyncio.Lock:
        """Held from finding that a key is free until it is taken."""
        return self._locks.setdefault(("key", key), asyncio.Lock())

    def binding_lock(self, space: str, name: str) -> asyncio.Lock:
        return self._locks.setdefault((f"binding {space}", name), asyncio.Lock())

    async def ready(self) -> Catalog:
        """The catalog, once it agrees with the logs."""
        while self._scanned_generation != self.catalog.cache.generation:
            async with self._scanning:
                if self._scanned_generation != self.catalog.cache.generation:
                    await self._scan()
        return self.catalog

    async def rescan(self) -> None:
        self._scanned_generation = -1
        await self.ready()

    def trust_the_catalog(self) -> bool:
        """After a clean stop, requests need not wait for `verify`. Each log is still checked when it is used."""
        if is_worth_it := sum(self.catalog.counts().values()) > _PAGE:
            self._scanned_generation = self.catalog.cache.generation
        return is_worth_it

    @property
    def is_scanned(self) -> bool:
        return self._scanned_generation == self.catalog.cache.generation

    async def verify(self) -> None:
        with suppress(CacheLost, OSError):
            async with self._scanning:
                await self._scan()

    async def _stale(self) -> list[str]:
        """A page at a time, so that it takes little memory."""
        names, stale = await asyncio.to_thread(self.store.names), list[str]()
        after, start = "", 0
        while known := dict(self.catalog.stamps_after(after, _PAGE)):
            end = bisect_right(names, after := next(reversed(known)), start)
            on_disk = await asyncio.to_thread(dict, ((name, self.store.stamp(name)) for name in names[start:end]))
            stale += [name for name, _ in on_disk.items() ^ known.items()]
            start = end
        return stale + names[start:]

    async def _scan(self) -> None:
        generation = self.catalog.cache.generation
        if stale := set(await self._stale()):
            log.info("reading %d logs that the catalog does not have as they are", len(stale))
        stale.update(session.id for session in self.catalog.latest(2**31, Selection(["compacting"])))
        for session_id in sorted(stale):
            with _passing_over_bad_logs():
                async with self._lock(session_id):
                    if (known := self.catalog.get(session_id)) and known.stamp != self.store.stamp(session_id):
                        self.catalog.invalidate(session_id)
                    await self._load(session_id)
        # A log copied back from a backup may claim a key that a later session has taken.
        for session_id in self.catalog.displaced():
            with _passing_over_bad_logs():
                async with self.changing(session_id) as change:
                    change.record(events.Keyed(None))
        self._scanned_generation = generation

    def key_is_free(self, key: str) -> bool:
        """For a caller that holds a session's lock, and so cannot wait for a scan, which may need that lock."""
        if self._scanned_generation != self.catalog.cache.generation:
            raise CacheLost("the catalog is being rebuilt from the logs; try again")
        return not self.catalog.holders(key)

    async def holder(self, key: str) -> str | None:
        return next(iter((await self.ready()).holders(key)), None)

    async def find(self, name: str) -> str | None:
        """The id of the session with this id or key."""
        if held := (await self.ready()).recent_holders(name):
            return held[0]
        if self.catalog.get(name) or self.store.stamp(name):
            return name
        if OUR_ID.fullmatch(name):
            raise self.missing(name)
        return await self.holder(name)

    async def free_id(self, wanted: str) -> str:
        """That one if it will do, or else a new one. An id would hide a key that is spelled the same."""
        is_free = ANY_ID.fullmatch(wanted) and not await self.holder(wanted) and self.store.stamp(wanted) is None
        return wanted if is_free and self._trash.stamp(wanted) is None else new_id()

    async def id_of(self, name: str) -> str:
        if session_id := await self.find(name):
            return session_id
        raise self.missing(name)

    def missing(self, name: str) -> NotFound:
        if self._trash.stamp(name):
            return NotFound(f"{name} is in the trash; `sessions undelete {name}` brings it back")
        return NotFound(f'no session has the id or key "{name[:100]}"')

    async def get(self, name: str) -> Session:
        """The session as its log now has it, with every transition made that is due."""
        session_id = await self.id_of(name)
        known = self.catalog.get(session_id)
        if known and self.store.has_stamp(session_id, known.stamp) and not self._is_behind(known.session):
            return known.session
        async with self._lock(session_id):
            return await self._load(session_id)

    async def off_loop(self, reader: Callable[[StoredHistory], T], history: StoredHistory) -> T:
        """In threads of their own, so that no number of long reads can keep a write waiting for one."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, reader, history)

    async def read(self, name: str, reader: Callable[[StoredHistory], T]) -> T:
        """Run a reader off the event loop. If it meets damage, the log is repaired and it runs again."""
        session = await self.get(name)
        try:
            return await self.off_loop(reader, StoredHistory(self.store, session))
        except Damaged:
            self.catalog.invalidate(session.id)
            return await self.off_loop(reader, StoredHistory(self.store, await self.get(session.id)))

    @asynccontextmanager
    async def changing(self, session_id: str, is_small: bool = False) -> AsyncGenerator[Change]:
        """What the block adds to the change is on disk when it ends. If it raises, nothing is."""
        async with self._lock(session_id):
            change = Change(await self._load(session_id), times.now())
            if self._is_behind(change.session):
                # The disk has just refused those transitions. The block must still see them made.
                self._catch_up(change)
            yield change
            self._catch_up(change)
            await self._commit(change, is_small)

    @asynccontextmanager
    async def removing(self, session_id: str) -> AsyncGenerator[Session]:
        """The block may take the log away. One that cannot be used is given as a blank session."""
        async with self._lock(session_id):
            try:
                session = await self._load(session_id)
            except Unavailable:
                if session_id not in self.problems:
                    raise
                session = Session(session_id)
            yield session
            if self.store.stamp(session_id) is None:
                self.problems.pop(session_id, None)
                with suppress(CacheLost):
                    self._forget(session)

    async def create(self, change: Change, lines: Iterable[Object]) -> None:
        """Store a new log. `lines` is gone through off the event loop, and may build `change` as it goes."""
        noted = Noted()
        async with self._lock(change.session.id):
            await asyncio.to_thread(self.store.create, change.session.id, noted.among(lines))
            await self._stored(change.session, change.lines, noted, self.catalog.cache.generation)

    def _is_behind(self, session: Session) -> bool:
        abandoned_compaction = session.status == "compacting" and session.id not in self.compacting
        return abandoned_compaction or lifecycle.is_due(session, self.defaults(), times.now())

    def _catch_up(self, change: Change) -> None:
        if change.session.status == "compacting" and change.session.id not in self.compacting:
            lifecycle.end_compaction(change, "interrupted")
        lifecycle.catch_up(change, self.defaults())
        if change.session.is_archived:
            memory.note_if_due(change, self.settings(change.session).memory_scope)

    async def _load(self, session_id: str) -> Session:
        """The caller holds the session's lock."""
        known = self.catalog.get(session_id)
        stamp = known.stamp if known and self.store.has_stamp(session_id, known.stamp) else self.store.stamp(session_id)
        if stamp is None:
            self.problems.pop(session_id, None)
            if known:
                await self.on_gone(known.session)
                self._forget(known.session)
            raise NotFound(f"the log of {session_id} is gone")
        session = known.session if known and known.stamp == stamp else await self._replay(session_id, known)
        if not self._is_behind(session):
            return session
        change = Change(session, times.now())
        self._catch_up(change)
        try:
            await self._commit(change)
        except OSError as error:
            # A full disk must still be readable. The timers try again.
            log.error("cannot record that %s is %s: %s", session_id, change.session.status, error)
            return session
        return change.session

    async def _replay(self, session_id: str, known: Known | None) -> Session:
        def fold() -> tuple[Session, Noted]:
            session, noted = Session(session_id), Noted()
            for line in noted.among(self.store.replay(session_id)):
                session.apply(line)
            return session, noted

        self.problems.pop(session_id, None)
        try:
            try:
                session, noted = await asyncio.to_thread(fold)
            except Damaged as damage:
                done = await asyncio.to_thread(self.store.repair, session_id)
                self._report(session_id, f"the log of {session_id} was damaged ({damage}); {done}")
                session, noted = await asyncio.to_thread(fold)
        except (Unavailable, OSError) as error:
            self._report(session_id, f"the log of {session_id} cannot be used: {error}")
            if known and not isinstance(error, OSError):
                # As a rebuild would leave it, so that its key is free.
                self._forget(known.session)
            raise Unavailable(self.problems[session_id]) from error
        generation = self.catalog.cache.generation
        self.catalog.forget_lines(session_id)
        await self._stored(session, [], noted, generation)
        if session.key and len(self.catalog.holders(session.key)) > 1:
            self._scanned_generation = -1
        change = Change(session, times.now())
        if session.status == "new":
            # Damage took the line that started it.
            lifecycle.start(change, session.active_at)
        if known and (lost := known.session.last_seq - session.last_seq) > 0:
            # Readers have seen those seqs, and would pass over new messages that had them.
            self.problems.setdefault(session_id, f"the log of {session_id} has lost its last {lost} lines")
            for _ in range(lost):
                change.record(events.Gap())
        await self._commit(change)
        return change.session

    def _forget(self, session: Session) -> None:
        self.catalog.forget(session.id)
        self._tell(session, [])

    def _report(self, session_id: str, problem: str) -> None:
        self.problems[session_id] = problem
        log.warning("%s", problem)

    async def _commit(self, change: Change, is_small: bool = False) -> None:
        session, lines = change.session, change.lines
        if not lines:
            return

        def write() -> None:
            if change.before.is_archived and not session.is_archived:
                self.store.restore(session.id)
            self.store.append(session.id, lines)

        generation, noted = self.catalog.cache.generation, Noted()
        if is_small and not (change.before.is_archived or session.is_archived):
            stamp = await self._committer.append(session.id, lines)
        else:
            stamp = await asyncio.to_thread(write)
        await self._stored(session, list(noted.among(lines)), noted, generation, stamp)

    async def _stored(
        self, session: Session, lines: list[Object], noted: Noted, generation: int, stamp: str | None = None
    ) -> None:
        """The lines are on disk, so nothing that fails here may fail the request."""
        if session.is_archived or not lines:
            try:
                await asyncio.to_thread(self.store.archive if session.is_archived else self.store.restore, session.id)
            except OSError as error:
                log.error("cannot move the log of %s, which stays whole where it is: %s", session.id, error)
        try:
            for n, (names, entries) in enumerate(noted.parts()):
                if n:
                    await asyncio.sleep(0)
                self.catalog.add_message_ids(session.id, names)
                self.catalog.add_events(session.id, entries)
            # If the catalog was lost meanwhile, the earlier ids went with it. No stamp has the log replayed.
            intact = generation == self.catalog.cache.generation
            self.catalog.put(session, (stamp or self.store.stamp(session.id) or "") if intact else "")
            if not intact:
                self._scanned_generation = -1
        except (CacheLost, OSError) as error:
            log.warning("%s", error)
        self._tell(session, lines)

    def _tell(self, session: Session, lines: list[Object]) -> None:
        for listener in self.listeners:
            listener(session, lines)


@contextmanager
def _passing_over_bad_logs() -> Generator[None]:
    """`_replay` has reported the fault, and one bad log must not keep the others from being served."""
    try:
        yield
    except CacheLost:
        raise
    except (NotFound, Unavailable, OSError):
        pass
