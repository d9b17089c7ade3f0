"""What the daemons that share a database know of each other, which is only what its tables say."""

import shutil
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ....protocol import jsontext
from . import schema
from .changes import Changes
from .commits import Commits
from .database import Connection, Database
from .leases import LEASE_SECONDS, Leases

_IS_RUNNING = f"is_running AND seen_at > now() - interval '{LEASE_SECONDS} seconds'"
_REGISTER = "INSERT INTO sessiond.hosts (id, name) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET seen_at = now()"
_CHECK_IN = """
    INSERT INTO sessiond.hosts (id, name, is_running, has_served, settings) VALUES ($1, $2, true, true, $3)
    ON CONFLICT (id) DO UPDATE SET name = $2, is_running = true, has_served = true, seen_at = now(), settings = $3
"""
_TIDYING = (
    # A host that has not been seen for so long is no longer told of purges. If it comes back, it drops its caches.
    "DELETE FROM sessiond.hosts WHERE seen_at < now() - interval '30 days'",
    # What a crash left of logs that were being written.
    "DELETE FROM sessiond.logs WHERE area IS NULL AND created_at < now() - interval '1 day'",
    "DELETE FROM sessiond.leases WHERE expires_at < now() - interval '1 hour'",
    """
    WITH folded AS (DELETE FROM sessiond.count_changes RETURNING *)
    INSERT INTO sessiond.count_changes SELECT status, sum(sessions) FROM folded GROUP BY status
    """,
)
# An advisory lock, so that one host tidies at a time.
_TIDYING_LOCK = int.from_bytes(b"sessionT")


class Host(NamedTuple):
    """Another host whose daemon is running."""

    name: str
    # A digest of its settings for sessions.
    settings: str | None


def other_hosts(database: Database, host_id: str) -> list[Host]:
    """It blocks."""
    query = f"SELECT name, settings FROM sessiond.hosts WHERE id != $1 AND {_IS_RUNNING} ORDER BY name"
    return list(map(Host._make, database.read(query, host_id)))


def register(database: Database, host_id: str, home: Path) -> None:
    """Have a host told of purges from now on. It blocks."""
    if not database.read("SELECT 1 FROM sessiond.hosts WHERE id = $1", host_id):
        # It has not been told what was purged until now.
        with suppress(FileNotFoundError):
            shutil.rmtree(home / "cache")
    database.read(_REGISTER, host_id, socket.gethostname())


class Cluster:
    """One daemon's part in a shared database. Making one registers its host, so it comes before any cache is opened."""

    def __init__(self, database: Database, commits: Commits, host_id: str, home: Path) -> None:
        self._database = database
        self._host_id = host_id
        self.leases = Leases(database, host_id)
        self.changes = Changes(database, commits)
        register(database, host_id, home)
        database.read(_CHECK_IN, host_id, socket.gethostname(), None)
        # The daemon before this one has let go of the store's folder, and so is gone.
        database.read("DELETE FROM sessiond.leases WHERE host = $1", host_id)

    async def check_in(self, settings: str) -> list[Host]:
        """Say that this daemon is running, and give the others. If the schema has moved on, all use of it ends."""

        def check_in() -> list[Host]:
            with self._database.connection_despite_refusal() as connection:
                self._database.refusal = schema.refusal(connection, self._database)
            self._database.read(_CHECK_IN, self._host_id, socket.gethostname(), settings)
            return other_hosts(self._database, self._host_id)

        return await self._database.call(check_in)

    async def exchange_followed(self, places: list[str]) -> list[str]:
        """Note what this host follows, and give what the others do, running or not."""
        statement = "UPDATE sessiond.hosts SET followed = $2 WHERE id = $1 AND followed != $2"
        await self._database.rows(statement, self._host_id, jsontext.dumps(places))
        rows = await self._database.rows("SELECT followed FROM sessiond.hosts WHERE id != $1", self._host_id)
        return [place for (followed,) in rows for place in jsontext.loads(followed)]

    async def check_out(self) -> None:
        await self._database.rows("UPDATE sessiond.hosts SET is_running = false WHERE id = $1", self._host_id)

    async def now(self) -> int:
        """The database's time, in microseconds."""
        ((instant,),) = await self._database.rows("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
        return instant

    async def has_intents(self) -> bool:
        """Whether any work of several steps is under way, or was cut short."""
        return bool(await self._database.rows("SELECT 1 FROM sessiond.intents LIMIT 1"))

    async def tidy(self) -> None:
        def tidy(connection: Connection) -> None:
            if connection.run("SELECT pg_try_advisory_xact_lock($1)", _TIDYING_LOCK) == [(True,)]:
                for statement in _TIDYING:
                    connection.run(statement)

        await self._database.call(lambda: self._database.transact(tidy))

    # Erasing what the hosts have on their own disks

    async def order_erasure(self, data: bytes) -> None:
        """Leave a note for every other host, also for one that is off."""
        statement = "INSERT INTO sessiond.erasures (host, data) SELECT id, $2 FROM sessiond.hosts WHERE id != $1"

        def order(connection: Connection) -> None:
            connection.run(statement, self._host_id, data)

        await self._database.call(lambda: self._database.transact(order))

    async def next_erasure(self) -> tuple[int, bytes] | None:
        """The oldest note for this host, with its number."""
        query = "SELECT number, data FROM sessiond.erasures WHERE host = $1 ORDER BY number LIMIT 1"
        return next(iter(await self._database.rows(query, self._host_id)), None)

    async def end_erasure(self, number: int) -> None:
        await self._database.rows("DELETE FROM sessiond.erasures WHERE number = $1", number)
