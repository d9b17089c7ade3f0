"""Reading what has been committed since some moment, by any host.

Transactions commit out of the order of their ids, so no one number says how far a reader is. A *position* is
PostgreSQL's snapshot instead: the first id that had not begun, and the earlier ones that had not ended. What a later
snapshot sees and that one did not is exactly what was committed in between. Any host can go on from any position.

After a crash, the server gives out again the ids that had not reached its disk. So a position ends at the last change
that it has seen, which is on the disk, and not at the last id that was given out.
"""

import re
from typing import NamedTuple

from .commits import Commits
from .database import Database

_POSITION = re.compile(r"(\d{1,19}):(\d{1,19}):((?:\d{1,19},?)*)", re.ASCII)

# What `_position_of` takes.
_NOW = """
    pg_current_snapshot()::text,
    greatest(
        (SELECT xid FROM sessiond.changes WHERE kind != 'void' ORDER BY xid DESC LIMIT 1),
        (SELECT pruned_through FROM sessiond.about)
    )::text
"""
# It gives one row with no name if nothing has changed.
_SINCE = f"""
    SELECT {_NOW}, changed.* FROM (SELECT) AS always LEFT JOIN (
        SELECT name, area = 'sessions', min(after_seq), max(changes.last_seq) FILTER (WHERE after_seq IS NOT NULL),
            max(changes.last_seq), bool_or(kind = 'removed'), bool_or(NOT starts_with(token, $3))
        FROM sessiond.changes JOIN sessiond.logs ON number = log
        WHERE (xid >= $1::xid8 AND xid < pg_snapshot_xmax(pg_current_snapshot()) OR xid = ANY($2::xid8[]))
        AND area IN ('sessions', 'trash')
        GROUP BY number ORDER BY min(at)
    ) AS changed ON true
"""
_IS_KNOWN = """
    SELECT pruned_through < $1::xid8 AND $2::xid8 <= pg_snapshot_xmax(pg_current_snapshot()) FROM sessiond.about
"""
# The oldest go first, a step at a time.
_PRUNE = """
    WITH oldest AS (SELECT token, at FROM sessiond.changes ORDER BY xid LIMIT 5000),
    pruned AS (
        DELETE FROM sessiond.changes WHERE token IN (SELECT token FROM oldest WHERE at < now() - interval '30 days')
        RETURNING xid
    )
    UPDATE sessiond.about
    SET pruned_through = greatest(pruned_through, (SELECT xid FROM pruned ORDER BY xid DESC LIMIT 1))
    WHERE EXISTS (SELECT FROM pruned) RETURNING 1
"""


class LogChange(NamedTuple):
    """All that has happened to one session's log between two positions."""

    session_id: str
    # False if it is now in the trash.
    is_live: bool
    # The lines that are for subscribers, if any are: those after the one seq, through the other.
    after_seq: int | None
    through_seq: int | None
    last_seq: int
    was_removed: bool
    # Whether any of it was done by another daemon.
    is_foreign: bool


class Changes:
    """The table of changes, as the daemon's event loop reads it."""

    def __init__(self, database: Database, commits: Commits) -> None:
        self._database = database
        self._commits = commits

    async def position_now(self) -> str:
        ((snapshot, last_change),) = await self._database.rows(f"SELECT {_NOW}")
        return _position_of(snapshot, last_change)

    async def since(self, position: str) -> tuple[list[LogChange], str]:
        """The changes after a position that is known, and the position after them."""
        _, first_not_begun, not_ended = position.split(":")
        unfinished = [xid for xid in not_ended.split(",") if xid]
        rows = await self._database.rows(_SINCE, first_not_begun, unfinished, self._commits.prefix)
        snapshot, last_change = rows[0][:2]
        return [LogChange(*change) for _, _, *change in rows if change[0]], _position_of(snapshot, last_change)

    async def is_known(self, position: str) -> bool:
        """Whether a text is a position of this server's, and all the changes after it are still there."""
        parts = _POSITION.fullmatch(position)
        return parts is not None and await self._database.rows(_IS_KNOWN, parts[1], parts[2]) == [(True,)]

    async def prune(self) -> bool:
        """Delete some of the changes that are too old to go on from, and say whether there were any."""
        return bool(await self._database.rows(_PRUNE))


def _position_of(snapshot: str, last_change: str) -> str:
    """A snapshot, cut short after the id of the last change that it sees."""
    end = int(last_change) + 1
    not_ended = [int(xid) for xid in snapshot.split(":")[2].split(",") if xid and int(xid) < end]
    return f"{min(not_ended, default=end)}:{end}:{','.join(map(str, not_ended))}"
