"""The catalog's index of the actions that are owed. It has a row for each, from `action_due` to `actions_settled`."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from ..protocol import jsontext
from ..protocol.jsontext import Object
from ..state.log.events import ActionDue
from .sessions.query_runner import QueryRunner, TableWriter

SCHEMA = """
CREATE TABLE owed_actions (session TEXT, seq INTEGER, action TEXT, line BLOB, PRIMARY KEY (session, seq)) WITHOUT ROWID
"""
EVENT_TYPES = ("action_due", "actions_settled")


class Owed(NamedTuple):
    """The action that a session is owed next. The daemon's own problems have no session, and no seq."""

    session_id: str | None
    seq: int | None
    due: ActionDue
    timestamp: str
    # How many of this action the session is owed, with this one.
    total: int


def add(tables: TableWriter, session_id: str, events: Iterable[Object]) -> None:
    """Bring the index up to date with those of the events that are about actions."""
    for event in events:
        if event["type"] == "action_due":
            row = (session_id, event["seq"], event["action"], jsontext.dumps(event))
            tables.put("owed_actions", [row])
        elif event["type"] == "actions_settled":
            tables.run("DELETE FROM owed_actions WHERE session = ? AND seq <= ?", session_id, event["through"])


class ActionQueries:
    """The catalog's answers about what is owed."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def sessions_after(self, after_id: str, limit: int) -> list[str]:
        """A page of the ids of the sessions that are owed any action, in order."""
        query = "SELECT DISTINCT session FROM owed_actions WHERE session > ? ORDER BY session LIMIT ?"
        return [session_id for (session_id,) in await self._runner.line_rows(query, after_id, limit)]

    async def next_of(self, session_id: str) -> Owed | None:
        """The oldest action that a session is owed."""
        total = "SELECT count(*) FROM owed_actions WHERE session = ?1 AND action = oldest.action"
        oldest = "SELECT action, line FROM owed_actions WHERE session = ?1 ORDER BY seq LIMIT 1"
        for data, count in await self._runner.line_rows(
            f"SELECT line, ({total}) FROM ({oldest}) AS oldest", session_id
        ):
            line = jsontext.loads(data)
            return Owed(session_id, line["seq"], msgspec.convert(line, ActionDue), line["timestamp"], count)
        return None

    async def count(self) -> int:
        ((count,),) = await self._runner.line_rows("SELECT count(*) FROM owed_actions")
        return count

    async def counts_of(self, session_id: str) -> dict[str, int]:
        """By the action's name, the oldest first: how many a session is owed."""
        query = "SELECT action, count(*) FROM owed_actions WHERE session = ? GROUP BY action ORDER BY min(seq)"
        return dict(await self._runner.line_rows(query, session_id))
