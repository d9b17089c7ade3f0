"""The locks that put changes in order: those of one daemon, and where hosts share a store, those of all."""

import asyncio
from collections import deque
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from ...storage.log.postgres.leases import Leases

Lock = AbstractAsyncContextManager[None]

_KEPT_LOCKS = 64


class _SharedLock:
    """A lock across hosts. One daemon's tasks queue for it locally, and the first of them asks for the lease."""

    def __init__(self, local: asyncio.Lock, leases: "Leases", name: tuple[str, ...]) -> None:
        self._local = local
        self._leases = leases
        self._name = name

    async def __aenter__(self) -> None:
        await self._local.acquire()
        try:
            await self._leases.acquire(*self._name)
        except BaseException:
            self._local.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._leases.release(*self._name)
        finally:
            self._local.release()


class Locks:
    """A lock for each session, key and bound name, which exists while it is held or waited for.

    They are taken in this order: binding, key, fresh start, turn, session. With `leases`, all but a session's hold
    across hosts. Writers of one session on several hosts race instead, and the one that loses runs its rule again.
    """

    def __init__(self, leases: "Leases | None" = None) -> None:
        self._leases = leases
        self._locks: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()
        # The latest are kept a little longer, so that a run of appends does not make one each.
        self._latest: deque[asyncio.Lock] = deque(maxlen=_KEPT_LOCKS)

    def session(self, session_id: str) -> asyncio.Lock:
        """Held while a session is loaded or changed. Without it, a slow rule would lose to quick appends for ever."""
        return self._lock("session", session_id)

    def turn(self, session_id: str) -> Lock:
        """While it is held, no other host can add to the session."""
        return self.shared("turn", session_id)

    def key(self, key: str) -> Lock:
        """Held from finding that a key is free until it is taken."""
        return self.shared("key", key)

    def fresh_start(self, key: str) -> Lock:
        """Held while a key passes from one session to the next, so that a reader can wait for that."""
        return self.shared("fresh start", key)

    def binding(self, space: str, name: str) -> Lock:
        """Held from reading a binding until it is written."""
        return self.shared("binding", space, name)

    def compaction(self, session_id: str) -> Lock:
        """Held while a session is compacted."""
        return self.shared("compaction", session_id)

    async def is_compacted_elsewhere(self, session_id: str) -> bool:
        return self._leases is not None and await self._leases.is_held_elsewhere("compaction", session_id)

    def shared(self, *name: str) -> Lock:
        """Any other lock that must hold across hosts."""
        local = self._lock(*name)
        return local if self._leases is None else _SharedLock(local, self._leases, name)

    def _lock(self, *name: str) -> asyncio.Lock:
        lock = self._locks.get(name)
        if lock is None:
            lock = self._locks[name] = asyncio.Lock()
            self._latest.append(lock)
        return lock
