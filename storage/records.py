"""The catalog's index of records, delegations, assemblies and what was said of them, across all sessions."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..protocol import jsontext
from ..protocol.jsontext import Object
from ..protocol.times import parse_time
from ..state.records.open_items import FIRST_STATUS
from .index.cache import Cache

SCHEMA = """
CREATE TABLE ledger (
    session TEXT, seq INTEGER, id TEXT, kind TEXT, at INTEGER, status TEXT, note TEXT, thread TEXT, parent TEXT,
    line TEXT, is_copy INTEGER, UNIQUE (session, seq)
);
CREATE INDEX ledger_by_id ON ledger (id);
CREATE INDEX ledger_by_kind ON ledger (kind, at, session, seq);
CREATE INDEX ledger_by_status ON ledger (kind, status, at, session, seq) WHERE status IS NOT NULL;
CREATE INDEX ledger_by_session ON ledger (session, kind, at, seq);
CREATE INDEX ledger_by_thread ON ledger (thread, kind, at) WHERE thread IS NOT NULL;
CREATE INDEX ledger_by_parent ON ledger (parent) WHERE parent IS NOT NULL
"""
RECORD_KINDS = ("record", "log", "flag", "task")
_TYPES = ("record", "record_status", "delegation", "assembly", "feedback")
_HAS_FEEDBACK = "EXISTS (SELECT 1 FROM ledger AS said WHERE said.parent = ledger.id AND said.status = ?)"
# A copy stands in for an original that has been deleted.
_IS_NO_COPY = """? = (NOT is_copy OR session = (
    SELECT session FROM ledger AS alike WHERE alike.id = ledger.id ORDER BY is_copy, session LIMIT 1
))"""
_COLUMNS = "session, seq, kind, at, status, note, line"


def belongs(line: Object) -> bool:
    return "role" not in line and line["type"] in _TYPES


class Item(NamedTuple):
    session: str
    seq: int
    kind: str
    at: int
    status: str | None
    note: str | None
    line: Object

    @property
    def order(self) -> tuple[int, str, int]:
        return self.at, self.session, self.seq


class Wanted(NamedTuple):
    kinds: Sequence[str]
    session: str | None = None
    statuses: Sequence[str | None] = (None,)
    thread: str | None = None
    tag: str | None = None
    verdict: str | None = None


class RecordsIndex:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def add(self, session_id: str, lines: Iterable[Object]) -> None:
        for line in lines:
            kind, name = line["kind"] if line["type"] == "record" else line["type"], line["id"]
            status, parent = (
                line.get("verdict") or FIRST_STATUS.get(kind),
                line.get("parent_id") or line.get("assembly"),
            )
            if kind == "record_status":
                change = "UPDATE ledger SET status = ?, note = ? WHERE session = ? AND seq = ?"
                self._cache.run(change, line["status"], line.get("note"), session_id, line["of"])
                name, parent = None, name
            self._cache.run(
                "REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?)",
                *(
                    session_id,
                    line["seq"],
                    name,
                    kind,
                    parse_time(line["timestamp"]),
                    status,
                    line.get("thread"),
                    parent,
                ),
                jsontext.dumps(line).decode(),
                "carried_from" in line,
            )

    def forget(self, session_id: str) -> None:
        self._cache.run("DELETE FROM ledger WHERE session = ?", session_id)

    def _items(self, condition: str, *values: Any) -> list[Item]:
        rows = self._cache.run(f"SELECT {_COLUMNS} FROM ledger WHERE {condition}", *values)
        return [Item._make([*row[:-1], jsontext.loads(row[-1].encode())]) for row in rows]

    def with_id(self, name: str) -> list[Item]:
        """There are several where a session was imported beside its original, or began with another's brief."""
        return self._items("id = ? ORDER BY is_copy, session", name)

    def under(self, parent: str) -> list[Item]:
        """Its statuses, its feedback, and the records that come of it, oldest first."""
        return self._items("parent = ? AND NOT is_copy ORDER BY at, session, seq", parent)

    def latest(self, wanted: Wanted, below: tuple[int, str, int], limit: int) -> list[Item]:
        found: list[Item] = []
        for kind in wanted.kinds:
            for status in wanted.statuses:
                conditions = {
                    "kind = ?": kind,
                    "session = ?": wanted.session,
                    _IS_NO_COPY: None if wanted.session else True,
                    "status = ?": status,
                    "thread = ?": wanted.thread,
                    "EXISTS (SELECT 1 FROM json_each(line, '$.tags') WHERE value = ?)": wanted.tag,
                    _HAS_FEEDBACK: wanted.verdict,
                }
                given = {condition: value for condition, value in conditions.items() if value is not None}
                page = "AND (at, session, seq) < (?, ?, ?) ORDER BY at DESC, session DESC, seq DESC LIMIT ?"
                found += self._items(f"{' AND '.join(given)} {page}", *given.values(), *below, limit)
        return sorted(found, key=lambda item: item.order, reverse=True)[:limit]

    def tally(self, session_id: str | None) -> dict[str, int]:
        whose = "session = ?" if session_id else "?1 IS NULL"
        query = f"SELECT status, count(*) FROM ledger WHERE kind = 'feedback' AND {whose}"
        return dict(self._cache.run(f"{query} GROUP BY status", session_id))

    def threads(self) -> dict[str, tuple[int, int, int, int]]:
        """By name: the time of its last record, and how many records, open flags and sessions it has."""
        counts = "max(at), count(*), sum(status IS 'open'), count(DISTINCT session)"
        wanted = f"thread IS NOT NULL AND {_IS_NO_COPY}"
        rows = self._cache.run(f"SELECT thread, {counts} FROM ledger WHERE {wanted} GROUP BY thread", True)
        return {row[0]: row[1:] for row in rows}
