"""The store as one SQLite file. No transaction holds much over a MiB, so that no log keeps the others waiting."""

import io
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple, get_args

from ....protocol.errors import Conflict, NotFound
from ....protocol.jsontext import Object
from .. import durable, frames, recovery
from ..lines import encode, encode_batch, expect
from ..quarantine import Quarantine, told
from ..store import Area, Damaged, Finding
from .database import Database

_NUMBER = "(SELECT number FROM logs WHERE area = ?1 AND name = ?2)"
_PIECE_BYTES = 1 << 16
# Few at first, since most readers want few lines.
_PAGES = (2, 16, 64)


class _Piece(NamedTuple):
    first: int
    last: int
    packed: int
    data: bytes

    def lines(self) -> list[bytes]:
        return io.BytesIO(frames.unpack(self.data) if self.packed else self.data).readlines()


def _pieces(raw_lines: Iterable[bytes], first: int, packed: bool) -> Iterator[_Piece]:
    pending, last = bytearray(), first - 1
    for raw in chain(raw_lines, [b""]):
        pending += raw
        last += bool(raw)
        if pending and (not raw or len(pending) >= (frames.FRAME_BYTES if packed else _PIECE_BYTES)):
            yield _Piece(first, last, packed, frames.pack(bytes(pending)) if packed else bytes(pending))
            pending, first = bytearray(), last + 1


def _insert(writer: sqlite3.Connection, number: int, pieces: Iterable[_Piece]) -> None:
    writer.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", ((number, *piece) for piece in pieces))


def _discard(database: Database, number: int) -> None:
    """The pieces of a log that has no area."""
    while True:
        with database.transaction() as writer:
            some = "SELECT rowid FROM pieces WHERE log = ? LIMIT 64"
            if writer.execute(f"DELETE FROM pieces WHERE rowid IN ({some})", [number]).rowcount < 64:
                writer.execute("DELETE FROM logs WHERE number = ?", [number])
                return


class SqliteBackend:
    kind = "sqlite"

    def __init__(self, home: Path) -> None:
        self.place = home / "store.sqlite"
        self._database = Database(self.place)
        self._areas = {name: SqliteStore(self._database, name, home / name) for name in get_args(Area)}

    def area(self, name: Area) -> "SqliteStore":
        return self._areas[name]

    def prepare(self) -> None:
        self._database.prepare()
        # A full disk must still be readable.
        with suppress(OSError):
            self._discard("area IS NULL")

    def _discard(self, condition: str) -> None:
        for (number,) in self._database.read(f"SELECT number FROM logs WHERE {condition}"):
            _discard(self._database, number)

    def move(self, log: str, source: Area, target: Area) -> None:
        if self._areas[target].stamp(log):
            raise Conflict(f"{target} has a log named {log}")
        with self._database.transaction() as writer:
            writer.execute("UPDATE logs SET area = ? WHERE area = ? AND name = ?", (target, source, log))

    def scrub(self) -> None:
        # One that has a name and no area is being written.
        self._discard("area IS NULL AND name IS NULL")
        self._database.scrub()

    def check(self) -> list[Finding]:
        try:
            faults = [fault for (fault,) in self._database.read("PRAGMA integrity_check(3)") if fault != "ok"]
        except OSError as error:
            faults = [str(error.strerror)]
        advice = "`sessions migrate --to files --skip-damaged` copies every log that can be read, and keeps this file"
        return [Finding(f"{self.place} is damaged: {' '.join(' '.join(faults).split())}", advice)] if faults else []

    def close(self) -> None:
        self._database.close()


class SqliteStore:
    def __init__(self, database: Database, area: Area, folder: Path) -> None:
        self._database, self._area = database, area
        self._aside = Quarantine(folder / "damaged")

    def stamps(self) -> dict[str, str]:
        rows = self._database.read("SELECT name, stamp FROM logs WHERE area = ?", self._area)
        return {name: f"s{stamp}" for name, stamp in rows}

    def names(self) -> list[str]:
        return [
            name for (name,) in self._database.read("SELECT name FROM logs WHERE area = ? ORDER BY name", self._area)
        ]

    def outline(self) -> str:
        return str(self._database.read("SELECT count(*), total(stamp % 1000003) FROM logs WHERE area = ?", self._area))

    def stamp(self, log: str) -> str | None:
        rows = self._database.read("SELECT stamp FROM logs WHERE area = ? AND name = ?", self._area, log)
        return f"s{rows[0][0]}" if rows else None

    def has_stamp(self, log: str, stamp: str) -> bool:
        return self.stamp(log) == stamp

    def size(self, log: str) -> int:
        query = f"SELECT sum(length(data)) FROM pieces WHERE log = {_NUMBER}"
        return self._database.read(query, self._area, log)[0][0] or 0

    def is_archived(self, log: str) -> bool:
        query = f"SELECT packed FROM pieces WHERE log = {_NUMBER} ORDER BY first DESC LIMIT 1"
        return self._database.read(query, self._area, log) == [(1,)]

    def _number(self, writer: sqlite3.Connection, log: str) -> int | None:
        return writer.execute(f"SELECT {_NUMBER}", (self._area, log)).fetchone()[0]

    def create(self, log: str, lines: Iterable[Object]) -> None:
        if self.stamp(log):
            raise Conflict(f"a log named {log} exists")
        self.load(log, map(encode, lines))

    def load(self, log: str, raw_lines: Iterable[bytes], archived: bool = False) -> None:
        """It has no area until the last transaction."""
        pieces = _pieces(raw_lines, 1, archived)
        steps = iter(lambda: list(islice(pieces, 1 if archived else 16)), [])
        number = old = None
        try:
            for step, following in pairwise(chain(steps, [[]])):
                with self._database.transaction() as writer:
                    own = number or writer.execute("INSERT INTO logs (name) VALUES (?)", [log]).lastrowid or 0
                    _insert(writer, own, step)
                    if not following:
                        old = self._unname(writer, log)
                        writer.execute("UPDATE logs SET area = ? WHERE number = ?", (self._area, own))
                number = own
            number = old
        finally:
            with suppress(OSError):
                if number:
                    _discard(self._database, number)

    def _unname(self, writer: sqlite3.Connection, log: str) -> int | None:
        number = self._number(writer, log)
        writer.execute("UPDATE logs SET area = NULL, name = NULL WHERE number = ?", [number])
        return number

    def set_aside(self, log: str) -> Path:
        aside = self._aside.new(log, ".bytes")
        durable.create(aside, (piece.data for _, piece in self._walk(log, 1, backward=False)))
        self._drop(log)
        return aside

    def remove_set_aside(self, log: str) -> None:
        self._aside.remove(log)

    def remove(self, log: str) -> None:
        self._aside.remove(log)
        self._drop(log)

    def _drop(self, log: str) -> None:
        if self.stamp(log):
            with self._database.transaction() as writer:
                number = self._unname(writer, log)
            _discard(self._database, number or 0)

    def append(self, log: str, batch: list[Object]) -> None:
        if isinstance(outcome := self.append_all([(log, batch)])[0], Exception):
            raise outcome

    def append_all(self, batches: Sequence[tuple[str, list[Object]]]) -> list[str | Exception]:
        def append(log: str, batch: list[Object]) -> str | Exception:
            if (number := self._number(writer, log)) is None:
                return NotFound(f"the log of {log} is gone")
            _insert(writer, number, _pieces(io.BytesIO(encode_batch(batch)), batch[0]["seq"], False))
            return f"s{writer.execute('SELECT stamp FROM logs WHERE number = ?', [number]).fetchone()[0]}"

        try:
            with self._database.transaction() as writer:
                return [append(log, batch) for log, batch in batches]
        except OSError as error:
            return [error] * len(batches)

    def is_busy(self) -> bool:
        return self._database.is_busy()

    def _walk(self, log: str, line: int, backward: bool) -> Iterator[tuple[int, _Piece]]:
        """From the piece that has this line, each with the line to go on at. They may be merged meanwhile."""
        holder = f"coalesce((SELECT max(first) FROM pieces WHERE log = {_NUMBER} AND first <= ?3), 0)"
        order = "first <= ?3 ORDER BY first DESC" if backward else f"first >= {holder} AND last >= ?3 ORDER BY first"
        query = f"SELECT first, last, packed, CAST(data AS BLOB) FROM pieces WHERE log = {_NUMBER} AND {order} LIMIT ?4"
        pages = iter(_PAGES)
        most = next(pages)
        while rows := self._database.read(query, self._area, log, line, most):
            for piece in map(_Piece._make, rows):
                yield line, piece
                line = piece.first - 1 if backward else piece.last + 1
            is_large = any(len(row[3]) > 2 * _PIECE_BYTES for row in rows)
            most = _PAGES[0] if is_large else next(pages, _PAGES[-1])
        if not self.stamp(log):
            raise NotFound(f"the log of {log} is gone")

    def _lines_from(self, log: str, line: int) -> Iterator[bytes]:
        for start, piece in self._walk(log, line, backward=False):
            yield from piece.lines()[max(0, start - piece.first) :]

    def dump(self, log: str) -> Iterator[bytes]:
        return self._lines_from(log, 1)

    def read(self, log: str, after: int, through: int) -> Iterator[Object]:
        lines = self._lines_from(log, after + 1)
        for seq in range(after + 1, through + 1):
            yield expect(next(lines, b""), seq)

    def read_backward(self, log: str, through: int) -> Iterator[Object]:
        for start, piece in self._walk(log, through, backward=True):
            for raw in reversed(piece.lines()[: start - piece.first + 1]):
                yield expect(raw, through)
                through -= 1
        if through > 0:
            raise Damaged(f"line {through} is missing")

    def read_end(self, log: str, through: int, most_bytes: int) -> Iterator[Object]:
        plain = "CASE WHEN NOT packed AND length(data) <= ?4 THEN CAST(data AS BLOB) END"
        query = f"SELECT {plain} FROM pieces WHERE log = {_NUMBER} AND first <= ?3 ORDER BY first DESC LIMIT 16"
        while most_bytes > 0 and (rows := self._database.read(query, self._area, log, through, most_bytes)):
            for (data,) in rows:
                if not data or (most_bytes := most_bytes - len(data)) < 0:
                    return
                for raw in reversed(data.splitlines()):
                    yield expect(raw, through)
                    through -= 1

    def replay(self, log: str) -> Iterator[Object]:
        return recovery.checked(self.dump(log))

    def repair(self, log: str) -> str:
        aside = self._aside.new(log, ".bytes")

        def sound() -> Iterator[bytes]:
            """It ends, and so the bad bytes are safe, before the log loses them."""
            with durable.replacing(aside) as bad:

                def salvaged() -> Iterator[bytes]:
                    for _, piece in self._walk(log, 1, backward=False):
                        try:
                            yield from piece.lines()
                        except Damaged:
                            bad.write(piece.data)
                            yield from frames.salvaged_from(piece.data, aside.parent)

                yield from recovery.mended(log, salvaged(), bad.write, f"{aside.parent.name}/{aside.name}")

        self.load(log, sound(), was_packed := self.is_archived(log))
        return told(aside, was_packed)

    def archive(self, log: str) -> None:
        """Each step puts one frame in place of a run of plain pieces, and leaves a whole log."""
        query = f"SELECT first, last, packed, length(data) FROM pieces WHERE log = {_NUMBER} ORDER BY first"
        runs: list[list[int]] = []
        for first, last, packed, size in self._database.read(query, self._area, log):
            if not packed:
                goes_on = runs and runs[-1][1] == first - 1 and runs[-1][2] < frames.FRAME_BYTES
                start, _, before = runs.pop() if goes_on else (first, 0, 0)
                runs.append([start, last, before + size])
        within = f"FROM pieces WHERE log = {_NUMBER} AND first BETWEEN ?3 AND ?4"
        for first, last, _ in runs:
            where = (self._area, log, first, last)
            rows = self._database.read(f"SELECT CAST(data AS BLOB) {within} ORDER BY first", *where)
            frame = frames.pack(b"".join(data for (data,) in rows))
            with self._database.transaction() as writer:
                writer.execute(f"DELETE {within}", where)
                _insert(writer, self._number(writer, log) or 0, [_Piece(first, last, True, frame)])

    def restore(self, log: str) -> None:
        """What is compressed is read and appended to as it is, so it stays so."""
