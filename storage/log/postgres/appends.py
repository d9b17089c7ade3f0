"""Compare-and-append: a log's head, its new lines and its rows in the catalog, in one transaction.

Most appends are one call of the function `append`, shared with those that come at the same time. No transaction is then
open while the database waits for the daemon, so a frozen daemon holds no lock. An append that is large, or changes more
than a session's own rows, has a transaction to itself.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....protocol import jsontext
from ....protocol.jsontext import Object
from ....protocol.rules import Policy
from ....state.sessions.session import Session
from ...sessions import rows, schedule
from ...sessions.index_entries import IndexEntries
from ..pieces import Piece, pieces_of
from ..store import Head, HeadMoved
from . import session_rows
from .commits import Commits
from .database import ByteStrings, Connection, ConnectionLost, Database
from .leases import LeaseLost, turn_name

_APPEND = f"SELECT * FROM sessiond.append({session_rows.as_jsonb('$1')}, $2)"


@dataclass
class Append:
    """An append that is ready to be sent."""

    # With the name under which its log is stored.
    expected: Head
    pieces: list[Piece]
    # Tokens by name.
    leases: dict[str, str]
    # The rest is for a session's log.
    session: Session | None = None
    fields: dict[str, object] = field(default_factory=dict[str, object])
    timer: dict[str, object] = field(default_factory=dict[str, object])
    state: bytes = b""
    entries: IndexEntries = field(default_factory=IndexEntries)
    has_new_details: bool = False
    has_new_key: bool = False

    @classmethod
    def of(cls, expected: Head, data: bytes, leases: dict[str, str]) -> "Append":
        return cls(expected, list(pieces_of(io.BytesIO(data), expected.seq + 1, compressed=False)), leases)

    def add_session(self, session: Session, before: Session | None, lines: Sequence[Object], policy: Policy) -> None:
        """`before` is its state at the expected head, if that is at hand."""
        self.session = session
        self.fields = session_rows.fields_of(session, policy)
        self.timer = schedule.columns_of(session, policy)
        self.state = rows.encode_state(session)
        self.entries = IndexEntries.of(lines, before)
        details = session_rows.details_of(session).statements
        self.has_new_details = before is None or details != session_rows.details_of(before).statements
        self.has_new_key = before is None or before.key != session.key

    @property
    def is_plain(self) -> bool:
        """Whether the function `append` does all of it, and with no chance of a fault that would undo a whole group."""
        return not (self.has_new_details or self.has_new_key or any(batch.events for batch in self.entries.batches()))

    def version_by(self, token: str) -> str:
        """A version is the log's number and the token of its last write."""
        return f"{self.expected.version.partition('.')[0]}.{token}"

    def describe(self, token: str, host_id: str, parts: list[bytes]) -> Object:
        """What the function `append` takes. Its bytes are added to `parts`, which SQL counts from 1."""

        def place_of(data: bytes) -> int:
            parts.append(data)
            return len(parts)

        log = self.expected.log
        write: Object = {
            "area": log.area,
            "name": log.name,
            "expected": self.expected.version,
            "token": token,
            "version": self.version_by(token),
            "after_seq": self.expected.seq,
            "last_seq": self.pieces[-1].last,
            "bytes": sum(len(piece.data) for piece in self.pieces),
            "pieces": [(piece.first, piece.last, place_of(piece.data)) for piece in self.pieces],
            "turn": turn_name(log.name),
            "host": host_id,
        }
        if self.leases:
            write["leases"] = self.leases
        if self.session:
            write |= {"session": self.fields, "timer": self.timer, "state": place_of(self.state)}
        return write


class Appender:
    """The two ways to send appends. Each gives a log's new version. Calls block."""

    def __init__(self, database: Database, commits: Commits, host_id: str) -> None:
        self._host_id = host_id
        self._database = database
        self._commits = commits

    def together(self, appends: list[Append]) -> list[str | Exception]:
        """Send small, plain appends. For one that was refused, it gives the reason."""
        tokens = [self._commits.new_token() for _ in appends]
        parts = ByteStrings()
        writes = [append.describe(token, self._host_id, parts) for append, token in zip(appends, tokens, strict=True)]
        for write, append in zip(writes, appends, strict=True):
            for batch in append.entries.batches():
                write |= session_rows.names_of(batch)
                if batch.marks:
                    write["marks"] = [[at, until] for at, until in batch.marks]

        try:
            with self._database.connection() as connection:
                outcomes = dict(connection.run(_APPEND, jsontext.dumps_at_once(writes), parts))
        except ConnectionLost as loss:
            # The rule of one that was not stored is run again, as after any other race.
            outcomes = dict.fromkeys(self._commits.settle(tokens, loss), "stored")
        return [_result_of(append, token, outcomes) for append, token in zip(appends, tokens, strict=True)]

    def alone(self, append: Append) -> str:
        def write(connection: Connection, token: str) -> str:
            parts = ByteStrings()
            described = jsontext.dumps([append.describe(token, self._host_id, parts)])
            version = _result_of(append, token, dict(connection.run(_APPEND, described, parts)))
            if isinstance(version, Exception):
                raise version
            if append.session:
                session_rows.add_lines(connection, append.session.id, append.entries.batches())
                if append.has_new_details:
                    session_rows.replace_details(connection, append.session)
            return version

        return self._commits.once(write)


def _result_of(append: Append, token: str, outcomes: dict[str, str]) -> str | Exception:
    if token not in outcomes:
        return HeadMoved(append.expected.log)
    return append.version_by(token) if outcomes[token] == "stored" else LeaseLost()
