"""The SQLite file that holds logs: its schema, connections and transactions."""

import errno
import sqlite3
import threading
import time
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ....protocol.errors import Unavailable
from ...sqlite_slack import Slack
from .. import durable

FORMAT = 1
# The `application_id` of a file from which nothing was ever deleted without `secure_delete`.
_SECURELY_DELETED = 0x53455353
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
PRAGMA application_id = {_SECURELY_DELETED};
COMMIT;
"""
_BUSY_TIMEOUT_SECONDS = 30
# A checkpoint waits for readers, and writers wait for it. So it is tried for a moment at a time.
_CHECKPOINT_WAIT_MILLISECONDS = 20
_CHECKPOINT_PAUSE_SECONDS = 0.02


class Database:
    """A store's SQLite file, with one writer at a time and readers in any thread.

    SQLite's errors are raised as `OSError`, so that callers handle the faults of both kinds of store alike.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.wal_path = Path(f"{path}-wal")
        self._write_lock = threading.Lock()
        # Held by whoever is next for the write lock. Or else work of many steps would take it again and again.
        self._turn_lock = threading.Lock()
        # Held for a whole scrub, which keeps checkpoints from being made.
        self._scrub_lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._slack: Slack | None = None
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
            writer.execute("PRAGMA secure_delete = ON")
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
        with self._writing() as writer:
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

    @contextmanager
    def _writing(self) -> Generator[sqlite3.Connection]:
        with self._turn_lock:
            self._write_lock.acquire()
        try:
            assert self._writer
            with self._as_os_errors():
                yield self._writer
        finally:
            self._write_lock.release()

    def is_busy(self) -> bool:
        """Whether a transaction would have to wait."""
        return self._write_lock.locked() or self._turn_lock.locked()

    def scrub(self) -> None:
        """Erase what is left of deleted rows: in the slack of pages, and in the write-ahead log. Writes go on."""
        with self._scrub_lock, self._as_os_errors(), closing(self._connect(for_reading=True)) as guard:
            slack = self._slack = self._slack or Slack(self.path)
            with self._checkpointed(slack, guard):
                (mark,) = guard.execute("PRAGMA application_id").fetchone()
            if mark != _SECURELY_DELETED or not slack.can_wipe():
                self._vacuum(slack, guard)
                return
            slack.wipe_all()
            # The pages that were written meanwhile, and those in memory, may still have their old slack.
            with self._checkpointed(slack, guard) as written:
                slack.wipe(written)
                assert self._writer
                self._writer.execute("PRAGMA shrink_memory")

    def _vacuum(self, slack: Slack, guard: sqlite3.Connection) -> None:
        """Rewrite the whole file, while writers wait. One that an earlier release made needs that once."""
        guard.rollback()
        with self._writing() as writer:
            writer.executescript(f"PRAGMA auto_vacuum = NONE; VACUUM; PRAGMA application_id = {_SECURELY_DELETED}")
        with self._checkpointed(slack, guard):
            pass

    @contextmanager
    def _checkpointed(self, slack: Slack, guard: sqlite3.Connection) -> Generator[set[int]]:
        """Empty the write-ahead log, and hold the write lock for the block. Yields the pages that were in it.

        `guard` is left reading. That keeps every program from writing to the main file until it ends.
        """
        written: set[int] = set()
        deadline = time.monotonic() + _BUSY_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with self._writing() as writer:
                written |= slack.pages_in_wal()
                guard.rollback()
                _try_checkpoint(writer)
                guard.execute("BEGIN")
                guard.execute("PRAGMA user_version").fetchall()
                if slack.is_wal_empty():
                    yield written
                    return
            time.sleep(_CHECKPOINT_PAUSE_SECONDS)
        raise OSError(errno.EBUSY, f"another program is reading {self.path}")

    def abandon(self) -> None:
        """Move the latest commits into the file that is open, whatever its name now is, and take no more.

        Left in the write-ahead log, they would be missing from that file, and corrupt any that takes its place.
        """
        self._scrub_lock.acquire()
        self._write_lock.acquire()
        with self._as_os_errors():
            assert self._writer
            was_blocked, _, _ = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if was_blocked:
            raise OSError(errno.EBUSY, f"another program is reading {self.path}")

    def close(self) -> None:
        for reader in self._idle_readers:
            reader.close()
        if self._writer is not None:
            self._writer.close()
        if self._slack:
            self._slack.close()
        self._idle_readers = []
        self._writer = None
        self._slack = None


def _try_checkpoint(writer: sqlite3.Connection) -> None:
    writer.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MILLISECONDS}")
    try:
        writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    finally:
        writer.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_SECONDS * 1000}")
