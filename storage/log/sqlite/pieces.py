"""The rows of the table `pieces`, each of which holds some whole lines of a log."""

import io
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import frames

PIECE_BYTES = 1 << 16
# The number of the log whose area and name are a query's first two values.
LOG_NUMBER = "(SELECT number FROM logs WHERE area = ?1 AND name = ?2)"


class Piece(NamedTuple):
    """The lines of a log from seq `first` to seq `last`, as JSON Lines or as one zstd frame of them."""

    first: int
    last: int
    is_compressed: bool
    data: bytes

    def lines(self) -> list[bytes]:
        data = frames.unpack(self.data) if self.is_compressed else self.data
        return io.BytesIO(data).readlines()


def pieces_of(raw_lines: Iterable[bytes], first_seq: int, compressed: bool) -> Iterator[Piece]:
    """Gather lines into pieces of about the same size."""

    def piece(lines: list[bytes]) -> Piece:
        data = b"".join(lines)
        return Piece(first_seq, first_seq + len(lines) - 1, compressed, frames.pack(data) if compressed else data)

    full_size = frames.FRAME_BYTES if compressed else PIECE_BYTES
    pending: list[bytes] = []
    size = 0
    for raw in raw_lines:
        pending.append(raw)
        size += len(raw)
        if size >= full_size:
            yield piece(pending)
            first_seq += len(pending)
            pending = []
            size = 0
    if pending:
        yield piece(pending)


def insert(writer: sqlite3.Connection, log_number: int, pieces: Iterable[Piece]) -> None:
    writer.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", ((log_number, *piece) for piece in pieces))
