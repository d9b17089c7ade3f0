"""OpenClaw's live SQLite database, read without writing to it or making a file beside it."""

import io
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import zstandard

from .....protocol.errors import SessiondError
from .....protocol.jsontext import Object, is_object
from .....state.log.events import Bookmark, Cursor
from ....imports.source import Source, Unreadable
from ...feeds import Feed, NeedsFullRead, Position, place_of
from ...fields import mapping, objects, text
from ...reader import Metadata

_PAGE = 500
_ENDS = "SELECT session_id, max(seq) AS seq FROM transcript_events GROUP BY session_id"
# The same by one seek for each session, where that would go through every event.
_ENDS_BY_INDEX = """
WITH RECURSIVE ids(id) AS (
    SELECT min(session_id) FROM transcript_events
    UNION ALL
    SELECT (SELECT min(session_id) FROM transcript_events WHERE session_id > ids.id) FROM ids WHERE id NOT NULL
)
SELECT id AS session_id, (SELECT max(seq) FROM transcript_events WHERE session_id = ids.id) AS seq
FROM ids WHERE id NOT NULL
"""


@contextmanager
def _opened(source: Source) -> Generator[sqlite3.Connection]:
    """Even a read-only connection would make the -wal and -shm files, and write to the latter."""
    path = source.path.resolve()
    with ExitStack() as stack:
        if not os.path.exists(f"{path}-wal"):
            how = "immutable=1"
        elif os.path.exists(f"{path}-shm"):
            how = "mode=ro&readonly_shm=1"
        else:
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=source.scratch)), "copy")
            for suffix in ("", "-wal"):
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
            path, how = copy, "mode=rw"
        database = sqlite3.connect(f"file:{quote(os.fsencode(path))}?{how}", uri=True, check_same_thread=False)
        database.row_factory = lambda cursor, row: dict(zip((one[0] for one in cursor.description), row, strict=True))
        database.text_factory = partial(bytes.decode, errors="replace")
        yield stack.enter_context(closing(database))


class Database:
    def __init__(self, source: Source, connection: sqlite3.Connection) -> None:
        self.source, self._connection = source, connection
        self._tables = {row["name"] for row in self.rows("SELECT name FROM sqlite_master")}
        if "transcript_events" not in self._tables:
            raise Unreadable("it is a database, but has no transcripts of OpenClaw's")

    def rows(self, query: str, *values: Any) -> list[Object]:
        try:
            return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise Unreadable(f"the database cannot be read: {error}") from None

    def _table(self, name: str, key: str, *wanted: str) -> dict[str, Object]:
        """Those of the columns that this version has."""
        present = {row["name"] for row in self.rows("SELECT name FROM pragma_table_info(?)", name)}
        if key not in present:
            return {}
        columns = ", ".join(column for column in (key, *wanted) if column in present)
        return {text(row[key]): row for row in self.rows(f"SELECT {columns} FROM {name}")}

    def feeds(self) -> list["RowFeed"]:
        """Oldest first."""
        windows = self._table(
            "session_windows", "session_id", "session_key", "spawned_by", "display_name", "created_at"
        )
        nodes = self._table(
            "session_nodes", "session_key", "current_session_id", "label", "display_name", "fork_source_session_id"
        )
        rewrites = self._table("transcript_rewrite_watermarks", "session_id", "generation")
        ends = self.rows(_ENDS_BY_INDEX if self.rows("SELECT 1 FROM pragma_index_list('transcript_events')") else _ENDS)

        def created(session: str) -> int:
            return time if isinstance(time := windows.get(session, {}).get("created_at"), int) else 0

        by_key: dict[str, list[str]] = {}
        for session in sorted(windows, key=created):
            by_key.setdefault(text(windows[session].get("session_key")), []).append(session)
        feeds: list[RowFeed] = []
        for session, last in sorted(
            ((text(end["session_id"]), end["seq"]) for end in ends), key=lambda end: created(end[0])
        ):
            window = windows.get(session, {})
            key = text(window.get("session_key"))
            metadata = Metadata(id=session, title=text(window.get("display_name")))
            node = nodes.get(key, {})
            if key and node.get("current_session_id", by_key[key][-1]) == session:
                metadata.key, metadata.title = (
                    key,
                    text(node.get("label") or node.get("display_name")) or metadata.title,
                )
            # A key has had several sessions. The parent is the one that had it at the time.
            if spawners := by_key.get(text(window.get("spawned_by")) or "\0"):
                metadata.parent = [one for one in spawners if one == spawners[0] or created(one) <= created(session)][
                    -1
                ]
                metadata.relation = "subagent"
            elif metadata.key and (forked := text(node.get("fork_source_session_id"))):
                metadata.parent, metadata.relation = forked, "fork"
            feeds.append(RowFeed(self, metadata, key, str(rewrites.get(session, {}).get("generation")), last))
        return feeds

    def events(self, session: str, first: int = 0) -> Iterator[tuple[int, bytes, Object]]:
        """A page at a time, so that no long read keeps OpenClaw from folding its write-ahead log."""
        query = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?"
        while rows := self.rows(query, session, first, _PAGE):
            for row in rows:
                if not isinstance(seq := row["seq"], int):
                    raise Unreadable(f"the database has an event of {session} whose seq is no number")
                first, raw = seq + 1, text(row.get("event_json")).encode()
                try:
                    if isinstance(packed := row.get("event_zstd"), bytes) and packed:
                        raw = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed)).read()
                    event = self.source.parse(seq, raw)
                except (SessiondError, zstandard.ZstdError) as error:
                    self.source.problem(None, f"event {seq} of {session} is not imported: {error}")
                    continue
                if is_object(event):
                    yield seq, raw, event


@contextmanager
def open_feeds(source: Source) -> Generator[list[Feed]]:
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(_opened(source))
        except sqlite3.Error as error:
            raise Unreadable(f"the database cannot be opened: {error}") from None
        yield list(Database(source, connection).feeds())


def _checksum(metadata: Metadata) -> int:
    """The checksum of what the tables say of a conversation. It goes into stored stamps, so the text is fixed."""
    described = (
        f"Facts(agent=None, id={metadata.id!r}, name=None, cwd=None, parent={metadata.parent!r},"
        f" relation={metadata.relation!r}, title={metadata.title!r}, key={metadata.key!r}, created=None, roots=[])"
    )
    return zlib.crc32(described.encode())


class RowFeed:
    agent = "openclaw"

    def __init__(self, database: Database, metadata: Metadata, key: str, generation: str, last_seq: int) -> None:
        self._database, self._key, self._generation = database, key, generation
        self.source, self.metadata = database.source, metadata
        self.place = f"{place_of(self.source.path)}#{metadata.id}"
        self.stamp = f"{generation}/{_checksum(metadata):08x}:{last_seq}"
        self._position: Position | None = None

    def has_only_grown(self, cursor: Cursor) -> bool:
        return cursor.stamp.rpartition(":")[0] == self.stamp.rpartition(":")[0]

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        for seq, raw, event in self._database.events(self.metadata.id or "", start.offset if start else 0):
            self._position = Position(seq, seq, f"{zlib.crc32(raw):08x}")
            if start and self._position != (start.offset, start.line, start.fingerprint):
                break
            start = None
            yield seq, event
        if start:
            raise NeedsFullRead

    def position(self) -> Position | None:
        return self._position

    def task(self) -> str:
        """What its parent asked of it."""
        tasks: dict[str, str] = {}
        for _, _, event in self._database.events(self.metadata.parent or ""):
            message = mapping(event.get("message"))
            for part in objects(message.get("content")):
                if part.get("name") == "sessions_spawn":
                    tasks[text(part.get("id"))] = text(mapping(part.get("arguments")).get("task"))
            if mapping(message.get("details")).get("childSessionKey") == self._key:
                return tasks.get(text(message.get("toolCallId")), "")
        return ""
