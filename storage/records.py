"""The catalog's index of records, delegations and assemblies, and of what was said of them, across all sessions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..protocol import jsontext
from ..protocol.jsontext import Object
from ..protocol.times import parse_time
from ..state.records.open_items import FIRST_STATUS
from .sessions.query_runner import QueryRunner, TableWriter

# A row's `kind` is a record's own kind, or else its event's type. Its `parent` is the id of the item that it is about.
SCHEMA = """
CREATE TABLE records (
    session TEXT, seq INTEGER, id TEXT, kind TEXT, at INTEGER, status TEXT, note BLOB, thread TEXT, parent TEXT,
    line BLOB, is_copy INTEGER, superseded_by TEXT, UNIQUE (session, seq)
);
CREATE INDEX records_by_id ON records (id);
CREATE INDEX records_by_kind ON records (kind, at, session, seq);
CREATE INDEX records_by_status ON records (kind, status, at, session, seq) WHERE status IS NOT NULL;
CREATE INDEX records_by_session ON records (session, kind, at, seq);
CREATE INDEX records_by_thread ON records (thread, kind, at) WHERE thread IS NOT NULL;
CREATE INDEX records_by_parent ON records (parent) WHERE parent IS NOT NULL;
CREATE TABLE record_tags (session TEXT, seq INTEGER, tag TEXT, PRIMARY KEY (session, seq, tag)) WITHOUT ROWID
"""
EVENT_TYPES = frozenset(("record", "record_status", "delegation", "assembly", "feedback"))
RECORD_KINDS = ("record", "log", "flag", "task")

# In a filter, it stands for the status of a decision that has none.
STANDING = "standing"

_IS_AMONG = "(session IN ?) IS TRUE"
_HAS_TAG = """EXISTS (
    SELECT 1 FROM record_tags AS tags WHERE tags.session = records.session AND tags.seq = records.seq AND tag = ?
)"""
_HAS_FEEDBACK = "EXISTS (SELECT 1 FROM records AS feedback WHERE feedback.parent = records.id AND feedback.status = ?)"
# A copy stands in for an original that has been deleted.
_IS_ORIGINAL = """(NOT is_copy OR session = (
    SELECT session FROM records AS alike WHERE alike.id = records.id ORDER BY is_copy, session LIMIT 1
))"""


class Position(NamedTuple):
    """An item's place in the order of time, across sessions."""

    at: int
    session: str
    seq: int


class Item(NamedTuple):
    """An indexed event, with the status that it has by now."""

    session: str
    seq: int
    kind: str
    at: int
    status: str | None
    note: str | None
    superseded_by: str | None
    line: Object

    @property
    def position(self) -> Position:
        return Position(self.at, self.session, self.seq)


class ItemFilter(NamedTuple):
    """Which items a list has. None, also among `statuses`, allows any."""

    kinds: Sequence[str]
    session: str | None = None
    statuses: Sequence[str | None] = (None,)
    thread: str | None = None
    tag: str | None = None
    verdict: str | None = None
    # Only in the sessions with these ids.
    among: Sequence[str] | None = None


class ThreadCounts(NamedTuple):
    """What the records of one thread come to."""

    last_at: int = 0
    records: int = 0
    open_flags: int = 0
    sessions: int = 0


def add(tables: TableWriter, session_id: str, events: Iterable[Object]) -> None:
    """Index those of the events that belong here."""
    for event in events:
        if event["type"] in EVENT_TYPES:
            _add_event(tables, session_id, event)


def _add_event(tables: TableWriter, session_id: str, event: Object) -> None:
    kind = event["kind"] if event["type"] == "record" else event["type"]
    if kind == "record_status":
        update = "UPDATE records SET status = ?, note = ?, superseded_by = ? WHERE session = ? AND seq = ?"
        note = event["note"].encode() if event.get("note") is not None else None
        tables.run(update, event["status"], note, event.get("superseded_by"), session_id, event["of"])
        # Its `id` is that of the item whose status it sets.
        item_id = None
        parent = event["id"]
    else:
        item_id = event["id"]
        parent = event.get("parent_id") or event.get("assembly")
    row = (
        session_id,
        event["seq"],
        item_id,
        kind,
        parse_time(event["timestamp"]),
        event.get("verdict") or FIRST_STATUS.get(kind),
        None,
        event.get("thread"),
        parent,
        jsontext.dumps(event),
        "carried_from" in event,
        None,
    )
    tables.put("records", [row])
    tables.put("record_tags", [(session_id, event["seq"], tag) for tag in event.get("tags") or ()])


def _among(session_ids: Sequence[str] | None) -> tuple[str, list[list[str]]]:
    """The condition that keeps a query to these sessions, or with None to all, and its values."""
    return ("TRUE", []) if session_ids is None else (_IS_AMONG, [list(session_ids)])


class RecordQueries:
    """The catalog's answers about records, delegations and assemblies."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def with_id(self, item_id: str) -> list[Item]:
        """An item and its copies. A session has some if it was imported beside its original, or carries it on."""
        return await self._items("id = ? ORDER BY is_copy, session", item_id)

    async def children(self, item_id: str) -> list[Item]:
        """An item's statuses, its feedback, and the records that come of it, oldest first."""
        return await self._items("parent = ? AND NOT is_copy ORDER BY at, session, seq", item_id)

    async def latest(self, only: ItemFilter, below: Position, limit: int) -> list[Item]:
        """Items latest first, from just under that position. Each kind and status is one walk along an index."""
        items: list[Item] = []
        for kind in only.kinds:
            for status in only.statuses:
                items += await self._latest_of(kind, status, only, below, limit)
        return sorted(items, key=lambda item: item.position, reverse=True)[:limit]

    async def _latest_of(
        self, kind: str, status: str | None, only: ItemFilter, below: Position, limit: int
    ) -> list[Item]:
        filters = {
            "kind = ?": kind,
            "session = ?": only.session,
            "status = ?": None if status == STANDING else status,
            "thread = ?": only.thread,
            _HAS_TAG: only.tag,
            _HAS_FEEDBACK: only.verdict,
            _IS_AMONG: None if only.among is None else list(only.among),
        }
        given = {condition: value for condition, value in filters.items() if value is not None}
        conditions = [*given, "(at, session, seq) < (?, ?, ?)"]
        if status == STANDING:
            conditions.append("kind = 'record' AND status IS NULL")
        if not only.session:
            conditions.append(_IS_ORIGINAL)
        order = "ORDER BY at DESC, session DESC, seq DESC LIMIT ?"
        return await self._items(f"{' AND '.join(conditions)} {order}", *given.values(), *below, limit)

    async def status_lines(self, session_id: str) -> list[Object]:
        """A session's `record_status` events, oldest first."""
        items = await self._items("session = ? AND kind = 'record_status' ORDER BY seq", session_id)
        return [item.line for item in items]

    async def sessions_with_withdrawals(self) -> list[str]:
        """The ids of the sessions that have a decision which no longer stands."""
        query = "SELECT DISTINCT session FROM records WHERE kind = 'record' AND status IS NOT NULL"
        return [session_id for (session_id,) in await self._runner.line_rows(query)]

    async def feedback_counts(self, among: Sequence[str] | None) -> dict[str, int]:
        """How often each verdict was given, in these sessions or in all."""
        is_among, values = _among(among)
        query = f"SELECT status, count(*) FROM records WHERE kind = 'feedback' AND {is_among} GROUP BY status"
        return dict(await self._runner.line_rows(query, *values))

    async def threads(self, among: Sequence[str] | None = None) -> dict[str, ThreadCounts]:
        """Every thread that has records, in these sessions or in any, by its name."""
        is_among, values = _among(among)
        query = f"""
            SELECT thread, max(at), count(*), count(*) FILTER (WHERE status = 'open'), count(DISTINCT session)
            FROM records WHERE thread IS NOT NULL AND {_IS_ORIGINAL} AND {is_among} GROUP BY thread
        """
        rows = await self._runner.line_rows(query, *values)
        return {name: ThreadCounts(*counts) for name, *counts in rows}

    async def _items(self, condition: str, *values: object) -> list[Item]:
        query = f"SELECT session, seq, kind, at, status, note, superseded_by, line FROM records WHERE {condition}"
        rows = await self._runner.line_rows(query, *values)
        return [
            Item(
                session_id,
                seq,
                kind,
                at,
                status,
                None if note is None else note.decode(),
                successor,
                jsontext.loads(line),
            )
            for session_id, seq, kind, at, status, note, successor, line in rows
        ]
