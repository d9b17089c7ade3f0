"""Reading a stretch of a log out of its pieces."""

import errno
from collections.abc import Iterator

from ....protocol.errors import NotFound
from ....protocol.jsontext import Object
from ..lines import decode_expecting
from ..pieces import PIECE_BYTES, Piece, PieceReader
from ..store import LogId
from .database import Database
from .pieces import LOG_NUMBER, Row

# How many pieces each query takes: few at first, since most readers want few lines.
_PAGE_SIZES = (2, 16, 64)

DATA_OR_NUMBER = "iif(typeof(data) = 'integer', data, CAST(data AS BLOB))"
# The values of these queries are the log's area and name, a seq, and a limit.
_PIECES = f"SELECT first, last, packed, {DATA_OR_NUMBER} FROM pieces WHERE log = {LOG_NUMBER}"
_START_OF_PIECE = f"coalesce((SELECT max(first) FROM pieces WHERE log = {LOG_NUMBER} AND first <= ?3), 0)"
_FORWARD = f"{_PIECES} AND first >= {_START_OF_PIECE} AND last >= ?3 ORDER BY first LIMIT ?4"
_BACKWARD = f"{_PIECES} AND first <= ?3 ORDER BY first DESC LIMIT ?4"
# Here the limit is in bytes. A piece that is compressed, in chunks or larger comes as NULL.
_TAIL = f"""
SELECT CASE WHEN NOT packed AND typeof(data) != 'integer' AND length(data) <= ?4 THEN CAST(data AS BLOB) END
FROM pieces WHERE log = {LOG_NUMBER} AND first <= ?3 ORDER BY first DESC LIMIT 16
"""
# It gives all of a piece's chunks or none, since they lose their area before the first is deleted.
_CHUNKS = """
SELECT CAST(data AS BLOB) FROM pieces
WHERE log = (SELECT number FROM logs WHERE number = ? AND area = 'chunks') ORDER BY first
"""


def data_of(database: Database, stored: bytes | int) -> bytes | None:
    """The data of a row, or None if it was in chunks that are gone."""
    if not isinstance(stored, int):
        return stored
    return b"".join(chunk for (chunk,) in database.read(_CHUNKS, stored)) or None


def chunks_lost(database: Database, log: LogId) -> OSError:
    return OSError(errno.EIO, f"{database.path.name}: a part of the log of {log.name} is lost")


class SqliteReader(PieceReader):
    """A `LogReader` on the database. It holds no transaction open, so pieces may be merged while it reads."""

    def __init__(self, database: Database, log: LogId) -> None:
        self._database = database
        self._log = log

    def pieces(self, seq: int = 1, backward: bool = False) -> Iterator[tuple[int, Piece]]:
        query = _BACKWARD if backward else _FORWARD
        page_sizes = iter(_PAGE_SIZES)
        page_size = next(page_sizes)
        gone: Row | None = None
        while found := self._database.read(query, *self._log, seq, page_size):
            rows = [Row(*values) for values in found]
            for row in rows:
                data = data_of(self._database, row.data)
                if data is None:
                    if row == gone:
                        raise chunks_lost(self._database, self._log)
                    # The piece was compressed or removed since the query.
                    gone = row
                    break
                yield seq, Piece(row.first, row.last, row.is_compressed, data)
                seq = row.first - 1 if backward else row.last + 1
            are_large = any(isinstance(row.data, bytes) and len(row.data) > 2 * PIECE_BYTES for row in rows)
            page_size = _PAGE_SIZES[0] if are_large else next(page_sizes, _PAGE_SIZES[-1])
        if not self._database.read("SELECT 1 FROM logs WHERE area = ? AND name = ?", *self._log):
            raise NotFound(f"the log of {self._log.name} is gone")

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
