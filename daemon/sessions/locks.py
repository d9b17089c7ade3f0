"""The locks that put one daemon's changes in order."""

import asyncio
from collections import deque
from weakref import WeakValueDictionary

_KEPT_LOCKS = 64


class Locks:
    """A lock for each session, key and bound name, which exists while it is held or waited for.

    They are taken in this order: binding, key, fresh start, session.
    """

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()
        # The latest are kept a little longer, so that a run of appends does not make one each.
        self._latest: deque[asyncio.Lock] = deque(maxlen=_KEPT_LOCKS)

    def session(self, session_id: str) -> asyncio.Lock:
        """Held while a session is loaded or changed. Without it, a slow rule would lose to quick appends for ever."""
        return self._lock("session", session_id)

    def key(self, key: str) -> asyncio.Lock:
        """Held from finding that a key is free until it is taken."""
        return self._lock("key", key)

    def fresh_start(self, key: str) -> asyncio.Lock:
        """Held while a key passes from one session to the next, so that a reader can wait for that."""
        return self._lock("fresh start", key)

    def binding(self, space: str, name: str) -> asyncio.Lock:
        """Held from reading a binding until it is written."""
        return self._lock("binding", space, name)

    def _lock(self, *name: str) -> asyncio.Lock:
        lock = self._locks.get(name)
        if lock is None:
            lock = self._locks[name] = asyncio.Lock()
            self._latest.append(lock)
        return lock
