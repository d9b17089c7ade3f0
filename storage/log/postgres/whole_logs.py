"""Creating, replacing, moving and compressing logs in the database. Calls block."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ....protocol import jsontext
from ....protocol.errors import Conflict, NotFound
from ....protocol.limits import MIB
from .. import frames
from ..pieces import Piece, pieces_of, runs_of
from ..store import Area, Head, HeadMoved, LogId, StoreUnreachable
from .commits import Commits, note_change
from .database import Connection, Database
from .leases import LeaseLost
from .session_rows import as_jsonb

# A longer log is sent in steps of this size, and no transaction is open between them.
_STEP_BYTES = 2 * MIB

_INSERT_PIECES = """
    INSERT INTO sessiond.pieces SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::boolean[], $5::bytea[])
    ON CONFLICT DO NOTHING
"""
_PLAIN_RUN = "FROM sessiond.pieces WHERE log = $1 AND first_seq BETWEEN $2 AND $3 AND NOT is_compressed"


class Row(NamedTuple):
    """A log's row."""

    number: int
    version: str
    last_seq: int


def locked_row(connection: Connection, log: LogId) -> Row | None:
    """Wait for any append to a log, and keep others out until the transaction ends."""
    query = "SELECT number, version, last_seq FROM sessiond.logs WHERE area = $1 AND name = $2 FOR UPDATE"
    return next(map(Row._make, connection.run(query, *log)), None)


def check_leases(connection: Connection, leases: dict[str, str]) -> None:
    if leases and connection.run(f"SELECT sessiond.has_leases({as_jsonb('$1')})", jsontext.dumps(leases)) != [(True,)]:
        raise LeaseLost


class _Draft:
    """A new log on its way. All but its last step is in the database, under a row with no area."""

    def __init__(self) -> None:
        self.number: int | None = None
        self.step: list[Piece] = []
        self.last_seq = 0
        self.bytes = 0


class WholeLogs:
    """The writes that are no appends. A `LogId` here has the name under which its log is stored."""

    def __init__(self, database: Database, commits: Commits) -> None:
        self._database = database
        self._commits = commits

    def create(
        self,
        log: LogId,
        raw_lines: Iterable[bytes],
        compressed: bool,
        announces_lines: bool,
        finish: Callable[[Connection, str], None],
    ) -> Head:
        """Store a new log. `finish` is given its version, and runs in the transaction that makes it visible."""

        def publish(connection: Connection, token: str) -> Head:
            if locked_row(connection, log):
                raise Conflict(f"a log named {log.name} exists")
            head = _publish(connection, token, log, draft, announces_lines)
            finish(connection, head.version)
            return head

        with self._drafted(log, raw_lines, compressed) as draft:
            return self._commits.once(publish)

    def replace(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool, version: str | None) -> None:
        """With `version`, only if the log still has it."""

        def publish(connection: Connection, token: str) -> None:
            old = locked_row(connection, log)
            if version is not None and (old is None or old.version != version):
                raise HeadMoved(log)
            if old:
                connection.run("DELETE FROM sessiond.logs WHERE number = $1", old.number)
            _publish(connection, token, log, draft, announces_lines=False)

        with self._drafted(log, raw_lines, compressed) as draft:
            self._commits.once(publish)

    @contextmanager
    def _drafted(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool) -> Generator[_Draft]:
        draft = _Draft()
        try:
            for step in _steps_of(pieces_of(raw_lines, 1, compressed)):
                if draft.step:
                    self._send_step(log, draft)
                draft.step = step
                draft.last_seq = step[-1].last
                draft.bytes += sum(len(piece.data) for piece in step)
            yield draft
        except BaseException:
            # What cannot be discarded now is swept up later.
            if draft.number:
                with suppress(StoreUnreachable):
                    self._database.read("DELETE FROM sessiond.logs WHERE number = $1 AND area IS NULL", draft.number)
            raise

    def _send_step(self, log: LogId, draft: _Draft) -> None:
        number = draft.number = draft.number or self._database.transact(lambda each: _add_row(each, log))
        self._database.transact(lambda connection: _insert(connection, number, draft.step))

    def move(self, log: LogId, to: Area, last_seq: int, leases: dict[str, str]) -> None:
        def move(connection: Connection, token: str) -> None:
            check_leases(connection, leases)
            row = locked_row(connection, log)
            if row is None:
                raise NotFound(f"the log of {log.name} is gone")
            if last_seq and last_seq != row.last_seq:
                raise HeadMoved(log)
            if locked_row(connection, LogId(to, log.name)):
                raise Conflict(f"{to} has a log named {log.name}")
            connection.run("UPDATE sessiond.logs SET area = $2 WHERE number = $1", row.number, to)
            if log.area == "sessions":
                connection.run("DELETE FROM sessiond.sessions WHERE id = $1", log.name)
            note_change(connection, token, "removed" if log.area == "sessions" else "written", row.number, row.last_seq)

        self._commits.once(move)

    def compress(self, log: LogId) -> None:
        """Each step puts one frame in place of a run of plain pieces. The log's version stays, as its lines do."""
        for (number,) in self._database.read("SELECT number FROM sessiond.logs WHERE area = $1 AND name = $2", *log):
            query = f"SELECT first_seq, last_seq, length(data) {_PLAIN_RUN} ORDER BY first_seq"
            for run in runs_of(self._database.read(query, number, 1, 2**62)):
                self._compress_run(number, run.first, run.last, run.size)

    def _compress_run(self, number: int, first: int, last: int, size: int) -> None:
        """It does nothing if another host has compressed any of the run first."""
        pieces = self._database.read(f"SELECT data {_PLAIN_RUN} ORDER BY first_seq", number, first, last)
        plain = b"".join(data for (data,) in pieces)
        frame = Piece(first, last, True, frames.pack(plain))

        def swap(connection: Connection) -> None:
            connection.run("SELECT 1 FROM sessiond.logs WHERE number = $1 FOR NO KEY UPDATE", number)
            if connection.run(f"SELECT sum(length(data)) {_PLAIN_RUN}", number, first, last) == [(size,)]:
                connection.run(f"DELETE {_PLAIN_RUN}", number, first, last)
                _insert(connection, number, [frame])
                saved = size - len(frame.data)
                connection.run("UPDATE sessiond.logs SET bytes = bytes - $2 WHERE number = $1", number, saved)

        if len(plain) == size:
            self._database.transact(swap)


def _steps_of(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    step: list[Piece] = []
    size = 0
    for piece in pieces:
        step.append(piece)
        size += len(piece.data)
        if size >= _STEP_BYTES:
            yield step
            step = []
            size = 0
    if step:
        yield step


def _add_row(connection: Connection, log: LogId) -> int:
    ((number,),) = connection.run(
        "INSERT INTO sessiond.logs (name, version) VALUES ($1, '') RETURNING number", log.name
    )
    return number


def _insert(connection: Connection, number: int, pieces: list[Piece]) -> None:
    if pieces:
        connection.run(_INSERT_PIECES, number, *map(list, zip(*pieces, strict=True)))


def _publish(connection: Connection, token: str, log: LogId, draft: _Draft, announces_lines: bool) -> Head:
    number = draft.number or _add_row(connection, log)
    _insert(connection, number, draft.step)
    version = f"{number}.{token}"
    statement = "UPDATE sessiond.logs SET area = $2, version = $3, last_seq = $4, bytes = $5 WHERE number = $1"
    connection.run(statement, number, log.area, version, draft.last_seq, draft.bytes)
    note_change(connection, token, "written", number, draft.last_seq, after_seq=0 if announces_lines else None)
    return Head(log, draft.last_seq, version)
