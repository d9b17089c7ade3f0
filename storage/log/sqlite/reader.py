"""Reading a stretch of a log out of its pieces."""

from collections.abc import Iterator

from ....protocol.errors import NotFound
from ....protocol.jsontext import Object
from ..lines import decode_expecting
from ..store import Damaged, LogId
from .database import Database
from .pieces import LOG_NUMBER, PIECE_BYTES, Piece

# How many pieces each query takes: few at first, since most readers want few lines.
_PAGE_SIZES = (2, 16, 64)

# The values of these queries are the log's area and name, a seq, and a limit.
_PIECES = f"SELECT first, last, packed, CAST(data AS BLOB) FROM pieces WHERE log = {LOG_NUMBER}"
_START_OF_PIECE = f"coalesce((SELECT max(first) FROM pieces WHERE log = {LOG_NUMBER} AND first <= ?3), 0)"
_FORWARD = f"{_PIECES} AND first >= {_START_OF_PIECE} AND last >= ?3 ORDER BY first LIMIT ?4"
_BACKWARD = f"{_PIECES} AND first <= ?3 ORDER BY first DESC LIMIT ?4"
# Here the limit is in bytes. A piece that is compressed or larger comes as NULL.
_TAIL = f"""
SELECT CASE WHEN NOT packed AND length(data) <= ?4 THEN CAST(data AS BLOB) END
FROM pieces WHERE log = {LOG_NUMBER} AND first <= ?3 ORDER BY first DESC LIMIT 16
"""


class SqliteReader:
    """A `LogReader` on the database. It holds no transaction open, so pieces may be merged while it reads."""

    def __init__(self, database: Database, log: LogId) -> None:
        self._database = database
        self._log = log

    def pieces(self, seq: int = 1, backward: bool = False) -> Iterator[tuple[int, Piece]]:
        """The pieces from the one that has this seq, each with the seq at which to go on in it."""
        query = _BACKWARD if backward else _FORWARD
        page_sizes = iter(_PAGE_SIZES)
        page_size = next(page_sizes)
        while rows := self._database.read(query, *self._log, seq, page_size):
            pieces = [Piece(*row) for row in rows]
            for piece in pieces:
                yield seq, piece
                seq = piece.first - 1 if backward else piece.last + 1
            are_large = any(len(piece.data) > 2 * PIECE_BYTES for piece in pieces)
            page_size = _PAGE_SIZES[0] if are_large else next(page_sizes, _PAGE_SIZES[-1])
        if not self._database.read("SELECT 1 FROM logs WHERE area = ? AND name = ?", *self._log):
            raise NotFound(f"the log of {self._log.name} is gone")

    def raw_lines(self, first_seq: int = 1) -> Iterator[bytes]:
        for seq, piece in self.pieces(first_seq):
            skipped = max(0, seq - piece.first)
            yield from piece.lines()[skipped:]

    def forward(self, after: int, through: int) -> Iterator[Object]:
        raw_lines = self.raw_lines(after + 1)
        for seq in range(after + 1, through + 1):
            yield decode_expecting(next(raw_lines, b""), seq)

    def backward(self, through: int) -> Iterator[Object]:
        seq = through
        for last_wanted, piece in self.pieces(through, backward=True):
            count = last_wanted - piece.first + 1
            for raw in reversed(piece.lines()[:count]):
                yield decode_expecting(raw, seq)
                seq -= 1
        if seq > 0:
            raise Damaged(f"line {seq} is missing")

    def tail(self, last_seq: int, most_bytes: int) -> Iterator[Object]:
        seq = last_seq
        bytes_left = most_bytes
        while bytes_left > 0 and (rows := self._database.read(_TAIL, *self._log, seq, bytes_left)):
            for (data,) in rows:
                if not data or len(data) > bytes_left:
                    return
                bytes_left -= len(data)
                for raw in reversed(data.splitlines()):
                    yield decode_expecting(raw, seq)
                    seq -= 1
