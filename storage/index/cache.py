"""The SQLite files under `cache/`, which hold data that is derived from the logs."""

import sqlite3
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from ...protocol.errors import Unavailable
from ...protocol.locations import make_private_folder
from ..log import durable
from ..sqlite_slack import Slack

_ROWS_PER_INSERT = 512
# Each of search's shards has statements of its own.
_CACHED_STATEMENTS = 512
_LONG_TEXT = 1 << 18
# The text in a column of a row, given its length.
_SLICED_TEXT = f"""(
    WITH RECURSIVE starts(start) AS (VALUES (0) UNION ALL SELECT start + {_LONG_TEXT} FROM starts WHERE start < ?)
    SELECT group_concat(slice_of({{}}, start), '') FROM starts
)"""
_DISK_FAULTS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class CacheLost(Unavailable):
    """The error of a cache that failed and is now empty. What was in it must be derived again."""


class Cache:
    """A SQLite database that holds nothing that the logs do not, and so is replaced by an empty one at any fault.

    Writes gather in one transaction, which reads see at once, until `commit`. It is for one thread at a time.
    """

    def __init__(self, path: Path, schema: str, version: int) -> None:
        self._path = path
        self._schema = schema
        self._version = version
        # Goes up each time the contents are lost.
        self.generation = 0
        # None if the database is in memory.
        self._slack: Slack | None = None
        # The row that `_insert_in_slices` is at.
        self._sliced_row: Sequence[Any] = ()
        try:
            self._database = self._connect(path)
        except (sqlite3.Error, OSError):
            self._database = self._recreate(on_disk=True)

    def _connect(self, path: Path | None) -> sqlite3.Connection:
        """Open the database at `path`, or in memory if that is None, and create its tables if it is new."""
        if path:
            make_private_folder(path.parent)
            # SQLite gives its side files the mode of the main one.
            durable.create_if_missing(path)
        database = sqlite3.connect(path or ":memory:", check_same_thread=False, cached_statements=_CACHED_STATEMENTS)
        try:
            database.create_function("slice_of", 2, self._slice_of)
            # The store's lock keeps others out, and an exclusive log needs no shared memory.
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
            database.execute("PRAGMA secure_delete=ON")
            (stored_version,) = database.execute("PRAGMA user_version").fetchone()
            if stored_version == 0:
                database.executescript(f"BEGIN; {self._schema}; PRAGMA user_version={self._version}; COMMIT")
            elif stored_version != self._version:
                raise sqlite3.DatabaseError("made by another version")
            self._slack = Slack(path) if path else None
        except (sqlite3.Error, OSError):
            database.close()
            raise
        return database

    def _recreate(self, on_disk: bool) -> sqlite3.Connection:
        """Delete the files and open an empty database. It is in memory unless `on_disk`, or if the disk fails."""
        with suppress(sqlite3.Error, OSError):
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            if on_disk:
                return self._connect(self._path)
        return self._connect(None)

    def reset_after(self, cause: Exception) -> CacheLost:
        """Replace the database with an empty one after a fault, and return the error to raise.

        The new one is in memory if the disk is at fault, so that a store on a full disk can still be read.
        """
        with suppress(sqlite3.Error):
            self._disconnect()
        extended_code = getattr(cause, "sqlite_errorcode", None) or 0
        primary_code = extended_code & 0xFF
        self._database = self._recreate(on_disk=primary_code not in _DISK_FAULTS)
        self.generation += 1
        return CacheLost(f"{self._path.name} failed ({cause}) and is being rebuilt from the logs; try again")

    def reset(self) -> None:
        """Empty the cache by replacing its files, so that no byte of the old contents remains in them."""
        self._disconnect()
        self._database = self._recreate(on_disk=True)
        self.generation += 1

    def scrub(self) -> None:
        """Erase what is left of deleted rows: in the slack of pages, and in the write-ahead log."""
        with self.scrubbing() as wipe:
            wipe()

    @contextmanager
    def scrubbing(self) -> Generator[Callable[[], None]]:
        """As `scrub`. The block calls the slow part that it is given, in any thread, while the cache stays in use."""
        self._checkpoint()
        slack = self._slack
        if slack is None or not slack.can_wipe():
            self.run("VACUUM")
            self._checkpoint()
            yield lambda: None
            return
        ((checkpoint_pages,),) = self.run("PRAGMA wal_autocheckpoint")
        self.run("PRAGMA wal_autocheckpoint=0")
        try:
            yield slack.wipe_all
        finally:
            self.run(f"PRAGMA wal_autocheckpoint={checkpoint_pages}")
        if slack is self._slack:
            # The pages that were written meanwhile, and those in memory, may still have their old slack.
            self.commit()
            written = slack.pages_in_wal()
            self._checkpoint()
            slack.wipe(written)
            self.release_memory()

    def _checkpoint(self) -> None:
        self.commit()
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Execute a statement and return all its rows. Raises `CacheLost` at any fault."""
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self.reset_after(error) from error

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._database.executemany(statement, rows)
        except sqlite3.DatabaseError as error:
            raise self.reset_after(error) from error

    def put(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert whole rows, in place of any with the same keys."""
        self.insert(f"REPLACE INTO {table}", rows)

    def insert(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert the rows with `statement`, an INSERT that lacks its VALUES clause.

        Each execution lets another thread take the GIL, so this gives one many rows, which `run_many` does not.
        """
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            batch = rows[start : start + _ROWS_PER_INSERT]
            values = list(chain.from_iterable(batch))
            if max([len(value) for value in values if type(value) is str], default=0) > _LONG_TEXT:
                for row in batch:
                    self._insert_in_slices(statement, row)
            else:
                self._insert_at_once(statement, values, len(batch))

    def _insert_at_once(self, statement: str, values: list[Any], row_count: int) -> None:
        """The rows are padded to a power of two. A statement for each number would be compiled, and kept in memory."""
        width = len(values) // row_count
        row_placeholders = f"({', '.join('?' * width)})"
        if row_count == 1:
            self.run(f"{statement} VALUES {row_placeholders}", *values)
            return
        padded_count = 1 << (row_count - 1).bit_length()
        padding = [None] * (padded_count - row_count) * width
        all_placeholders = ", ".join([row_placeholders] * padded_count)
        self.run(f"{statement} SELECT * FROM (VALUES {all_placeholders}) LIMIT ?", *values, *padding, row_count)

    def _insert_in_slices(self, statement: str, row: Sequence[Any]) -> None:
        """Insert a row that may have long texts. Binding one would hold the GIL, so SQLite fetches it in slices."""
        terms = [_SLICED_TEXT.format(column) if _is_long(value) else "?" for column, value in enumerate(row)]
        values = [len(value) if _is_long(value) else value for value in row]
        self._sliced_row = row
        try:
            self.run(f"{statement} VALUES ({', '.join(terms)})", *values)
        finally:
            self._sliced_row = ()

    def _slice_of(self, column: int, start: int) -> str:
        return self._sliced_row[column][start : start + _LONG_TEXT]

    def commit(self) -> None:
        if self._database.in_transaction:
            self.run("COMMIT")

    def release_memory(self) -> None:
        """Drop the pages that SQLite keeps in memory. The system has them too."""
        self.run("PRAGMA shrink_memory")

    def close(self) -> None:
        with suppress(CacheLost, sqlite3.ProgrammingError):
            self.commit()
        self._disconnect()

    def _disconnect(self) -> None:
        # First, since closing the database makes a checkpoint.
        if self._slack:
            self._slack.close()
        self._database.close()


def _is_long(value: object) -> bool:
    return isinstance(value, str) and len(value) > _LONG_TEXT
