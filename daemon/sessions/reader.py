"""The path by which a session is found and read."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ...protocol.errors import NotFound
from ...protocol.escapes import id_argument
from ...protocol.results.sessions import Entry
from ...state.sessions.entries import entry_of
from ...state.sessions.ids import OUR_ID
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged, LogStore, session_log, trashed_log
from ..runtime.config import LiveConfig
from .loader import SessionLoader
from .locks import Locks

T = TypeVar("T")
_THREADS = 4


class SessionReader:
    """Read access to sessions. A `name` is a session's id or its key.

    A session that it gives is a snapshot, and its history ends at that snapshot's last seq, so reading needs no lock.
    """

    def __init__(self, store: LogStore, loader: SessionLoader, locks: Locks, config: LiveConfig) -> None:
        self._store = store
        self._catalog = store.catalog
        self._loader = loader
        self._locks = locks
        self._config = config
        # Threads of their own, so that no number of long reads can keep a write waiting for one.
        self._threads = ThreadPoolExecutor(_THREADS, "reader")

    async def find(self, name: str) -> str | None:
        """The id of the session with this name, or None if it is a key that is free."""
        session_id = await self._store.find(name)
        if session_id != name and OUR_ID.fullmatch(name):
            raise await self.not_found(name)
        return session_id

    async def id_of(self, name: str) -> str:
        if session_id := await self.find(name):
            return session_id
        # In the middle of a fresh start, the key has no session.
        async with self._locks.fresh_start(name):
            session_id = await self.find(name)
        if session_id is None:
            raise await self.not_found(name)
        return session_id

    async def exists(self, session_id: str) -> bool:
        """Whether there is a log with this id, usable or not. One in the trash does not count."""
        return await self._store.exists(session_log(session_id))

    async def not_found(self, name: str) -> NotFound:
        """The error for a name that no session has."""
        if await self._store.exists(trashed_log(name)):
            return NotFound(f"{name} is in the trash; `sessions undelete {id_argument(name)}` brings it back")
        return NotFound(f'no session has the id or key "{name[:100]}"')

    async def get(self, name: str) -> Session:
        """The session as its log now has it, with every transition made that is due."""
        session_id = await self.id_of(name)
        current = await self._store.current_snapshot(session_id)
        if current and not self._loader.is_overdue(current.session):
            return current.session
        async with self._locks.session(session_id):
            return await self._loader.load_to_read(session_id)

    def entry(self, session: Session) -> Entry:
        return entry_of(session, self._config.policy)

    def history(self, session: Session) -> StoredHistory:
        """A session's lines. Reading them blocks, so it is for `in_thread`."""
        return StoredHistory(self._store.reader(session_log(session.id)), session)

    async def in_thread(self, work: Callable[[StoredHistory], T], history: StoredHistory) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, history)

    async def read(self, name: str, work: Callable[[StoredHistory], T]) -> T:
        """Run a function on a session's history, in a thread. After damage, and its repair, it runs again."""
        session = await self.get(name)
        try:
            return await self.in_thread(work, self.history(session))
        except Damaged:
            repaired = await self.reload(session.id)
            return await self.in_thread(work, self.history(repaired))

    async def reload(self, session_id: str) -> Session:
        """Check a session's whole log, and repair it if need be."""
        await self._catalog.invalidate(session_id)
        return await self.get(session_id)
