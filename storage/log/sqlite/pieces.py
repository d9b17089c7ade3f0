"""The rows of the table `pieces`.

A piece that is too much for one transaction has a number in place of its data. That is the number of a log in the area
`chunks`, whose rows hold the data cut at any byte.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

# The number of the log whose area and name are a query's first two values.
LOG_NUMBER = "(SELECT number FROM logs WHERE area = ?1 AND name = ?2)"
# The size of a row's data, wherever that is.
DATA_BYTES = """
CASE typeof(data) WHEN 'integer'
THEN (SELECT coalesce(sum(length(chunks.data)), 0) FROM pieces AS chunks WHERE chunks.log = pieces.data)
ELSE length(data) END
"""


class Row(NamedTuple):
    """A piece as it is stored: with its data, or with the number of the log that has its chunks."""

    first: int
    last: int
    is_compressed: bool
    data: bytes | int


def add_log(writer: sqlite3.Connection, name: str) -> int:
    """Add a log with no area, which no reader sees, and give its number."""
    number = writer.execute("INSERT INTO logs (name) VALUES (?)", [name]).lastrowid
    assert number
    return number


def insert(writer: sqlite3.Connection, log_number: int, rows: Iterable[Row]) -> None:
    """Add rows to a log. Their chunks get an area, and so outlast a restart."""
    for row in rows:
        writer.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", (log_number, *row))
        if isinstance(row.data, int):
            writer.execute("UPDATE logs SET area = 'chunks', name = NULL WHERE number = ?", [row.data])


def delete(writer: sqlite3.Connection, log_number: int, first: int, last: int) -> list[int]:
    """Delete the rows that begin in this range. Gives the logs of their chunks, which are left to be discarded."""
    in_range = "FROM pieces WHERE log = ? AND first BETWEEN ? AND ?"
    values = (log_number, first, last)
    release = f"""
        UPDATE logs SET area = NULL
        WHERE +area = 'chunks' AND number IN (SELECT data {in_range} AND typeof(data) = 'integer') RETURNING number
    """
    released = [number for (number,) in writer.execute(release, values)]
    writer.execute(f"DELETE {in_range}", values)
    return released
