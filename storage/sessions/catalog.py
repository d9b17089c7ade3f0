"""What each log comes to, indexed for lookups, lists and timers."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.settings import Settings
from ...state.log.lookups import REF
from ...state.sessions import lifecycle
from ...state.sessions.session import Session
from .. import records
from ..index.cache import Cache, CacheLost
from . import timeline

# Raise it when the tables, the token estimate or `Session.apply` change: the catalog is then rebuilt.
_VERSION = 9
_SCHEMA = """
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, stamp TEXT, key TEXT, key_since INTEGER, former_key TEXT, title TEXT, status TEXT,
    last_message_at INTEGER, timer TEXT, timer_since INTEGER, cwd TEXT, parent TEXT, relation TEXT, learning_for TEXT,
    agent TEXT, entry BLOB, state BLOB
);
CREATE INDEX by_key ON sessions (key, key_since, id) WHERE key IS NOT NULL;
CREATE INDEX by_former_key ON sessions (former_key, key_since) WHERE former_key IS NOT NULL;
CREATE INDEX stamps ON sessions (id, stamp);
CREATE INDEX by_title ON sessions (title);
CREATE INDEX by_recency ON sessions (last_message_at, id);
CREATE INDEX by_status ON sessions (status, last_message_at, id);
CREATE INDEX by_timer ON sessions (timer, timer_since) WHERE timer IS NOT NULL;
CREATE INDEX by_cwd ON sessions (cwd, last_message_at, id) WHERE cwd IS NOT NULL;
CREATE INDEX by_agent ON sessions (agent, last_message_at, id) WHERE agent IS NOT NULL;
CREATE INDEX by_parent ON sessions (parent, relation, last_message_at, id) WHERE parent IS NOT NULL;
CREATE INDEX by_learning ON sessions (learning_for, last_message_at, id) WHERE learning_for IS NOT NULL;
CREATE TABLE counts (status TEXT PRIMARY KEY, sessions INTEGER) WITHOUT ROWID;
CREATE TRIGGER count_new AFTER INSERT ON sessions BEGIN
    INSERT INTO counts VALUES (new.status, 1) ON CONFLICT DO UPDATE SET sessions = sessions + 1;
END;
CREATE TRIGGER count_gone AFTER DELETE ON sessions BEGIN
    UPDATE counts SET sessions = sessions - 1 WHERE status = old.status;
END;
CREATE TABLE message_ids (session TEXT, id TEXT, seq INTEGER, PRIMARY KEY (session, id)) WITHOUT ROWID;
CREATE TABLE sources (source TEXT, session TEXT, PRIMARY KEY (source, session)) WITHOUT ROWID;
CREATE TABLE cursors (place TEXT, session TEXT, stamp TEXT, PRIMARY KEY (place, session)) WITHOUT ROWID;
CREATE INDEX cursors_of ON cursors (session);
CREATE TABLE unknown (session TEXT, agent TEXT, type TEXT, records INTEGER, PRIMARY KEY (session, type)) WITHOUT ROWID;
CREATE TABLE unknown_totals (agent TEXT, type TEXT, records INTEGER, PRIMARY KEY (agent, type)) WITHOUT ROWID;
CREATE TRIGGER unknown_new AFTER INSERT ON unknown BEGIN
    INSERT INTO unknown_totals VALUES (new.agent, new.type, new.records)
    ON CONFLICT DO UPDATE SET records = records + new.records;
END;
CREATE TRIGGER unknown_gone AFTER DELETE ON unknown BEGIN
    UPDATE unknown_totals SET records = records - old.records WHERE agent = old.agent AND type = old.type;
END;
CREATE TABLE bindings (session TEXT PRIMARY KEY, space TEXT, name TEXT, kind TEXT, at INTEGER) WITHOUT ROWID;
CREATE INDEX by_name ON bindings (space, name, at);
CREATE INDEX in_space ON bindings (space, at, session);
CREATE INDEX in_group ON bindings (space, kind, at, session);
CREATE TABLE refs (ref TEXT, session TEXT, seq INTEGER, PRIMARY KEY (ref, session)) WITHOUT ROWID;
CREATE INDEX refs_of ON refs (session);
CREATE TRIGGER source_gone AFTER DELETE ON sessions BEGIN
    DELETE FROM bindings WHERE session = old.id;
    DELETE FROM cursors WHERE session = old.id;
    DELETE FROM unknown WHERE session = old.id;
END
"""
# A timer is stored as its start and the name of its setting, so a change of settings rewrites no row.
# This one is a deadline in itself: a session with timer settings of its own, or a retry.
_FIXED = "fixed"
_LAST = 2**63 - 1
_MOST_UNWRITTEN, _MOST_RECENT = 64, 256

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Session).decode


class Known(NamedTuple):
    session: Session
    # Of the log when it came to that.
    stamp: str


class Selection(NamedTuple):
    statuses: Sequence[str] = ()
    since: int = -_LAST
    # A time and an id, from just under which to go on.
    below: tuple[int, str] = (_LAST, "")
    cwd: str | None = None
    parent: str | None = None
    relation: str | None = None
    # Without the sub-agents whose parents are here.
    top_level: bool = False
    agent: str | None = None


def is_indexed(line: Object) -> bool:
    """Whether `Catalog.add_events` wants it."""
    return records.belongs(line) or timeline.belongs(line)


class Catalog:
    def __init__(self, path: Path) -> None:
        self.cache = Cache(path, f"{_SCHEMA}; {records.SCHEMA}; {timeline.SCHEMA}", _VERSION)
        self.ledger, self.milestones = records.RecordsIndex(self.cache), timeline.Milestones(self.cache)
        # The latest that were written, the ids of those not in the tables yet, and the holders of the latest keys.
        self._recent: dict[str, Known] = {}
        self._unwritten: dict[str, None] = {}
        self._holders: dict[str, list[str]] = {}
        self._generation = self.cache.generation

    def _check_generation(self) -> None:
        if self._generation != self.cache.generation:
            self._recent, self._unwritten, self._holders, self._generation = {}, {}, {}, self.cache.generation

    def _flush(self) -> None:
        self._check_generation()
        unwritten, self._unwritten = self._unwritten, {}
        for session_id in unwritten:
            self._write(*self._recent[session_id])

    def _run(self, statement: str, *values: object) -> list[Any]:
        self._flush()
        return self.cache.run(statement, *values)

    def commit(self) -> None:
        self._flush()
        self.cache.commit()

    def close(self) -> None:
        with suppress(CacheLost):
            self._flush()
        self.cache.close()

    def _session(self, state: bytes) -> Session:
        try:
            return _decode(state)
        except (msgspec.DecodeError, TypeError, UnicodeDecodeError) as error:
            raise self.cache.lose(error) from error

    def _sessions(self, condition: str, *values: object) -> list[Session]:
        return [self._session(state) for (state,) in self._run(f"SELECT state FROM sessions {condition}", *values)]

    def get(self, session_id: str) -> Known | None:
        self._check_generation()
        if known := self._recent.get(session_id):
            return Known(copy(known.session), known.stamp)
        rows = self.cache.run("SELECT state, stamp FROM sessions WHERE id = ?", session_id)
        return Known(self._session(rows[0][0]), rows[0][1]) if rows else None

    def put(self, session: Session, stamp: str) -> None:
        """Its row is written when a query needs it, so a run of appends costs one."""
        self._check_generation()
        before = self._recent.pop(session.id, None)
        if not before or (before.session.key, before.session.key_since) != (session.key, session.key_since):
            self._holders.clear()
        self._recent[session.id], self._unwritten[session.id] = Known(copy(session), stamp), None
        if len(self._unwritten) >= _MOST_UNWRITTEN:
            self._flush()
        if len(self._recent) > _MOST_RECENT:
            del self._recent[next(one for one in self._recent if one not in self._unwritten)]

    def _write(self, session: Session, stamp: str) -> None:
        running = lifecycle.timer(session)
        timer, since = (running.setting, running.since) if running else (None, None)
        if running and running.setting in session.settings:
            since = lifecycle.deadline(session, Settings())
            timer = None if since is None else _FIXED
        self.cache.run("DELETE FROM sessions WHERE id = ?", session.id)
        self.cache.run(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(session.id, stamp, session.key, session.key_since, session.former_key),
            *(session.title and session.title.casefold(), session.status, session.last_message_at),
            *(timer, since, session.cwd, session.parent_id, session.relation, session.learning_for, session.agent),
            *(jsontext.dumps(session.entry()), _encode(session)),
        )
        if session.sources:
            self.cache.run_many(
                "INSERT OR IGNORE INTO sources VALUES (?, ?)", ((source, session.id) for source in session.sources)
            )
        if session.binding:
            self.cache.run("INSERT INTO bindings VALUES (?, ?, ?, ?, ?)", session.id, *session.binding[:4])
        if session.source:
            cursors = ((cursor.place, session.id, cursor.stamp) for cursor in session.cursors)
            self.cache.run_many("INSERT INTO cursors VALUES (?, ?, ?)", cursors)
            unknown = ((session.id, session.source.agent, *pair) for pair in session.unknown.items())
            self.cache.run_many("INSERT INTO unknown VALUES (?, ?, ?, ?)", unknown)

    def forget(self, session_id: str) -> None:
        self._run("DELETE FROM sessions WHERE id = ?", session_id)
        self._drop(session_id)
        self.forget_lines(session_id)

    def _drop(self, session_id: str) -> None:
        self._recent.pop(session_id, None)
        self._holders.clear()

    def scrub(self) -> None:
        """Leave no trace of the sessions that it has forgotten."""
        for table in ("sources", "message_ids", "refs", "ledger", "milestones"):
            self._run(f"DELETE FROM {table} WHERE session NOT IN (SELECT id FROM sessions)")
        self._run("DELETE FROM unknown_totals WHERE records = 0")
        self.cache.scrub()

    def last_seqs(self) -> dict[str, int]:
        return dict(self._run("SELECT id, json_extract(CAST(state AS TEXT), '$.last_seq') FROM sessions"))

    def having_ref(self, ref: str) -> list[str]:
        return [session_id for (session_id,) in self._run("SELECT session FROM refs WHERE ref = ?", ref)]

    def invalidate(self, session_id: str) -> None:
        """Have the log replayed when it is next used."""
        self._run("UPDATE sessions SET stamp = '' WHERE id = ?", session_id)
        self._drop(session_id)

    def stamps_after(self, after_id: str, limit: int) -> list[tuple[str, str]]:
        return self._run(
            "SELECT id, stamp FROM sessions INDEXED BY stamps WHERE id > ? ORDER BY id LIMIT ?", after_id, limit
        )

    def counts(self) -> dict[str, int]:
        return dict(self._run("SELECT status, sessions FROM counts"))

    def agents(self) -> dict[str, int]:
        return dict(self._run("SELECT agent, count(*) FROM sessions WHERE agent IS NOT NULL GROUP BY agent"))

    def last_active(self, since: int, before: int) -> int:
        """How many have their last message in that time."""
        query = "SELECT count(*) FROM sessions WHERE last_message_at >= ? AND last_message_at < ?"
        return self._run(query, since, before)[0][0]

    def holders(self, key: str) -> list[str]:
        """The latest to take the key comes first. There are several only after a log was copied in."""
        if held := self.recent_holders(key):
            return held
        rows = self._run("SELECT id FROM sessions WHERE key = ? ORDER BY key_since DESC, id DESC", key)
        held = [session_id for (session_id,) in rows]
        # An id that is spelled like the key comes before it.
        if held and held[0] in self._recent and not self.get(key):
            self._holders[key] = held
        return held

    def recent_holders(self, key: str) -> list[str]:
        """Empty unless it is known with no query, and that no session has it as its id."""
        self._check_generation()
        return self._holders.get(key, [])

    def displaced(self) -> list[str]:
        """Sessions that claim a key which another took later."""
        shared = self._run("SELECT key FROM sessions WHERE key IS NOT NULL GROUP BY key HAVING count(*) > 1")
        return [session_id for (key,) in shared for session_id in self.holders(key)[1:]]

    def last_holder(self, former_key: str) -> list[Session]:
        return self._sessions("WHERE former_key = ? ORDER BY key_since DESC LIMIT 1", former_key)

    def with_prefix(self, prefix: str, limit: int) -> list[Session]:
        return self._sessions("WHERE id >= ? AND id < ? LIMIT ?", prefix, prefix + "\x7f", limit)

    def with_title(self, title: str, limit: int) -> list[Session]:
        return self._sessions("WHERE title = ? LIMIT ?", title.casefold(), limit)

    def with_source(self, source: str, limit: int = -1) -> list[Session]:
        found = self._sessions("WHERE id IN (SELECT session FROM sources WHERE source = ? LIMIT ?)", source, limit)
        return [session for session in found if source in session.sources]

    def with_cursor(self, place: str) -> list[Session]:
        return self._sessions("WHERE id IN (SELECT session FROM cursors WHERE place = ?)", place)

    def bound(self, space: str, name: str) -> list[Session]:
        """There are several only after a log was copied in, and then the latest comes first."""
        joined = "JOIN bindings ON session = id WHERE space = ? AND name = ? ORDER BY at DESC, id DESC"
        return self._sessions(joined, space, name)

    def bindings(self, space: str, group: str | None, below: tuple[int, str], limit: int) -> list[tuple[int, str]]:
        """Their times and sessions, latest first."""
        query = f"SELECT at, session FROM bindings WHERE space = ?1 {'' if group is None else 'AND kind = ?2'}"
        page = "AND (at, session) < (?3, ?4) ORDER BY at DESC, session DESC LIMIT ?5"
        return self._run(f"{query} {page}", space, group, *below, limit)

    def with_ref(self, space: str, ref: str) -> tuple[str, int] | None:
        query = "SELECT session, refs.seq FROM refs CROSS JOIN bindings USING (session) WHERE ref = ? AND space = ?"
        return next(iter(self._run(f"{query} LIMIT 1", ref, space)), None)

    def learning_due(self, scope: str | None) -> list[tuple[str, str]]:
        """Sessions and their scopes, oldest first."""
        query = f"SELECT id, learning_for FROM sessions WHERE learning_for {'>' if scope is None else '='} ?"
        return self._run(f"{query} ORDER BY learning_for, last_message_at, id", scope or "")

    def has_read(self, place: str, stamp: str) -> bool:
        return bool(self._run("SELECT 1 FROM cursors WHERE place = ? AND stamp = ?", place, stamp))

    def sessions_under(self, path: str) -> int:
        """How many were read from this file or database, or from under this folder."""
        ranges = "place = ?1 OR place > ?1 || '/' AND place < ?1 || '0' OR place > ?1 || '#' AND place < ?1 || '$'"
        return self._run(f"SELECT count(DISTINCT session) FROM cursors WHERE {ranges}", path)[0][0]

    def unknown_records(self) -> list[tuple[str, str, int]]:
        """Agent, type and number."""
        return self._run("SELECT * FROM unknown_totals WHERE records > 0 ORDER BY records DESC, agent, type")

    def subagents(self, session_id: str) -> int:
        query = "SELECT count(*) FROM sessions WHERE parent = ? AND relation = 'subagent'"
        return self._run(query, session_id)[0][0]

    def latest(self, limit: int, only: Selection) -> list[Session]:
        """Latest message first."""
        conditions = ["last_message_at >= ?", "(last_message_at, id) < (?, ?)"]
        values: list[object] = [only.since, *only.below]
        for column in ("cwd", "parent", "relation", "agent"):
            if (value := getattr(only, column)) is not None:
                conditions.append(f"{column} = ?")
                values.append(value)
        if only.top_level:
            has_parent = "EXISTS (SELECT 1 FROM sessions AS above WHERE above.id = sessions.parent)"
            conditions.append(f"NOT (relation IS 'subagent' AND {has_parent})")
        page = " AND ".join(conditions) + " ORDER BY last_message_at DESC, id DESC LIMIT ?"
        if not only.statuses:
            return self._sessions(f"WHERE {page}", *values, limit)
        found = [
            session
            for status in set(only.statuses)
            for session in self._sessions(f"WHERE status = ? AND {page}", status, *values, limit)
        ]
        return sorted(found, key=lambda session: (session.last_message_at, session.id), reverse=True)[:limit]

    def entries(self, after_id: str, limit: int) -> tuple[list[bytes], str]:
        """A page of entries as JSON, in order of id, and the id to go on after."""
        # As one row. Each row lets another thread in, and beside a compaction a page of them would hold up the loop.
        page = "SELECT CAST(entry AS TEXT) AS entry, id FROM sessions WHERE id > ? ORDER BY id LIMIT ?"
        query = f"SELECT CAST(group_concat(entry, char(10)) AS BLOB), max(id) FROM ({page})"
        ((joined, last),) = self._run(query, after_id, limit)
        return (joined.split(b"\n"), last) if joined else ([], "")

    def deadlines(self, settings: Settings, limit: int) -> list[tuple[int, str]]:
        """The nearest deadlines, with their sessions' ids."""
        lengths = {"idle_after": settings.idle_after, "archive_after": settings.archive_after, _FIXED: 0}
        query = "SELECT timer_since + ?, id FROM sessions WHERE timer = ? ORDER BY timer_since LIMIT ?"
        running = ((length, timer) for timer, length in lengths.items() if length is not None)
        return sorted(row for length, timer in running for row in self._run(query, length, timer, limit))[:limit]

    def retry_at(self, session_id: str, instant: int) -> None:
        self._run("UPDATE sessions SET timer = ?, timer_since = ? WHERE id = ?", _FIXED, instant, session_id)

    def reset_timer(self, session_id: str) -> None:
        """Undo `retry_at`."""
        if known := self.get(session_id):
            self.put(*known)

    def message_seqs(self, session_id: str, ids: Sequence[str]) -> dict[str, int]:
        """The `seq` of each of these ids that the session has."""
        if len(ids) == 1:
            return dict(
                self.cache.run("SELECT id, seq FROM message_ids WHERE session = ? AND id = ?", session_id, *ids)
            )
        query = "SELECT value, seq FROM json_each(?) CROSS JOIN message_ids ON session = ? AND message_ids.id = value"
        return dict(self.cache.run(query, jsontext.dumps(ids).decode(), session_id))

    def add_message_ids(self, session_id: str, ids: Sequence[tuple[str, int]]) -> None:
        """They are any of the names of `lookups`. Where a session has one twice, the later stands."""
        own = ((session_id, name, seq) for name, seq in ids if not name.startswith(REF))
        self.cache.insert("REPLACE INTO message_ids", list(own))
        if refs := [(name.removeprefix(REF), session_id, seq) for name, seq in ids if name.startswith(REF)]:
            self.cache.run_many("REPLACE INTO refs VALUES (?, ?, ?)", refs)

    def add_events(self, session_id: str, lines: Sequence[Object]) -> None:
        self.ledger.add(session_id, filter(records.belongs, lines))
        self.milestones.add(session_id, filter(timeline.belongs, lines))

    def forget_lines(self, session_id: str) -> None:
        self.ledger.forget(session_id)
        for table in ("message_ids", "refs", "milestones"):
            self.cache.run(f"DELETE FROM {table} WHERE session = ?", session_id)
