"""Reading a stretch of a log out of the database."""

from collections.abc import Iterator

from ....protocol.errors import NotFound
from ....protocol.jsontext import Object
from ....protocol.limits import MIB
from ..pieces import Piece, PieceReader
from ..store import LogId
from .database import Database

# How many pieces each query takes: few at first, since most readers want few lines.
_PAGE_SIZES = (16, 128, 1024)
# And how many bytes, beyond its first piece.
_PAGE_BYTES = (MIB // 8, MIB, 4 * MIB)

# The values of these queries are the log's area and name, a seq, and the two limits.
_NUMBER = "(SELECT number FROM sessiond.logs WHERE area = $1 AND name = $2)"
_START_OF_PIECE = f"coalesce((SELECT max(first_seq) FROM sessiond.pieces WHERE log = {_NUMBER} AND first_seq <= $3), 0)"
_PAGE = f"""
    SELECT first_seq, last_seq, is_compressed, data FROM (
        SELECT *, sum(length(data)) OVER (ORDER BY {{order}}) - length(data) AS bytes_before
        FROM sessiond.pieces WHERE log = {_NUMBER} AND {{condition}} ORDER BY {{order}} LIMIT $4
    ) AS page WHERE bytes_before < $5 ORDER BY {{order}}
"""
_FORWARD = _PAGE.format(condition=f"first_seq >= {_START_OF_PIECE} AND last_seq >= $3", order="first_seq")
_BACKWARD = _PAGE.format(condition="first_seq <= $3", order="first_seq DESC")


class PostgresReader(PieceReader):
    """A `LogReader` on the database. It holds no transaction open, so pieces may be merged while it reads."""

    def __init__(self, database: Database, log: LogId) -> None:
        """`log` has the name under which it is stored."""
        self._database = database
        self._log = log

    def pieces(self, seq: int = 1, backward: bool = False) -> Iterator[tuple[int, Piece]]:
        query = _BACKWARD if backward else _FORWARD
        step = 0
        while seq > 0 and (rows := self._database.read(query, *self._log, seq, _PAGE_SIZES[step], _PAGE_BYTES[step])):
            for piece in map(Piece._make, rows):
                yield seq, piece
                seq = piece.first - 1 if backward else piece.last + 1
            step = min(step + 1, len(_PAGE_SIZES) - 1)
        if seq > 0 and self._database.read(f"SELECT {_NUMBER}", *self._log) == [(None,)]:
            raise NotFound(f"the log of {self._log.name} is gone")

    def tail(self, last_seq: int, most_bytes: int) -> Iterator[Object]:
        """Nothing that crosses a network is cheap enough for the event loop."""
        return iter(())
