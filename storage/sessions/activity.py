"""The catalog's index of when each session had messages. `state/sessions/activity.py` says what its rows mean."""

from collections.abc import Iterable
from typing import NamedTuple

from .query_runner import QueryRunner, TableWriter

SCHEMA = """
CREATE TABLE activity (session TEXT, at INTEGER, until INTEGER, PRIMARY KEY (session, at, until)) WITHOUT ROWID;
CREATE INDEX activity_by_time ON activity (at, until)
"""
# The index alone answers it, and gives few rows besides those of sessions that went on after the period.
_MARKED = "SELECT DISTINCT session FROM activity WHERE at >= ?1 AND at < ?2 AND until >= ?2"


class Period(NamedTuple):
    """The time from one instant up to, and without, another."""

    since: int
    before: int


def add(tables: TableWriter, session_id: str, marks: Iterable[tuple[int, int]]) -> None:
    tables.put("activity", [(session_id, at, until) for at, until in marks])


class ActivityQueries:
    """The catalog's answers about the sessions that had a message in a period."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def marked_in(self, period: Period) -> list[str]:
        """The ids of those whose last message is outside the period, and maybe of a few of the others."""
        return [session_id for (session_id,) in await self._runner.many_rows("session", _MARKED, *period)]

    async def count_in(self, period: Period) -> int:
        ended_there = "last_message_at >= ?1 AND last_message_at < ?2"
        query = f"""
            SELECT (SELECT count(*) FROM sessions WHERE {ended_there})
            + (SELECT count(*) FROM sessions WHERE id IN ({_MARKED}) AND ({ended_there}) IS FALSE)
        """
        ((count,),) = await self._runner.rows(query, *period)
        return count
