"""The connections to the database, and what its errors become.

Nothing is kept in a connection between two transactions, and no statement is prepared. So a pooler such as PgBouncer
may stand in between.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, LiteralString, TypeVar, cast

import psycopg
from psycopg.types.array import ListBinaryDumper

from ....protocol.errors import Conflict
from ..store import StoreUnreachable
from . import names
from .address import Address

T = TypeVar("T")

_MOST_IDLE = 6
_THREADS = 4
# After a connection has failed, callers fail at once for so long, and do not each wait for the same timeout.
_PAUSE_SECONDS = 0.25
# The event loop waits no longer for a server that takes requests and answers none.
_CALL_SECONDS = 30
# If a daemon freezes inside a transaction, the server ends that, and so frees its locks.
# And what it commits is on the disk, whatever the server's default is: the daemon goes on from there after a crash.
_BEGIN = """
    BEGIN;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
"""


class ConnectionLost(StoreUnreachable):
    """The error of a connection that broke while it was in use. What it was doing may have been committed."""


class ByteStrings(list[bytes]):
    """A statement's `bytea[]`. It is sent as it is, where psycopg would write a plain list out in hexadecimal."""


class Connection:
    """One connection, for one thread at a time. Statements number their values: `$1`, `$2` and so on."""

    def __init__(self, address: Address) -> None:
        self._connection = psycopg.connect(address.conninfo(), autocommit=True, prepare_threshold=None)
        self._connection.adapters.register_dumper(ByteStrings, ListBinaryDumper)
        self._cursor = psycopg.RawCursor(self._connection)

    def run(self, statement: str, *values: object) -> list[Any]:
        """Execute a statement, and give its rows. Every `str` among the values counts as a name."""
        stored_values = [names.stored_value(value) for value in values]
        self._cursor.execute(cast("LiteralString", statement), stored_values, binary=True)
        result = self._cursor.pgresult
        if not (result and result.nfields):
            return []
        return [tuple(names.restored(each) if type(each) is str else each for each in row) for row in self._cursor]

    def run_script(self, statements: str) -> None:
        self._cursor.execute(cast("LiteralString", statements))

    @property
    def is_broken(self) -> bool:
        return self._connection.closed

    @property
    def is_idle(self) -> bool:
        return self._connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def close(self) -> None:
        self._connection.close()


class Database:
    """The database, for any thread. A connection is made when no idle one is left.

    psycopg's own pool would connect in the background. A caller then waits out a timeout, and never learns the cause.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        self._idle: deque[Connection] = deque()
        self._threads = ThreadPoolExecutor(_THREADS, "postgres")
        self._failure = ""
        self._paused_until = 0.0
        # Set while this daemon may not use the database, and says why.
        self.refusal: str | None = None

    def read(self, statement: str, *values: object) -> list[Any]:
        """Run a statement that is safe to run twice. An idle connection may have been broken by a restart."""
        with suppress(ConnectionLost), self.connection() as connection:
            return connection.run(statement, *values)
        with self.connection() as connection:
            return connection.run(statement, *values)

    def transact(self, work: Callable[[Connection], T]) -> T:
        """Run a transaction that is safe to run twice."""
        with suppress(ConnectionLost), self.transaction() as connection:
            return work(connection)
        with self.transaction() as connection:
            return work(connection)

    async def rows(self, statement: str, *values: object) -> list[Any]:
        """As `read`, from the event loop."""
        return await self.call(lambda: self.read(statement, *values))

    async def call(self, work: Callable[[], T]) -> T:
        """Do a short piece of blocking work on the database, from the event loop."""
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except TimeoutError:
            raise StoreUnreachable(f"{self.address} has not answered in {_CALL_SECONDS} seconds") from None

    @contextmanager
    def transaction(self) -> Generator[Connection]:
        """The block must do nothing slow between its statements."""
        with self.connection() as connection:
            connection.run_script(_BEGIN)
            try:
                yield connection
            except Exception:
                with suppress(psycopg.Error):
                    connection.run_script("ROLLBACK")
                raise
            connection.run_script("COMMIT")

    @contextmanager
    def connection(self) -> Generator[Connection]:
        if self.refusal:
            raise StoreUnreachable(self.refusal)
        with self.connection_despite_refusal() as connection:
            yield connection

    @contextmanager
    def connection_despite_refusal(self) -> Generator[Connection]:
        connection = self._take()
        try:
            yield connection
        except psycopg.Error as error:
            raise self._translated(error, connection) from None
        finally:
            if connection.is_idle and len(self._idle) < _MOST_IDLE:
                self._idle.append(connection)
            else:
                connection.close()

    def _take(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        if time.monotonic() >= self._paused_until:
            try:
                return Connection(self.address)
            except psycopg.Error as error:
                self._failure = _summary(error)
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
        raise StoreUnreachable(f"{self.address} cannot be reached: {self._failure}")

    def _translated(self, error: psycopg.Error, connection: Connection) -> Exception:
        if connection.is_broken:
            # The others are most likely broken too.
            self._close_idle()
            return ConnectionLost(f"the connection to {self.address} was lost: {_summary(error)}")
        if isinstance(error, psycopg.errors.UniqueViolation):
            taken = "key" if error.diag.constraint_name == "one_holder" else "name"
            return Conflict(f"another host has just taken that {taken}; try again")
        return StoreUnreachable(f"{self.address} failed: {_summary(error)}")

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._close_idle()


def _summary(error: psycopg.Error) -> str:
    """The first line alone. The details can quote a row."""
    return str(error).strip().partition("\n")[0]
