"""Logs as the two databases keep them: in pieces, each of which holds some whole lines."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...protocol.jsontext import Object
from . import durable, frames, recovery
from .lines import decode_expecting
from .store import Damaged

PIECE_BYTES = 1 << 16


class Piece(NamedTuple):
    """The lines of a log from seq `first` to seq `last`, as JSON Lines or as one zstd frame of them."""

    first: int
    last: int
    is_compressed: bool
    data: bytes

    def lines(self) -> list[bytes]:
        data = frames.unpack(self.data) if self.is_compressed else self.data
        # Unlike `readlines`, this does not copy a line that is all of the data.
        return list(io.BytesIO(data))


def pieces_of(raw_lines: Iterable[bytes], first_seq: int, compressed: bool) -> Iterator[Piece]:
    """Gather lines into pieces of about the same size. A huge line is a piece by itself."""

    def piece(lines: list[bytes]) -> Piece:
        data = b"".join(lines)
        return Piece(first_seq, first_seq + len(lines) - 1, compressed, frames.pack(data) if compressed else data)

    full_size = frames.FRAME_BYTES if compressed else PIECE_BYTES
    pending: list[bytes] = []
    size = 0
    for raw in raw_lines:
        if pending and (size >= full_size or len(raw) >= frames.FRAME_BYTES):
            yield piece(pending)
            first_seq += len(pending)
            pending = []
            size = 0
        pending.append(raw)
        size += len(raw)
    if pending:
        yield piece(pending)


@dataclass
class Run:
    """Consecutive plain pieces that are to become one frame."""

    first: int
    last: int
    size: int


def runs_of(plain_pieces: Iterable[tuple[int, int, int]]) -> list[Run]:
    """Gather pieces into runs. Each is given as its first seq, its last seq and its size."""
    runs: list[Run] = []
    for first, last, size in plain_pieces:
        extends_last = runs and runs[-1].last == first - 1 and max(runs[-1].size, size) < frames.FRAME_BYTES
        if extends_last:
            runs[-1].last = last
            runs[-1].size += size
        else:
            runs.append(Run(first, last, size))
    return runs


class PieceReader(ABC):
    """What a `LogReader` makes of a log's pieces."""

    @abstractmethod
    def pieces(self, seq: int = 1, backward: bool = False) -> Iterator[tuple[int, Piece]]:
        """The pieces from the one that has this seq, each with the seq at which to go on in it."""

    def raw_lines(self, first_seq: int = 1) -> Iterator[bytes]:
        for seq, piece in self.pieces(first_seq):
            skipped = max(0, seq - piece.first)
            yield from piece.lines()[skipped:]

    def forward(self, after: int, through: int) -> Iterator[Object]:
        for seq, raw in enumerate(self.encoded(after, through), after + 1):
            yield decode_expecting(raw, seq)

    def encoded(self, after: int, through: int) -> Iterator[bytes]:
        raw_lines = self.raw_lines(after + 1)
        for _ in range(after, through):
            yield next(raw_lines, b"")

    def backward(self, through: int) -> Iterator[Object]:
        seq = through
        for last_wanted, piece in self.pieces(through, backward=True):
            count = last_wanted - piece.first + 1
            for raw in reversed(piece.lines()[:count]):
                yield decode_expecting(raw, seq)
                seq -= 1
        if seq > 0:
            raise Damaged(f"line {seq} is missing")

    def repaired_lines(self, name: str, quarantined: Path) -> Iterator[bytes]:
        """The sound lines of a damaged log. The bad bytes go to that file, which is synced before the lines end."""
        reference = f"{quarantined.parent.name}/{quarantined.name}"
        with durable.replacing(quarantined) as bad:
            yield from recovery.repaired_lines(name, self._salvage(bad, quarantined.parent), bad.write, reference)

    def _salvage(self, bad: BinaryIO, scratch: Path) -> Iterator[bytes]:
        """Every line that can be got out of the pieces. A damaged frame is also written to `bad`."""
        for _, piece in self.pieces():
            try:
                yield from piece.lines()
            except Damaged:
                bad.write(piece.data)
                yield from frames.salvaged_lines_from_bytes(piece.data, scratch)
