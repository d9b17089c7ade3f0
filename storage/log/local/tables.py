"""The catalog's tables in a SQLite cache, and how a session is written to them."""

import zlib
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

import msgspec

from ....protocol.rules import Policy
from ....state.log.lookups import REF_PREFIX
from ....state.sessions import lifecycle
from ....state.sessions.session import Session
from ... import actions, records
from ...index.cache import Cache, CacheLost
from ...sessions import activity, bindings, rows, schedule, sources, timeline
from ...sessions.index_entries import EntryBatch
from ...sessions.rows import Snapshot, snapshot_at
from .line_names import LineNames

# Each session's running timer is stored, so a new kind of timer has the catalog rebuilt too.
_VERSION_WITH_TIMERS = zlib.crc32(repr((rows.VERSION, lifecycle.TIMED_SETTINGS)).encode()) >> 1
# `state` is the whole `Session`. `storage/sessions/rows.py` says what the other columns are.
_SCHEMA = """
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, version TEXT, key TEXT, key_since INTEGER, former_key TEXT, title TEXT, status TEXT,
    last_message_at INTEGER, last_seq INTEGER, cwd TEXT, parent TEXT, relation TEXT, learning_for TEXT,
    is_learning_backlog INTEGER, agent TEXT, host TEXT, project TEXT, entry TEXT, state BLOB
);
CREATE INDEX by_key ON sessions (key, key_since, id) WHERE key IS NOT NULL;
CREATE INDEX by_former_key ON sessions (former_key, key_since) WHERE former_key IS NOT NULL;
CREATE INDEX versions ON sessions (id, version);
CREATE INDEX by_title ON sessions (title);
CREATE INDEX by_recency ON sessions (last_message_at, id);
CREATE INDEX by_status ON sessions (status, last_message_at, id);
CREATE INDEX by_cwd ON sessions (cwd, last_message_at, id) WHERE cwd IS NOT NULL;
CREATE INDEX by_project ON sessions (project, last_message_at, id) WHERE project IS NOT NULL;
CREATE INDEX by_agent ON sessions (agent, last_message_at, id) WHERE agent IS NOT NULL;
CREATE INDEX by_host ON sessions (host, last_message_at, id) WHERE host IS NOT NULL;
CREATE INDEX by_parent ON sessions (parent, relation, last_message_at, id) WHERE parent IS NOT NULL;
CREATE INDEX by_learning ON sessions (is_learning_backlog, learning_for, last_message_at, id)
    WHERE learning_for IS NOT NULL;
CREATE TABLE counts (status TEXT PRIMARY KEY, sessions INTEGER) WITHOUT ROWID;
CREATE TRIGGER count_new AFTER INSERT ON sessions BEGIN
    INSERT INTO counts VALUES (new.status, 1) ON CONFLICT DO UPDATE SET sessions = sessions + 1;
END;
CREATE TRIGGER count_gone AFTER DELETE ON sessions BEGIN
    UPDATE counts SET sessions = sessions - 1 WHERE status = old.status;
END;
CREATE TABLE message_ids (session TEXT, id TEXT, seq INTEGER, PRIMARY KEY (session, id)) WITHOUT ROWID;
CREATE TABLE refs (ref TEXT, session TEXT, seq INTEGER, PRIMARY KEY (ref, session)) WITHOUT ROWID;
CREATE INDEX refs_of ON refs (session)
"""
# The tables that grow with a log, each with the columns that tell one session's rows apart.
_LINE_TABLES = {
    "message_ids": "id",
    "refs": "ref",
    "records": "seq",
    "record_tags": "seq, tag",
    "timeline": "type, seq",
    "owed_actions": "seq",
    "activity": "at, until",
}

_MOST_PENDING = 64
_MOST_RECENT = 256


def path_in(home: Path) -> Path:
    return home / "cache" / "catalog.sqlite"


class CatalogTables:
    """The catalog's SQLite file, with the latest sessions held in memory in front of it.

    A session's row is written only when a query needs it, so a run of appends costs one. So are the names of its
    lines, many in one statement. Any call may raise `CacheLost`. It is for the event loop's thread.
    """

    def __init__(self, home: Path) -> None:
        features = (actions, activity, bindings, records, schedule, sources, timeline)
        schemas = (_SCHEMA, *(feature.SCHEMA for feature in features))
        self.cache = Cache(path_in(home), "; ".join(schemas), _VERSION_WITH_TIMERS)
        # What each deadline, and the `next` of each entry, is worked out by.
        self.policy = Policy()
        # By id, the latest last.
        self._recent: dict[str, Snapshot] = {}
        # The ids of those whose rows are not written yet.
        self._pending: dict[str, None] = {}
        self._names = LineNames(self.cache)
        # By key: the recent session that has it, where no session has that key as its id.
        self._recent_holders: dict[str, str] = {}
        self._generation_in_memory = self.cache.generation

    @property
    def generation(self) -> int:
        """A number that goes up each time the contents are lost."""
        return self.cache.generation

    def _drop_memory_if_lost(self) -> None:
        if self._generation_in_memory != self.cache.generation:
            self._recent.clear()
            self._pending.clear()
            self._names.drop_from_memory()
            self._recent_holders.clear()
            self._generation_in_memory = self.cache.generation

    # Reading

    def run(self, statement: str, *values: object) -> list[Any]:
        """Run a statement, once the pending rows are written."""
        self.write_pending()
        return self.cache.run(statement, *values)

    def run_on_lines(self, statement: str, *values: object) -> list[Any]:
        """As `run`, for a statement on only tables that have no row for each session."""
        self._write_pending_names()
        return self.cache.run(statement, *values)

    def seq_of(self, session_id: str, name: str) -> int | None:
        """The seq of the session's line with this name."""
        self._drop_memory_if_lost()
        return self._names.seq_of(session_id, name)

    def decode(self, state: bytes) -> Session:
        try:
            return rows.decode_state(state)
        except (msgspec.DecodeError, TypeError, UnicodeDecodeError) as error:
            raise self.cache.reset_after(error) from error

    def get(self, session_id: str) -> Snapshot | None:
        self._drop_memory_if_lost()
        if recent := self._recent.get(session_id):
            return Snapshot(copy(recent.session), recent.head)
        for state, version in self.cache.run("SELECT state, version FROM sessions WHERE id = ?", session_id):
            return snapshot_at(self.decode(state), version)
        return None

    def holders(self, key: str) -> list[str]:
        """The ids of the sessions that claim a key, the latest first. There are several after a log was copied in."""
        found = self.run("SELECT id FROM sessions WHERE key = ? ORDER BY key_since DESC, id DESC", key)
        holders = [session_id for (session_id,) in found]
        if holders and holders[0] in self._recent and not self.get(key):
            self._recent_holders[key] = holders[0]
        return holders

    def recent_holder(self, key: str) -> str | None:
        """The id of the session with a key, if it is known with no query, and that no session has the key as its id."""
        self._drop_memory_if_lost()
        return self._recent_holders.get(key)

    def every_nth_id(self, step: int) -> list[str]:
        query = "SELECT id FROM sessions INDEXED BY versions WHERE id > ? ORDER BY id LIMIT 1 OFFSET ?"
        ids = [""]
        while found := self.run(query, ids[-1], step - 1):
            ids.append(found[0][0])
        return ids[1:]

    def version_page(self, after_id: str, last_id: str) -> str:
        """A line for each session in this range, with its id, a space and its log's version."""
        lines = "group_concat(id || ' ' || version, char(10))"
        query = f"SELECT {lines} FROM sessions INDEXED BY versions WHERE id > ? AND id <= ?"
        ((page,),) = self.run(query, after_id, last_id)
        return page or ""

    # Writing

    def put(self, session: Session, version: str) -> None:
        self._drop_memory_if_lost()
        before = self._recent.pop(session.id, None)
        has_same_key = before and before.session.key == session.key and before.session.key_since == session.key_since
        if not has_same_key:
            self._recent_holders.clear()
        self._recent[session.id] = snapshot_at(copy(session), version)
        self._pending[session.id] = None
        if len(self._pending) >= _MOST_PENDING:
            self.write_pending()
        if len(self._recent) > _MOST_RECENT:
            oldest_written = next(session_id for session_id in self._recent if session_id not in self._pending)
            del self._recent[oldest_written]

    def add_lines(self, session_id: str, batch: EntryBatch) -> None:
        """Index a stretch of a session's lines. Where it has one name twice, the later line has it."""
        self._drop_memory_if_lost()
        refs: list[tuple[str, str, int]] = []
        for name, seq in batch.names:
            if name.startswith(REF_PREFIX):
                refs.append((name.removeprefix(REF_PREFIX), session_id, seq))
            else:
                self._names.add(session_id, name, seq)
        if refs:
            self.cache.insert("REPLACE INTO refs", refs)
        if batch.marks:
            activity.add(self.cache, session_id, batch.marks)
        if batch.events:
            rows.add_events(self.cache, session_id, batch.events)

    def _write_pending_names(self) -> None:
        """It comes before a session's row is written. After a crash, the row vouches for all of its lines' names."""
        self._drop_memory_if_lost()
        self._names.write_pending()

    def write_pending(self) -> None:
        self._write_pending_names()
        pending = self._pending
        self._pending = {}
        for session_id in pending:
            self._write(self._recent[session_id])

    def _write(self, snapshot: Snapshot) -> None:
        session = snapshot.session
        columns = rows.columns_of(session, self.policy)
        columns |= {"version": snapshot.head.version, "state": rows.encode_state(session)}
        self.cache.run("DELETE FROM sessions WHERE id = ?", session.id)
        self._insert("sessions", columns)
        self._insert("schedule", {"session": session.id} | schedule.columns_of(session, self.policy))
        rows.add_details(self.cache, session)

    def _insert(self, table: str, columns: dict[str, object]) -> None:
        placeholders = ", ".join("?" * len(columns))
        self.cache.run(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders})", *columns.values())

    def rewrite(self, session_id: str) -> None:
        """Write a session's rows again, by the policy in force."""
        self._write_pending_names()
        if snapshot := self.get(session_id):
            self._write(snapshot)

    def invalidate(self, session_id: str) -> None:
        """Take away a session's version, so that its log is replayed when it is next used."""
        self.run("UPDATE sessions SET version = '' WHERE id = ?", session_id)
        self._drop_from_memory(session_id)

    def forget(self, session_id: str) -> None:
        self.run("DELETE FROM sessions WHERE id = ?", session_id)
        self.cache.run("DELETE FROM sources WHERE session = ?", session_id)
        self.cache.run("DELETE FROM unknown_totals WHERE records = 0")
        self._drop_from_memory(session_id)
        self.forget_lines(session_id)

    def forget_some_lines(self, session_id: str, limit: int) -> bool:
        """Delete up to so many of a session's rows from each table of lines, and say whether there may be more."""
        self._write_pending_names()
        has_more = False
        for table, key in _LINE_TABLES.items():
            some = f"SELECT {key} FROM {table} WHERE session = ?1 LIMIT ?2"
            self.cache.run(f"DELETE FROM {table} WHERE session = ?1 AND ({key}) IN ({some})", session_id, limit)
            has_more |= self.cache.run("SELECT changes()") == [(limit,)]
        return has_more

    def forget_lines(self, session_id: str) -> None:
        self._write_pending_names()
        for table in _LINE_TABLES:
            self.cache.run(f"DELETE FROM {table} WHERE session = ?", session_id)

    def _drop_from_memory(self, session_id: str) -> None:
        self._recent.pop(session_id, None)
        self._recent_holders.clear()

    def commit(self) -> None:
        self.write_pending()
        self.cache.commit()

    def close(self) -> None:
        with suppress(CacheLost):
            self.write_pending()
        self.cache.close()
