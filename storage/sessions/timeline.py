"""The catalog's index of each session's transitions, keys and compactions, which lie anywhere in its log."""

from collections.abc import Iterable
from typing import Any

from ...protocol import jsontext
from ...protocol.jsontext import Object
from .query_runner import QueryRunner, TableWriter

SCHEMA = """
CREATE TABLE timeline (
    session TEXT, type TEXT, seq INTEGER, fields BLOB, PRIMARY KEY (session, type, seq)
) WITHOUT ROWID
"""
# The types of event that are in a timeline, and the fields that it keeps of each.
FIELDS = {
    "state": ("from", "to", "reason", "after", "set_by", "fired_at"),
    "key": ("key", "reason"),
    "compaction": ("tokens_before", "tokens_after", "kept_from", "summarizer"),
    "agent_compaction": (),
}


def add(tables: TableWriter, session_id: str, events: Iterable[Object]) -> None:
    """Index those of the events that belong in a timeline."""
    rows: list[tuple[str, str, int, bytes]] = []
    for event in events:
        if event["type"] in FIELDS:
            kept = {name: event[name] for name in FIELDS[event["type"]] if name in event}
            fields = {"at": event["timestamp"]} | kept
            rows.append((session_id, event["type"], event["seq"], jsontext.dumps(fields)))
    tables.put("timeline", rows)


class TimelineQueries:
    """The catalog's answers about a session's past."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def latest(self, session_id: str, event_type: str, through: int, limit: int) -> list[Any]:
        """The last events of a type up to that seq, oldest first. Each has `seq`, `at` and its `FIELDS`."""
        query = "SELECT seq, fields FROM timeline WHERE session = ? AND type = ? AND seq <= ? ORDER BY seq DESC LIMIT ?"
        rows = await self._runner.line_rows(query, session_id, event_type, through, limit)
        return [{"seq": seq} | jsontext.loads(fields) for seq, fields in reversed(rows)]
