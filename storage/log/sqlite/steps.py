"""Writing and deleting pieces in short transactions, since every other log waits while one is open."""

import sqlite3
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager, suppress

from ....protocol.limits import MIB
from ..pieces import PIECE_BYTES, Piece
from .database import Database
from .pieces import Row, add_log, delete, insert

# How many plain pieces or chunks a transaction writes or deletes. A frame counts for as many as it is large.
STEP_PIECES = 16
# The most that a transaction puts in the rows of a log itself.
STEP_BYTES = 2 * MIB


class Steps:
    """The work on a database that takes several transactions. It is done on logs with no area, which no reader sees."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # The logs that could not be discarded, as on a full disk.
        self._left_over: set[int] = set()

    @contextmanager
    def staged(self, name: str, pieces: Sequence[Piece]) -> Generator[list[Row]]:
        """Yield rows for the pieces that one short transaction can insert. What is too much for it is written ahead.

        That goes in chunks, under a log of its own for each piece. Those that the block does not insert are discarded.
        """
        rows = [Row(*piece) for piece in pieces]
        excess = _excess(pieces)
        numbers: list[int] = []
        try:
            if excess:
                with self._database.transaction() as writer:
                    added = [add_log(writer, name) for _ in excess]
                # Not before the commit: a number that is rolled back is given out again.
                numbers = added
                for index, number in zip(excess, numbers, strict=True):
                    rows[index] = rows[index]._replace(data=number)
                self._write_chunks(numbers, [pieces[index].data for index in excess])
            yield rows
        finally:
            self.try_to_discard(numbers)

    def _write_chunks(self, numbers: Sequence[int], contents: Sequence[bytes]) -> None:
        chunks = [
            (number, data, start)
            for number, data in zip(numbers, contents, strict=True)
            for start in range(0, len(data), PIECE_BYTES)
        ]
        for step_start in range(0, len(chunks), STEP_PIECES):
            with self._database.transaction() as writer:
                for number, data, start in chunks[step_start : step_start + STEP_PIECES]:
                    chunk = data[start : start + PIECE_BYTES]
                    insert(writer, number, [Row(start, start + len(chunk) - 1, False, chunk)])

    def discard(self, numbers: Iterable[int]) -> None:
        """Delete those of these logs that have no area, and their chunks."""
        pending = list(numbers)
        while pending:
            with self._database.transaction() as writer:
                _discard_some(writer, pending)

    def try_to_discard(self, numbers: Sequence[int]) -> None:
        """As `discard`, after work whose outcome is settled. A failure is left for `sweep`."""
        with suppress(OSError):
            self.discard(numbers)
            return
        self._left_over.update(numbers)

    def sweep(self) -> None:
        """Discard every log that is done with. One that has a name and no area may still be being written."""
        left_over = self._left_over.copy()
        self.discard(left_over)
        self._left_over -= left_over
        self.discard_where("area IS NULL AND name IS NULL")

    def discard_where(self, condition: str) -> None:
        self.discard(number for (number,) in self._database.read(f"SELECT number FROM logs WHERE {condition}"))


def _excess(pieces: Sequence[Piece]) -> list[int]:
    """The indexes of the pieces that a step has no room for. The last come first, since they are read most."""
    room = STEP_BYTES
    excess: list[int] = []
    for index, piece in reversed(list(enumerate(pieces))):
        if len(piece.data) <= room:
            room -= len(piece.data)
        else:
            excess.append(index)
    return excess


def _discard_some(writer: sqlite3.Connection, pending: list[int]) -> None:
    """Delete one step's worth from the last of the pending logs. Those that are gone leave the list."""
    room = STEP_PIECES
    while pending and room > 0:
        number = pending.pop()
        if not writer.execute("SELECT 1 FROM logs WHERE number = ? AND area IS NULL", [number]).fetchone():
            continue
        query = "SELECT first, coalesce(length(data), 0) FROM pieces WHERE log = ? ORDER BY first LIMIT ?"
        firsts: list[int] = []
        for first, size in writer.execute(query, (number, room)).fetchall():
            if room > 0:
                firsts.append(first)
                room -= max(1, size // PIECE_BYTES)
        if room > 0:
            writer.execute("DELETE FROM logs WHERE number = ?", [number])
        else:
            pending.append(number)
        if firsts:
            pending += delete(writer, number, firsts[0], firsts[-1])
