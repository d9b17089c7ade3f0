"""Reading opencode's live SQLite database, which has all its conversations, and its credentials too.

A conversation is read as the records that reader.py describes. Its rows change in place, and an undo deletes some.
"""

import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .....protocol import jsontext
from .....protocol.errors import SessiondError
from .....protocol.jsontext import Object, is_object
from .....protocol.limits import LINE_BYTES
from .....state.log.events import Bookmark, Cursor
from ....cancellation import check_cancelled
from ....imports.report import Unreadable
from ....imports.source import Source
from ...database import Database, has_stranded_log, open_database
from ...feeds import Feed, NeedsFullRead, Position, place_of
from ...fields import as_object, as_text

# No other table is read.
_TABLES = frozenset({"session", "message", "part"})
_SESSION_COLUMNS = ("id", "parent_id", "directory", "title", "revert", "time_created", "time_updated")
# The reply that is being written is among a session's last messages. Prompts that wait for it stand after it.
_CHANGING_MESSAGES = 3
# Each session, with what tells whether it has changed. `session.time_updated` does not, since it can lag.
# The cost is a few seeks for each session, however long that is.
_SESSIONS = f"""
SELECT {{columns}}, last.id AS last_id, length(last.data) AS last_size, (
    SELECT group_concat(id || ' ' || time_updated || ' ' || (
        SELECT count(*) || ' ' || total(time_updated) FROM part WHERE message_id = latest.id
    ))
    FROM (
        SELECT id, time_updated FROM message WHERE session_id = session.id
        ORDER BY time_created DESC, id DESC LIMIT {_CHANGING_MESSAGES}
    ) AS latest
) AS latest_changes,
-- Two changes in one millisecond have the same time.
CASE WHEN instr(last.data, '"completed"') = 0 THEN (
    SELECT total(length(data)) FROM part WHERE message_id = last.id
) END AS unfinished_size
FROM session JOIN message AS last ON last.id = (
    SELECT id FROM message WHERE session_id = session.id ORDER BY time_created DESC, id DESC LIMIT 1
)
ORDER BY session.time_created, session.id
"""
# What is longer than a line may be is cut off, and so is reported as no JSON.
_DATA = f"substr(CAST(data AS BLOB), 1, {LINE_BYTES}) AS data"
_RECENT_MESSAGES = 20


def has_opencode_tables(path: Path) -> bool:
    with suppress(Unreadable), open_database(path, scratch=None) as database:
        return database.table_names() >= _TABLES
    return False


def has_session(path: Path, session_id: str) -> bool:
    """Whether the database has messages of this session. Raises `Unreadable` if it cannot tell."""
    if has_stranded_log(path):
        raise Unreadable("its write-ahead log has yet to be recovered; start opencode once")
    with _opened(path, scratch=None) as database:
        return bool(database and database.query("SELECT 1 FROM message WHERE session_id = ? LIMIT 1", session_id))


def latest_model(path: Path) -> Object | None:
    """The `providerID` and `modelID` of the last request that was answered, among the last that were made."""
    sql = f"SELECT {_DATA} FROM message ORDER BY rowid DESC LIMIT {_RECENT_MESSAGES}"
    with suppress(SessiondError), _opened(path, scratch=None) as database:
        for row in database.query(sql) if database else []:
            info = as_object(jsontext.loads(row["data"] or b"{}"))
            model = {name: as_text(info.get(name)) for name in ("providerID", "modelID")}
            if all(model.values()) and as_object(info.get("tokens")).get("output"):
                return model
    return None


@contextmanager
def open_feeds(source: Source) -> Generator[list[Feed]]:
    """Open the database, and give a feed for each conversation in it that has messages, oldest first."""
    with _opened(source.path, source.scratch) as database:
        yield [DatabaseFeed(source, database, row) for row in _session_rows(database)] if database else []


@contextmanager
def _opened(path: Path, scratch: Path | None) -> Generator[Database | None]:
    """None stands for a database that opencode has only just made, and that has no tables yet."""
    with open_database(path, scratch) as database:
        tables = database.table_names()
        if tables and (missing := _TABLES - tables):
            raise Unreadable(f"the database lacks opencode's table {min(missing)!r}")
        database.keep_to(_TABLES)
        yield database if tables else None


def _session_rows(database: Database) -> list[Object]:
    present = database.column_names("session")
    columns = (f"session.{name}" if name in present else f"NULL AS {name}" for name in _SESSION_COLUMNS)
    return database.query(_SESSIONS.format(columns=", ".join(columns)))


def place_in(path: Path, session_id: str) -> str:
    return f"{place_of(path)}#{session_id}"


def _checksum(value: Any) -> str:
    return f"{zlib.crc32(repr(value).encode()):08x}"


class DatabaseFeed:
    """A feed of one conversation in opencode's database. A position's offset is a message's time."""

    agent = "opencode"

    def __init__(self, source: Source, database: Database, row: Object) -> None:
        self.source = source
        self._database = database
        self._row = row
        self._session_id = as_text(row["id"])
        self._updated_at = row["time_updated"] if isinstance(row["time_updated"], int) else 0
        self.place = place_in(source.path, self._session_id)
        self.stamp = f"{_checksum(list(row.values()))}:{self._updated_at}"
        self._position: Position | None = None

    def has_only_grown(self, cursor: Cursor) -> bool:
        """True unless an older copy has been put in the database's place. `records` finds out about an undo."""
        _, _, updated_at = cursor.stamp.rpartition(":")
        return updated_at.isdecimal() and int(updated_at) <= self._updated_at

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        self._position = None
        messages = self._messages_from(start) if start else self._messages()
        yield 0, {"info": self._session_info(), "messages": []}
        for number, message in enumerate(messages, start.line if start else 1):
            check_cancelled()
            time = message["time_created"]
            has_offset = isinstance(time, int) and time >= 0
            fingerprint = self._fingerprint(message["id"], messages[-1]["id"])
            self._position = Position(time, number, fingerprint) if has_offset else None
            if record := self._message_record(number, as_text(message["id"]), time):
                yield number, record

    def position(self) -> Position | None:
        return self._position

    def _messages(self) -> list[Object]:
        sql = "SELECT id, time_created FROM message WHERE session_id = ? ORDER BY time_created, id"
        return self._database.query(sql, self._session_id)

    def _messages_from(self, start: Bookmark) -> list[Object]:
        """The messages from a bookmark on. It holds while no undo has come or gone, and the last message is left."""
        sql = (
            "SELECT id, time_created FROM message WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id"
        )
        messages = self._database.query(sql, self._session_id, start.offset)
        checksums = [_checksum(message["id"]) for message in messages]
        undo, first, last = start.fingerprint.split(":")
        if undo != _checksum(self._row["revert"]) or first not in checksums or last not in checksums:
            raise NeedsFullRead
        return messages[checksums.index(first) :]

    def _fingerprint(self, message_id: Any, last_id: Any) -> str:
        return ":".join(map(_checksum, (self._row["revert"], message_id, last_id)))

    def _session_info(self) -> Object:
        row = self._row
        revert = as_text(row["revert"]).encode()
        return {
            "id": self._session_id,
            "parentID": row["parent_id"],
            "directory": row["directory"],
            "title": row["title"],
            "time": {"created": row["time_created"]},
            "revert": self._parsed(0, f"the undo of {self._session_id}", revert) if revert else None,
        }

    def _message_record(self, number: int, message_id: str, time: Any) -> Object | None:
        """Each message is read by itself, so that no long read holds up opencode's checkpoints."""
        rows = self._database.query(f"SELECT {_DATA} FROM message WHERE id = ?", message_id)
        info = self._parsed(number, f"the message {message_id}", rows[0]["data"]) if rows else None
        if info is None:
            return None
        parts: list[Object] = []
        for row in self._database.query(f"SELECT id, {_DATA} FROM part WHERE message_id = ? ORDER BY id", message_id):
            if part := self._parsed(number, f"the part {row['id']}", row["data"]):
                parts.append(part)
        if isinstance(time, int):
            info["time"] = {"created": time} | as_object(info.get("time"))
        return {"info": info | {"id": message_id}, "parts": parts}

    def _parsed(self, number: int, what: str, data: bytes | None) -> Object | None:
        try:
            value = self.source.parse(number, data or b"")
        except SessiondError as error:
            self.source.problem(None, f"{what} is not imported: {error}")
            return None
        if not is_object(value):
            self.source.problem(None, f"{what} is not imported: it is no JSON object")
            return None
        return value
