"""The backend that keeps every log in one SQLite file."""

import io
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from ....protocol.errors import Conflict
from ....protocol.jsontext import Object
from .. import durable, frames, recovery
from ..admin import Finding
from ..intents import LocalIntentFile
from ..lines import encode
from ..local.backend import Append
from ..local.store import LocalLogStore
from ..local.unshared import Unshared
from ..pieces import Piece, Run, pieces_of, runs_of
from ..quarantine import Quarantine, repair_message
from ..store import AREAS, Area, Head, HeadMoved, LogId, LogStore
from .database import Database
from .pieces import DATA_BYTES, LOG_NUMBER, Row, add_log, delete, insert
from .reader import DATA_OR_NUMBER, SqliteReader, chunks_lost, data_of
from .steps import STEP_PIECES, Steps

_VERSIONS_AT_ONCE = 2000


def _version(stamp: int) -> str:
    """The version of a log whose row has this stamp. Triggers give it a new one whenever its pieces change."""
    return f"s{stamp}"


class SqliteBackend(Unshared):
    """A `LocalBackend` on one SQLite file. No transaction holds over a few MiB, so no log keeps the others waiting."""

    kind = "sqlite"
    is_shared = False

    def __init__(self, home: Path) -> None:
        self._home = home
        self._database = Database(home / "store.sqlite")
        self._steps = Steps(self._database)
        self.location = str(self._database.path)
        self._quarantines = {area: Quarantine(home / area / "damaged") for area in AREAS}

    def is_present(self) -> bool:
        return self._database.path.exists()

    def prepare(self) -> None:
        self._database.prepare()
        # A full disk must still be readable.
        with suppress(OSError):
            self._steps.discard_where("area IS NULL")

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

    def versions(self, area: Area) -> Iterator[tuple[str, str]]:
        query = "SELECT name, stamp FROM logs WHERE area = ? AND name > ? ORDER BY name LIMIT ?"
        name = ""
        while rows := self._database.read(query, area, name, _VERSIONS_AT_ONCE):
            for name, stamp in rows:
                yield name, _version(stamp)

    def is_current(self, head: Head) -> bool:
        return self.version(head.log) == head.version

    def outline(self) -> str:
        return str(self._database.read("SELECT count(*), total(stamp % 1000003) FROM logs WHERE area = 'sessions'"))

    def size(self, log: LogId) -> int:
        ((size,),) = self._database.read(f"SELECT sum({DATA_BYTES}) FROM pieces WHERE log = {LOG_NUMBER}", *log)
        return size or 0

    def sizes(self, area: Area) -> dict[str, int]:
        return {name: self.size(LogId(area, name)) for name in self.names(area)}

    def intent_file(self, name: str) -> LocalIntentFile:
        return LocalIntentFile(self._home / name)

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
        self.create_encoded(log, map(encode, lines), compressed=False)

    def create_encoded(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool) -> None:
        if self.version(log):
            raise Conflict(f"a log named {log.name} exists")
        self.replace(log, raw_lines, compressed)

    def append(self, appends: Sequence[Append]) -> list[str | Exception]:
        try:
            with ExitStack() as stack:
                batches = [
                    (head, stack.enter_context(self._steps.staged(head.log.name, _pieces_after(head, data))))
                    for head, data, _ in appends
                ]
                with self._database.transaction() as writer:
                    return [_compare_and_append(writer, head, rows) for head, rows in batches]
        except OSError as error:
            return [error] * len(appends)

    def is_busy(self) -> bool:
        return self._database.is_busy()

    def replace(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool = False) -> None:
        """Write the new log a step at a time, with no area. The last step puts it in the old one's place."""
        pieces = pieces_of(raw_lines, 1, compressed)
        step_size = 1 if compressed else STEP_PIECES
        # The log whose pieces are to be discarded at the end: the new one until it is whole, and then the old one.
        garbage: int | None = None
        try:
            step = list(islice(pieces, step_size))
            while step:
                next_step = list(islice(pieces, step_size))
                with self._steps.staged(log.name, step) as rows, self._database.transaction() as writer:
                    new_number = garbage or add_log(writer, log.name)
                    insert(writer, new_number, rows)
                    left_over = new_number if next_step else _swap_in(writer, log, new_number)
                garbage = left_over
                step = next_step
        finally:
            if garbage:
                self._steps.try_to_discard([garbage])

    def rewrite(self, log: LogId, version: str, raw_lines: Iterable[bytes]) -> None:
        """The store's lock keeps other writers out, so there is no need to compare the version."""
        self.replace(log, raw_lines)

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
            self._steps.discard([number])

    def scrub(self) -> None:
        self._steps.sweep()
        self._database.scrub()

    # Compression

    def compress(self, log: LogId) -> None:
        """Each step puts one frame in place of a run of plain pieces, and leaves a whole log."""
        for run in self._plain_runs(log):
            packed = Piece(run.first, run.last, True, frames.pack(b"".join(self._data_of(log, run))))
            with self._steps.staged(log.name, [packed]) as rows, self._database.transaction() as writer:
                number = _number_of(writer, log) or 0
                released = delete(writer, number, run.first, run.last)
                insert(writer, number, rows)
            self._steps.try_to_discard(released)

    def _data_of(self, log: LogId, run: Run) -> Iterator[bytes]:
        query = f"SELECT {DATA_OR_NUMBER} FROM pieces WHERE log = {LOG_NUMBER} AND first BETWEEN ? AND ? ORDER BY first"
        for (stored,) in self._database.read(query, *log, run.first, run.last):
            data = data_of(self._database, stored)
            if data is None:
                raise chunks_lost(self._database, log)
            yield data

    def _plain_runs(self, log: LogId) -> list[Run]:
        query = f"SELECT first, last, {DATA_BYTES} FROM pieces WHERE log = {LOG_NUMBER} AND NOT packed ORDER BY first"
        return runs_of(self._database.read(query, *log))

    def can_decompress(self, head: Head) -> bool:
        return False

    def decompress(self, log: LogId) -> None:
        """There is nothing to do: plain pieces can follow compressed ones."""

    # Recovery

    def replay(self, log: LogId) -> Iterator[Object]:
        return recovery.checked_lines(self.dump(log))

    def repair(self, log: LogId) -> str:
        quarantined = self._quarantines[log.area].new_path(log.name, ".bytes")
        was_compressed = self.is_compressed(log)
        self.replace(log, self.reader(log).repaired_lines(log.name, quarantined), was_compressed)
        return repair_message(quarantined, was_compressed)

    def quarantine(self, log: LogId) -> Path:
        quarantined = self._quarantines[log.area].new_path(log.name, ".bytes")
        durable.create(quarantined, (piece.data for _, piece in self.reader(log).pieces()))
        self._drop(log)
        return quarantined

    def remove_quarantined(self, log: LogId) -> None:
        self._quarantines[log.area].remove(log.name)


def _pieces_after(head: Head, data: bytes) -> list[Piece]:
    return list(pieces_of(io.BytesIO(data), head.seq + 1, compressed=False))


def _compare_and_append(writer: sqlite3.Connection, expected: Head, rows: Sequence[Row]) -> str | HeadMoved:
    row = writer.execute("SELECT number, stamp FROM logs WHERE area = ? AND name = ?", expected.log).fetchone()
    if row is None:
        return HeadMoved(expected.log)
    number, stamp = row
    if _version(stamp) != expected.version:
        return HeadMoved(expected.log)
    insert(writer, number, rows)
    (stamp,) = writer.execute("SELECT stamp FROM logs WHERE number = ?", [number]).fetchone()
    return _version(stamp)


def _number_of(writer: sqlite3.Connection, log: LogId) -> int | None:
    (number,) = writer.execute(f"SELECT {LOG_NUMBER}", log).fetchone()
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
