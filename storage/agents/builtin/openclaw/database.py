"""Reading OpenClaw's live SQLite database.

In its tables, a session is one conversation, and a key names a series of them.
"""

import io
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import zstandard

from .....protocol.errors import SessiondError
from .....protocol.jsontext import Object, is_object
from .....protocol.limits import LINE_BYTES
from .....state.log.events import Bookmark, Cursor
from ....imports.report import Unreadable
from ....imports.source import Source
from ...database import Database, open_database
from ...feeds import Feed, NeedsFullRead, Position, place_of
from ...fields import as_object, as_objects, as_text
from ...reader import Metadata

_PAGE_ROWS = 500
_LAST_SEQS = "SELECT session_id, max(seq) AS seq FROM transcript_events GROUP BY session_id"
# The same by one seek for each session, where that would go through every event. It needs an index.
_LAST_SEQS_BY_INDEX = """
WITH RECURSIVE ids(id) AS (
    SELECT min(session_id) FROM transcript_events
    UNION ALL
    SELECT (SELECT min(session_id) FROM transcript_events WHERE session_id > ids.id) FROM ids WHERE id NOT NULL
)
SELECT id AS session_id, (SELECT max(seq) FROM transcript_events WHERE session_id = ids.id) AS seq
FROM ids WHERE id NOT NULL
"""


@contextmanager
def open_feeds(source: Source) -> Generator[list[Feed]]:
    """Open the database, and give a feed for each conversation in it, oldest first."""
    with open_database(source.path, source.scratch) as database:
        yield _feeds_of(_Database(source, database))


class _Event(NamedTuple):
    """A row of `transcript_events`, which is what a line is in a transcript file."""

    seq: int
    raw: bytes
    record: Object


class _Database:
    """An open database of any version of OpenClaw's."""

    def __init__(self, source: Source, database: Database) -> None:
        self.source = source
        self._database = database
        if "transcript_events" not in database.table_names():
            raise Unreadable("it is a database, but has no transcripts of OpenClaw's or opencode's")

    def table(self, name: str, key_column: str, *columns: str) -> dict[str, Object]:
        """A table's rows by their key, with those of the columns that this version has."""
        present = self._database.column_names(name)
        if key_column not in present:
            return {}
        selected = ", ".join(column for column in (key_column, *columns) if column in present)
        return {as_text(row[key_column]): row for row in self._database.query(f"SELECT {selected} FROM {name}")}

    def last_seqs(self) -> list[Object]:
        """A row with `session_id` and the last `seq` for each session that has events."""
        has_index = self._database.query("SELECT 1 FROM pragma_index_list('transcript_events')")
        return self._database.query(_LAST_SEQS_BY_INDEX if has_index else _LAST_SEQS)

    def events(self, session_id: str, first_seq: int = 0) -> Iterator[_Event]:
        """Yield a session's events. They are read in pages, so that no long read holds up OpenClaw's checkpoints."""
        sql = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?"
        while rows := self._database.query(sql, session_id, first_seq, _PAGE_ROWS):
            for row in rows:
                seq = row["seq"]
                if not isinstance(seq, int):
                    raise Unreadable(f"the database has an event of {session_id} whose seq is no number")
                first_seq = seq + 1
                try:
                    raw = _json_of(row)
                    record = self.source.parse(seq, raw)
                except (SessiondError, zstandard.ZstdError) as error:
                    self.source.problem(None, f"event {seq} of {session_id} is not imported: {error}")
                    continue
                if is_object(record):
                    yield _Event(seq, raw, record)


def _json_of(row: Object) -> bytes:
    compressed = row.get("event_zstd")
    if isinstance(compressed, bytes) and compressed:
        return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(compressed)).read(LINE_BYTES)
    return as_text(row.get("event_json")).encode()


class _SessionTables:
    """What the database says of its sessions, apart from their events."""

    def __init__(self, database: _Database) -> None:
        # A window is a session, and a node is a key.
        self._windows = database.table(
            "session_windows", "session_id", "session_key", "spawned_by", "display_name", "created_at"
        )
        self._nodes = database.table(
            "session_nodes", "session_key", "current_session_id", "label", "display_name", "fork_source_session_id"
        )
        self._rewrites = database.table("transcript_rewrite_watermarks", "session_id", "generation")
        # Oldest first.
        self._sessions_by_key: dict[str, list[str]] = {}
        for session_id in sorted(self._windows, key=self.created_at):
            if key := self.key_of(session_id):
                self._sessions_by_key.setdefault(key, []).append(session_id)

    def created_at(self, session_id: str) -> int:
        time = self._windows.get(session_id, {}).get("created_at")
        return time if isinstance(time, int) else 0

    def key_of(self, session_id: str) -> str:
        """The key that the session has, or once had."""
        return as_text(self._windows.get(session_id, {}).get("session_key"))

    def generation_of(self, session_id: str) -> str:
        """A value that changes whenever OpenClaw rewrites the session's events."""
        return str(self._rewrites.get(session_id, {}).get("generation"))

    def metadata_of(self, session_id: str) -> Metadata:
        window = self._windows.get(session_id, {})
        metadata = Metadata(id=session_id, title=as_text(window.get("display_name")))
        key = self.key_of(session_id)
        node = self._nodes.get(key, {})
        has_key = key and node.get("current_session_id", self._sessions_by_key[key][-1]) == session_id
        if has_key:
            metadata.key = key
            metadata.title = as_text(node.get("label") or node.get("display_name")) or metadata.title
        spawner_id = self._holder_of(as_text(window.get("spawned_by")), self.created_at(session_id))
        forked_from = as_text(node.get("fork_source_session_id"))
        if spawner_id is not None:
            metadata.set_parent(spawner_id, "subagent")
        elif has_key and forked_from:
            metadata.set_parent(forked_from, "fork")
        return metadata

    def _holder_of(self, key: str, time: int) -> str | None:
        """The session that had the key at this time, or else the first that had it."""
        session_ids = self._sessions_by_key.get(key)
        if not session_ids:
            return None
        for session_id in reversed(session_ids):
            if self.created_at(session_id) <= time:
                return session_id
        return session_ids[0]


def _feeds_of(database: _Database) -> list[Feed]:
    tables = _SessionTables(database)
    rows = database.last_seqs()
    rows.sort(key=lambda row: tables.created_at(as_text(row["session_id"])))
    return [DatabaseFeed(database, tables, as_text(row["session_id"]), row["seq"]) for row in rows]


def _checksum(metadata: Metadata) -> int:
    """The checksum of what the tables say of a conversation. It goes into stored stamps, so the text is fixed."""
    described = (
        f"Facts(agent=None, id={metadata.id!r}, name=None, cwd=None, parent={metadata.parent!r},"
        f" relation={metadata.relation!r}, title={metadata.title!r}, key={metadata.key!r}, created=None, roots=[])"
    )
    return zlib.crc32(described.encode())


class DatabaseFeed:
    """A feed of one conversation's events in OpenClaw's database."""

    agent = "openclaw"

    def __init__(self, database: _Database, tables: _SessionTables, session_id: str, last_seq: int) -> None:
        self.source = database.source
        self.metadata = tables.metadata_of(session_id)
        self.place = f"{place_of(self.source.path)}#{session_id}"
        # The part of the stamp that an append does not change.
        self._version = f"{tables.generation_of(session_id)}/{_checksum(self.metadata):08x}"
        self.stamp = f"{self._version}:{last_seq}"
        self._database = database
        self._session_id = session_id
        self._key = tables.key_of(session_id)
        self._position: Position | None = None

    def has_only_grown(self, cursor: Cursor) -> bool:
        version, _, _ = cursor.stamp.rpartition(":")
        return version == self._version

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        unconfirmed = start
        for event in self._database.events(self._session_id, start.offset if start else 0):
            self._position = Position(event.seq, event.seq, f"{zlib.crc32(event.raw):08x}")
            if unconfirmed and not self._position.matches(unconfirmed):
                raise NeedsFullRead
            unconfirmed = None
            yield event.seq, event.record
        if unconfirmed:
            raise NeedsFullRead

    def position(self) -> Position | None:
        return self._position

    def task_from_parent(self) -> str:
        """The task in the parent's call that spawned this sub-agent."""
        tasks_by_call: dict[str, str] = {}
        for event in self._database.events(self.metadata.parent or ""):
            message = as_object(event.record.get("message"))
            for part in as_objects(message.get("content")):
                if part.get("name") == "sessions_spawn":
                    tasks_by_call[as_text(part.get("id"))] = as_text(as_object(part.get("arguments")).get("task"))
            if as_object(message.get("details")).get("childSessionKey") == self._key:
                return tasks_by_call.get(as_text(message.get("toolCallId")), "")
        return ""
