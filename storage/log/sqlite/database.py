"""The SQLite file that holds logs: one writer at a time, readers in any thread, and faults as `OSError`."""

import errno
import os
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
_PATIENCE_SECONDS = 30


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._readers: list[sqlite3.Connection] = []
        self._has_tables = False

    @contextmanager
    def _translating(self) -> Generator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            raise OSError(errno.ENOSPC if is_full else errno.EIO, f"{self.path.name}: {error}") from error

    def _connect(self, to_read: bool = False) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            # With this SQLite reads what it can of a file that was cut short, and does not refuse all of it.
            connection.execute(f"PRAGMA writable_schema = {int(to_read)}")
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise Unavailable(f"{self.path} has format {found} and this sessiond reads {FORMAT}; upgrade sessiond")
        except BaseException:
            connection.close()
            raise
        self._has_tables = found > 0
        return connection

    def prepare(self) -> None:
        if not self.path.exists():
            # SQLite gives its side files the mode of the main one.
            os.close(durable.private(str(self.path), os.O_CREAT | os.O_RDWR))
        with self._translating():
            self._writer = writer = self._writer or self._connect()
            writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
            if not self._has_tables:
                writer.executescript(_SCHEMA)
                self._has_tables = True
        # A daemon that was killed may have left a commit unsynced, and a resend of it is acknowledged.
        with suppress(FileNotFoundError), open(f"{self.path}-wal", "rb") as file:
            durable.sync(file.fileno())
        durable.sync_folder(self.path.parent)

    def read(self, query: str, *values: Any) -> list[Any]:
        """A list's `pop` and `append` are atomic, so the readers need no lock."""
        if not (self._has_tables or self.path.exists()):
            return []
        with self._translating():
            try:
                reader = self._readers.pop()
            except IndexError:
                reader = self._connect(to_read=True)
            try:
                return reader.execute(query, values).fetchall() if self._has_tables else []
            finally:
                self._readers.append(reader)

    @contextmanager
    def transaction(self) -> Generator[sqlite3.Connection]:
        with self._writing, self._translating():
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
                    # The next commit overwrites it.
                    writer.execute(f"PRAGMA user_version = {FORMAT}")
                raise

    def is_busy(self) -> bool:
        return self._writing.locked()

    def scrub(self) -> None:
        """Deleted rows stay in free pages, between the cells of pages in use, and in the write-ahead log."""
        with self._writing, self._translating():
            assert self._writer
            self._writer.execute("VACUUM")
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise OSError(errno.EBUSY, f"another program is reading {self.path}")

    def close(self) -> None:
        for connection in filter(None, (*self._readers, self._writer)):
            connection.close()
        self._readers, self._writer = [], None
