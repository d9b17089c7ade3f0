"""The SQLite file that holds logs: its schema, connections and transactions."""

import errno
import sqlite3
import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ....protocol.errors import Unavailable
from .. import durable

FORMAT = 1
# A piece is some whole lines of a log, from line `first` to line `last`, as JSON Lines or as one zstd frame of them.
# A log with no area is still being written, or is being removed.
# The triggers give a log a new stamp whenever its pieces change, even if another program changes them.
_SCHEMA = f"""
BEGIN;
CREATE TABLE logs (number INTEGER PRIMARY KEY AUTOINCREMENT, area TEXT, name TEXT, stamp INTEGER, UNIQUE (area, name));
CREATE TABLE pieces (log INTEGER, first INTEGER, last INTEGER, packed INTEGER, data BLOB, UNIQUE (log, first));
CREATE TRIGGER added AFTER INSERT ON pieces BEGIN UPDATE logs SET stamp = random() WHERE number = new.log; END;
CREATE TRIGGER changed AFTER UPDATE ON pieces BEGIN UPDATE logs SET stamp = random() WHERE number = old.log; END;
CREATE TRIGGER removed AFTER DELETE ON pieces BEGIN UPDATE logs SET stamp = random() WHERE number = old.log; END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_BUSY_TIMEOUT_SECONDS = 30


class Database:
    """A store's SQLite file, with one writer at a time and readers in any thread.

    SQLite's errors are raised as `OSError`, so that callers handle the faults of both kinds of store alike.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.wal_path = Path(f"{path}-wal")
        self._write_lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        # A list's `pop` and `append` are atomic, so this needs no lock.
        self._idle_readers: list[sqlite3.Connection] = []
        self._has_tables = False

    @contextmanager
    def _as_os_errors(self) -> Generator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            code = errno.ENOSPC if is_full else errno.EIO
            raise OSError(code, f"{self.path.name}: {error}") from error

    def _connect(self, for_reading: bool = False) -> sqlite3.Connection:
        """Open a connection, and note whether the tables exist. A newer format is refused."""
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            # With this SQLite reads what it can of a file that was cut short, and does not refuse all of it.
            connection.execute(f"PRAGMA writable_schema = {int(for_reading)}")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise Unavailable(
                    f"{self.path} has format {version} and this sessiond reads {FORMAT}; upgrade sessiond"
                )
        except BaseException:
            connection.close()
            raise
        self._has_tables = version > 0
        return connection

    def prepare(self) -> None:
        """Open the file for writing, create its tables if it is new, and make all that it holds durable."""
        if not self.path.exists():
            # SQLite gives its side files the mode of the main one.
            durable.create_if_missing(self.path)
        with self._as_os_errors():
            if self._writer is None:
                self._writer = self._connect()
            writer = self._writer
            writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
            if not self._has_tables:
                writer.executescript(_SCHEMA)
                self._has_tables = True
        # A daemon that was killed may have left a commit unsynced, and a resend of it is acknowledged.
        with suppress(FileNotFoundError), self.wal_path.open("rb") as file:
            durable.sync(file.fileno())
        durable.sync_folder(self.path.parent)

    def read(self, query: str, *values: Any) -> list[Any]:
        """Run a query and return all its rows. A store that has not been created yet has none."""
        if not (self._has_tables or self.path.exists()):
            return []
        with self._as_os_errors():
            try:
                reader = self._idle_readers.pop()
            except IndexError:
                reader = self._connect(for_reading=True)
            try:
                if not self._has_tables:
                    return []
                return reader.execute(query, values).fetchall()
            finally:
                self._idle_readers.append(reader)

    @contextmanager
    def transaction(self) -> Generator[sqlite3.Connection]:
        """Yield the writer inside a transaction, which is durable once the block ends, or undone if it raises."""
        with self._write_lock, self._as_os_errors():
            writer = self._writer
            assert writer
            writer.execute("BEGIN IMMEDIATE")
            try:
                yield writer
                writer.execute("COMMIT")
            except BaseException:
                with suppress(sqlite3.Error):
                    writer.rollback()
                    # A commit whose sync failed is whole in the write-ahead log, and a restart would find it there.
                    # The next commit overwrites it, so make one that changes nothing.
                    writer.execute(f"PRAGMA user_version = {FORMAT}")
                raise

    def is_busy(self) -> bool:
        """Whether a transaction would have to wait."""
        return self._write_lock.locked()

    def scrub(self) -> None:
        """Erase what is left of deleted rows: in free pages, between the cells of pages, and in the write-ahead log."""
        with self._write_lock, self._as_os_errors():
            assert self._writer
            self._writer.execute("VACUUM")
            self._empty_wal()

    def abandon(self) -> None:
        """Move the latest commits into the file that is open, whatever its name now is, and take no more.

        Left in the write-ahead log, they would be missing from that file, and corrupt any that takes its place.
        """
        self._write_lock.acquire()
        with self._as_os_errors():
            self._empty_wal()

    def _empty_wal(self) -> None:
        assert self._writer
        was_blocked, _, _ = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if was_blocked:
            raise OSError(errno.EBUSY, f"another program is reading {self.path}")

    def close(self) -> None:
        for reader in self._idle_readers:
            reader.close()
        if self._writer is not None:
            self._writer.close()
        self._idle_readers = []
        self._writer = None
