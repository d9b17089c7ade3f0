"""Locks across hosts. Each is a row that its holder keeps renewing, so one that a dead or frozen daemon had runs out.

A daemon that was frozen may wake up inside a lock that it has lost. So each write names the leases that its task
holds, and the database refuses it if one of them has been taken away.
"""

import asyncio
import hashlib
import random
import secrets
from collections.abc import Callable
from contextlib import suppress

from ....protocol.errors import DaemonStopping
from ..store import StoreUnreachable
from .database import Database

LEASE_SECONDS = 15
_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.1

_EXPIRY = f"now() + interval '{LEASE_SECONDS} seconds'"
# A row of this host's own is left from a try or a release whose reply was lost.
_TAKE = f"""
    INSERT INTO sessiond.leases VALUES ($1, $2, $3, {_EXPIRY})
    ON CONFLICT (name) DO UPDATE SET token = $2, host = $3, expires_at = {_EXPIRY}
    WHERE leases.expires_at < now() OR leases.host = $3
    RETURNING 1
"""
# A lease that has run out is taken away, so that its holder cannot renew it after others have acted on its absence.
_END_IF_EXPIRED = "DELETE FROM sessiond.leases WHERE name = $1 AND expires_at < now()"
# A row that a write has locked is passed over. Waiting for it could deadlock with that write.
_RENEW = f"""
    UPDATE sessiond.leases SET expires_at = {_EXPIRY}
    WHERE name IN (SELECT name FROM sessiond.leases WHERE token = ANY($1) FOR UPDATE SKIP LOCKED)
"""
_CONFIRM = f"UPDATE sessiond.leases SET expires_at = {_EXPIRY} WHERE token = ANY($1) RETURNING 1"


class LeaseLost(StoreUnreachable):
    """The refusal of a write whose daemon was out of touch for so long that another host may have taken over."""

    def __init__(self) -> None:
        super().__init__("this daemon was out of touch with the database, and lost a lock; try again")


def lease_name(*parts: str) -> str:
    """A digest, since a lock can be named after a key."""
    return hashlib.blake2b("\x1f".join(parts).encode(), digest_size=16).hexdigest()


def turn_name(session_id: str) -> str:
    """The name of the lease whose host alone may append to a session. A writer takes it after losing some races."""
    return lease_name("turn", session_id)


class Leases:
    """One daemon's leases. It is for the event loop, on which only one task at a time asks for each name."""

    def __init__(self, database: Database, host_id: str) -> None:
        self._database = database
        self._host_id = host_id
        # By name: each lease's token, and the task that holds it.
        self._held: dict[str, tuple[str, object]] = {}
        # When it says so, all waiting ends.
        self.is_stopping: Callable[[], bool] = lambda: False

    async def acquire(self, *parts: str) -> None:
        """Wait until no other host has the lease whose name has these parts, and take it."""
        name = lease_name(*parts)
        token = secrets.token_hex(12)
        pause = _FIRST_PAUSE_SECONDS
        while not await self._database.rows(_TAKE, name, token, self._host_id):
            if self.is_stopping():
                raise DaemonStopping("sessiond was stopped while it waited for another host; try again")
            await asyncio.sleep(random.uniform(0, 2 * pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self._held[name] = (token, asyncio.current_task())

    async def release(self, *parts: str) -> None:
        """One that cannot be released is no longer renewed, and runs out."""
        name = lease_name(*parts)
        token, _ = self._held.pop(name)
        with suppress(StoreUnreachable):
            await self._database.rows("DELETE FROM sessiond.leases WHERE name = $1 AND token = $2", name, token)

    async def is_held_elsewhere(self, *parts: str) -> bool:
        name = lease_name(*parts)
        await self._database.rows(_END_IF_EXPIRED, name)
        query = "SELECT 1 FROM sessiond.leases WHERE name = $1 AND host != $2"
        return bool(await self._database.rows(query, name, self._host_id))

    def of_this_task(self) -> dict[str, str]:
        """The tokens, by name, of the leases that a write by the running task relies on."""
        task = asyncio.current_task()
        return {name: token for name, (token, holder) in self._held.items() if holder is task}

    async def confirm(self) -> None:
        """Raise `LeaseLost` unless the running task still has all its leases. They then last a whole term from now."""
        tokens = list(self.of_this_task().values())
        if len(await self._database.rows(_CONFIRM, tokens)) < len(tokens):
            raise LeaseLost

    async def renew(self) -> None:
        if self._held:
            await self._database.rows(_RENEW, [token for token, _ in self._held.values()])
