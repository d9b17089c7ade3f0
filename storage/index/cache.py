"""A SQLite file under `cache/`. It holds nothing that the logs do not, so at any fault it starts anew."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from ...protocol.errors import Unavailable
from ...protocol.locations import make_private_folder
from ..log.durable import private

_ROWS_AT_ONCE = 200


class CacheLost(Unavailable):
    """The cache failed and is now empty. What was in it must be derived again."""


class Cache:
    """Writes gather in one transaction, which reads see at once, until `commit`. For one thread at a time."""

    def __init__(self, path: Path, schema: str, version: int) -> None:
        self._path, self._schema, self._version = path, schema, version
        # Goes up each time the contents are lost.
        self.generation = 0
        try:
            self._database = self._connect(path)
        except (sqlite3.Error, OSError):
            self._database = self._fresh(on_disk=True)

    def _connect(self, path: Path | None) -> sqlite3.Connection:
        if path:
            make_private_folder(path.parent)
            # SQLite gives its side files the mode of the main one.
            os.close(private(str(path), os.O_CREAT | os.O_RDWR))
        database = sqlite3.connect(path or ":memory:", check_same_thread=False, cached_statements=64)
        try:
            # The store's lock keeps others out, and an exclusive log needs no shared memory.
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
            found = database.execute("PRAGMA user_version").fetchone()[0]
            if not found:
                database.executescript(f"BEGIN; {self._schema}; PRAGMA user_version={self._version}; COMMIT")
            elif found != self._version:
                raise sqlite3.DatabaseError("made by another version")
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _fresh(self, on_disk: bool) -> sqlite3.Connection:
        with suppress(sqlite3.Error, OSError):
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            if on_disk:
                return self._connect(self._path)
        return self._connect(None)

    def lose(self, cause: Exception) -> CacheLost:
        """Start anew: in memory if the disk is at fault, so that a full one can still be read from."""
        with suppress(sqlite3.Error):
            self._database.close()
        code = (getattr(cause, "sqlite_errorcode", None) or 0) & 0xFF
        self._database = self._fresh(on_disk=code not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR))
        self.generation += 1
        return CacheLost(f"{self._path.name} failed ({cause}) and is being rebuilt from the logs; try again")

    def start_anew(self) -> None:
        """With new files, which hold nothing of the old."""
        self._database.close()
        self._database = self._fresh(on_disk=True)
        self.generation += 1

    def scrub(self) -> None:
        """Deleted rows stay in free pages, between the cells of pages in use, and in the write-ahead log."""
        self.commit()
        self.run("VACUUM")
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self.lose(error) from error

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._database.executemany(statement, rows)
        except sqlite3.DatabaseError as error:
            raise self.lose(error) from error

    def insert(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """`statement` lacks its VALUES. Each statement lets another thread in, so it takes many rows at a time."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            values = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self.run(f"{statement} VALUES {values}", *chain.from_iterable(some))

    def commit(self) -> None:
        if self._database.in_transaction:
            self.run("COMMIT")

    def close(self) -> None:
        with suppress(CacheLost, sqlite3.ProgrammingError):
            self.commit()
        self._database.close()
