"""The backend that keeps every log in one SQLite file."""

import io
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ....protocol.errors import Conflict
from ....protocol.jsontext import Object
from .. import durable, frames, recovery
from ..admin import Finding
from ..lines import encode
from ..local.backend import Append
from ..local.store import LocalLogStore
from ..quarantine import Quarantine, repair_message
from ..store import AREAS, Area, Damaged, Head, HeadMoved, LogId, LogStore
from .database import Database
from .pieces import LOG_NUMBER, Piece, insert, pieces_of
from .reader import SqliteReader

# How many plain pieces a transaction writes, and how many of any kind it deletes.
_WRITTEN_AT_ONCE = 16
_DELETED_AT_ONCE = 16


@dataclass
class _Run:
    """Consecutive plain pieces that are to become one frame."""

    first: int
    last: int
    size: int


def _version(stamp: int) -> str:
    """The version of a log whose row has this stamp. Triggers give it a new one whenever its pieces change."""
    return f"s{stamp}"


class SqliteBackend:
    """A `LocalBackend` on one SQLite file. No transaction holds much over a MiB, so no log keeps the others waiting."""

    kind = "sqlite"

    def __init__(self, home: Path) -> None:
        self._home = home
        self._database = Database(home / "store.sqlite")
        self.location = str(self._database.path)
        self._quarantines = {area: Quarantine(home / area / "damaged") for area in AREAS}

    def is_present(self) -> bool:
        return self._database.path.exists()

    def prepare(self) -> None:
        self._database.prepare()
        # A full disk must still be readable.
        with suppress(OSError):
            self._discard_where("area IS NULL")

    def open_store(self) -> LogStore:
        return LocalLogStore(self, self._home)

    def close(self) -> None:
        self._database.close()

    def anchors(self) -> list[Path]:
        return [path for path in (self._database.path, self._database.wal_path) if path.exists()]

    def abandon(self) -> None:
        self._database.abandon()

    # Looking

    def names(self, area: Area) -> list[str]:
        rows = self._database.read("SELECT name FROM logs WHERE area = ? ORDER BY name", area)
        return [name for (name,) in rows]

    def version(self, log: LogId) -> str | None:
        rows = self._database.read("SELECT stamp FROM logs WHERE area = ? AND name = ?", *log)
        return _version(rows[0][0]) if rows else None

    def is_current(self, head: Head) -> bool:
        return self.version(head.log) == head.version

    def outline(self) -> str:
        return str(self._database.read("SELECT count(*), total(stamp % 1000003) FROM logs WHERE area = 'sessions'"))

    def size(self, log: LogId) -> int:
        ((size,),) = self._database.read(f"SELECT sum(length(data)) FROM pieces WHERE log = {LOG_NUMBER}", *log)
        return size or 0

    def is_compressed(self, log: LogId) -> bool:
        last_piece = f"SELECT packed FROM pieces WHERE log = {LOG_NUMBER} ORDER BY first DESC LIMIT 1"
        return self._database.read(last_piece, *log) == [(1,)]

    def reader(self, log: LogId) -> SqliteReader:
        return SqliteReader(self._database, log)

    def dump(self, log: LogId) -> Iterator[bytes]:
        return self.reader(log).raw_lines()

    def check(self) -> list[Finding]:
        try:
            faults = [fault for (fault,) in self._database.read("PRAGMA integrity_check(3)") if fault != "ok"]
        except OSError as error:
            faults = [str(error.strerror)]
        if not faults:
            return []
        in_one_line = " ".join(word for fault in faults for word in fault.split())
        advice = "`sessions migrate --to files --skip-damaged` copies every log that can be read, and keeps this file"
        return [Finding(f"{self.location} is damaged: {in_one_line}", advice)]

    # Writing

    def create(self, log: LogId, lines: Iterable[Object]) -> None:
        if self.version(log):
            raise Conflict(f"a log named {log.name} exists")
        self.replace(log, map(encode, lines))

    def append(self, appends: Sequence[Append]) -> list[str | Exception]:
        try:
            with self._database.transaction() as writer:
                return [_compare_and_append(writer, append) for append in appends]
        except OSError as error:
            return [error] * len(appends)

    def is_busy(self) -> bool:
        return self._database.is_busy()

    def replace(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool = False) -> None:
        """Write the new log a step at a time, with no area. The last step puts it in the old one's place."""
        pieces = pieces_of(raw_lines, 1, compressed)
        step_size = 1 if compressed else _WRITTEN_AT_ONCE
        # The log whose pieces are to be discarded at the end: the new one until it is whole, and then the old one.
        garbage: int | None = None
        try:
            step = list(islice(pieces, step_size))
            while step:
                next_step = list(islice(pieces, step_size))
                with self._database.transaction() as writer:
                    new_number = garbage or _add_log(writer, log.name)
                    insert(writer, new_number, step)
                    left_over = new_number if next_step else _swap_in(writer, log, new_number)
                garbage = left_over
                step = next_step
        finally:
            if garbage:
                with suppress(OSError):
                    self._discard(garbage)

    def move(self, log: LogId, to: Area) -> None:
        if self.version(LogId(to, log.name)):
            raise Conflict(f"{to} has a log named {log.name}")
        with self._database.transaction() as writer:
            writer.execute("UPDATE logs SET area = ? WHERE area = ? AND name = ?", (to, *log))

    def remove(self, log: LogId) -> None:
        self.remove_quarantined(log)
        self._drop(log)

    def _drop(self, log: LogId) -> None:
        if self.version(log) is None:
            return
        with self._database.transaction() as writer:
            number = _unlink(writer, log)
        if number:
            self._discard(number)

    def _discard(self, log_number: int) -> None:
        """Delete a log that has no area, a step at a time."""
        some_pieces = "SELECT rowid FROM pieces WHERE log = ? LIMIT ?"
        while True:
            with self._database.transaction() as writer:
                deleted = writer.execute(
                    f"DELETE FROM pieces WHERE rowid IN ({some_pieces})", (log_number, _DELETED_AT_ONCE)
                )
                if deleted.rowcount < _DELETED_AT_ONCE:
                    writer.execute("DELETE FROM logs WHERE number = ?", [log_number])
                    return

    def _discard_where(self, condition: str) -> None:
        for (number,) in self._database.read(f"SELECT number FROM logs WHERE {condition}"):
            self._discard(number)

    def scrub(self) -> None:
        # A log that has a name and no area is still being written.
        self._discard_where("area IS NULL AND name IS NULL")
        self._database.scrub()

    # Compression

    def compress(self, log: LogId) -> None:
        """Each step puts one frame in place of a run of plain pieces, and leaves a whole log."""
        in_run = f"FROM pieces WHERE log = {LOG_NUMBER} AND first BETWEEN ?3 AND ?4"
        for run in self._plain_runs(log):
            values = (*log, run.first, run.last)
            rows = self._database.read(f"SELECT CAST(data AS BLOB) {in_run} ORDER BY first", *values)
            frame = frames.pack(b"".join(data for (data,) in rows))
            with self._database.transaction() as writer:
                writer.execute(f"DELETE {in_run}", values)
                insert(writer, _number_of(writer, log) or 0, [Piece(run.first, run.last, True, frame)])

    def _plain_runs(self, log: LogId) -> list[_Run]:
        query = f"SELECT first, last, length(data) FROM pieces WHERE log = {LOG_NUMBER} AND NOT packed ORDER BY first"
        runs: list[_Run] = []
        for first, last, size in self._database.read(query, *log):
            extends_last = runs and runs[-1].last == first - 1 and runs[-1].size < frames.FRAME_BYTES
            if extends_last:
                runs[-1].last = last
                runs[-1].size += size
            else:
                runs.append(_Run(first, last, size))
        return runs

    def can_decompress(self, head: Head) -> bool:
        return False

    def decompress(self, log: LogId) -> None:
        """There is nothing to do: plain pieces can follow compressed ones."""

    # Recovery

    def replay(self, log: LogId) -> Iterator[Object]:
        return recovery.checked_lines(self.dump(log))

    def repair(self, log: LogId) -> str:
        quarantined = self._quarantines[log.area].new_path(log.name, ".bytes")
        reference = f"{quarantined.parent.name}/{quarantined.name}"

        def sound_lines() -> Iterator[bytes]:
            """It ends, and so the bad bytes are synced, before the log loses them."""
            with durable.replacing(quarantined) as bad:
                salvaged = self._salvage(log, bad, quarantined.parent)
                yield from recovery.repaired_lines(log.name, salvaged, bad.write, reference)

        was_compressed = self.is_compressed(log)
        self.replace(log, sound_lines(), was_compressed)
        return repair_message(quarantined, was_compressed)

    def _salvage(self, log: LogId, bad: BinaryIO, scratch: Path) -> Iterator[bytes]:
        """Every line that can be got out of the pieces. A damaged frame is also written to `bad`."""
        for _, piece in self.reader(log).pieces():
            try:
                yield from piece.lines()
            except Damaged:
                bad.write(piece.data)
                yield from frames.salvaged_lines_from_bytes(piece.data, scratch)

    def quarantine(self, log: LogId) -> Path:
        quarantined = self._quarantines[log.area].new_path(log.name, ".bytes")
        durable.create(quarantined, (piece.data for _, piece in self.reader(log).pieces()))
        self._drop(log)
        return quarantined

    def remove_quarantined(self, log: LogId) -> None:
        self._quarantines[log.area].remove(log.name)


def _compare_and_append(writer: sqlite3.Connection, append: Append) -> str | HeadMoved:
    expected = append.expected
    row = writer.execute("SELECT number, stamp FROM logs WHERE area = ? AND name = ?", expected.log).fetchone()
    if row is None:
        return HeadMoved(expected.log)
    number, stamp = row
    if _version(stamp) != expected.version:
        return HeadMoved(expected.log)
    insert(writer, number, pieces_of(io.BytesIO(append.data), expected.seq + 1, compressed=False))
    (stamp,) = writer.execute("SELECT stamp FROM logs WHERE number = ?", [number]).fetchone()
    return _version(stamp)


def _number_of(writer: sqlite3.Connection, log: LogId) -> int | None:
    (number,) = writer.execute(f"SELECT {LOG_NUMBER}", log).fetchone()
    return number


def _add_log(writer: sqlite3.Connection, name: str) -> int:
    """Add a log with no area, which no reader sees, and give its number."""
    number = writer.execute("INSERT INTO logs (name) VALUES (?)", [name]).lastrowid
    assert number
    return number


def _unlink(writer: sqlite3.Connection, log: LogId) -> int | None:
    """Take a log out of its area, and give its number, if there is such a log. Its pieces are left to be discarded."""
    number = _number_of(writer, log)
    writer.execute("UPDATE logs SET area = NULL, name = NULL WHERE number = ?", [number])
    return number


def _swap_in(writer: sqlite3.Connection, log: LogId, new_number: int) -> int | None:
    """Put a newly written log in its area, and give the number of the one that it replaces."""
    old_number = _unlink(writer, log)
    writer.execute("UPDATE logs SET area = ? WHERE number = ?", (log.area, new_number))
    return old_number
