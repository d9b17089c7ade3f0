"""Reading an agent's live SQLite database, without writing to it or making a file beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Generator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...protocol.jsontext import Object
from ...protocol.locations import make_private_folder
from ..imports.report import Unreadable

_COPIES_FOLDER = "database-copies"


class Database:
    """An open database of an agent's. Every error of SQLite's becomes `Unreadable`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def query(self, sql: str, *values: Any) -> list[Object]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise Unreadable(f"the database cannot be read: {error}") from None

    def table_names(self) -> set[str]:
        return {row["name"] for row in self.query("SELECT name FROM sqlite_master")}

    def column_names(self, table: str) -> set[str]:
        return {row["name"] for row in self.query("SELECT name FROM pragma_table_info(?)", table)}

    def keep_to(self, tables: Collection[str]) -> None:
        """Have SQLite refuse any later query that reads one of the other tables."""
        others = self.table_names().difference(tables)

        def authorize(action: int, table: str | None, *_: str | None) -> int:
            return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_READ and table in others else sqlite3.SQLITE_OK

        self._connection.set_authorizer(authorize)


@contextmanager
def open_database(path: Path, scratch: Path | None) -> Generator[Database]:
    """Open it so as to leave no trace. A plain read-only connection makes -wal and -shm files, and writes to one.

    A stranded log can only be read in a copy, which is made in `scratch`. With no such folder, it is not read.
    """
    path = path.resolve()
    with ExitStack() as stack:
        if scratch and has_stranded_log(path):
            copies = scratch / _COPIES_FOLDER
            make_private_folder(copies)
            path = _copy_with_log(path, Path(stack.enter_context(tempfile.TemporaryDirectory(dir=copies))))
            options = "mode=rw"
        elif os.path.exists(f"{path}-wal") and os.path.exists(f"{path}-shm"):
            options = "mode=ro&readonly_shm=1"
        else:
            options = "immutable=1"
        yield Database(stack.enter_context(closing(_connect(path, options))))


def remove_leftovers(scratch: Path) -> None:
    """Remove the copy that a daemon was reading when it was killed. It can have an agent's credentials."""
    shutil.rmtree(scratch / _COPIES_FOLDER, ignore_errors=True)


def has_stranded_log(path: Path) -> bool:
    """Whether the database has a write-ahead log without the -shm file that belongs to it, as a backup can."""
    path = path.resolve()
    return os.path.exists(f"{path}-wal") and not os.path.exists(f"{path}-shm")


def _copy_with_log(path: Path, folder: Path) -> Path:
    copy = folder / "copy"
    for suffix in ("", "-wal"):
        shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    return copy


def _connect(path: Path, options: str) -> sqlite3.Connection:
    try:
        connection = sqlite3.connect(f"file:{quote(os.fsencode(path))}?{options}", uri=True, check_same_thread=False)
    except sqlite3.Error as error:
        raise Unreadable(f"the database cannot be opened: {error}") from None
    connection.row_factory = _row_as_dict
    connection.text_factory = partial(bytes.decode, errors="replace")
    return connection


def _row_as_dict(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> Object:
    columns = (name for name, *_ in cursor.description)
    return dict(zip(columns, row, strict=True))
