"""The catalog's table of what lies ahead of each session: its deadline and its outlook.

Both depend on the settings. When those change, `Catalog.reschedule` corrects the rows in the background.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ...protocol.rules import Policy
from ...protocol.settings import Settings
from ...state.forecast.outlook import Outlook, outlook_of
from ...state.sessions import lifecycle
from ...state.sessions.session import Session
from ..index.cache import Cache
from .query_runner import QueryRunner

# `ScheduleRow` describes the columns. `outlook` is JSON.
# `scheduled_for` has the fingerprint of the policy that every row agrees with, or is empty.
SCHEMA = """
CREATE TABLE schedule (session TEXT PRIMARY KEY, due_at INTEGER, since INTEGER, outlook TEXT) WITHOUT ROWID;
CREATE INDEX by_deadline ON schedule (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX by_start ON schedule (since) WHERE since IS NOT NULL;
CREATE TABLE scheduled_for (fingerprint TEXT);
CREATE TRIGGER schedule_gone AFTER DELETE ON sessions BEGIN
    DELETE FROM schedule WHERE session = old.id;
END
"""

RETRY_AT = "UPDATE schedule SET due_at = ?, since = NULL WHERE session = ?"


class Deadline(NamedTuple):
    """The time at which a session's timer fires."""

    at: int
    session_id: str


class ScheduleRow(msgspec.Struct, array_like=True, gc=False):
    """A session's row."""

    due_at: int | None
    # The start of the timer that `due_at` is of. None if none is running, or a retry has taken its place.
    since: int | None
    outlook: Outlook

    def has_deadline_of(self, settings: Settings) -> bool:
        """Whether `due_at` is right under these settings, which the session's own override."""
        if self.since is None:
            return True
        length = getattr(settings.overridden(self.outlook.own or {}), self.outlook.timers[0])
        return self.due_at == (None if length is None else self.since + length)


_encode = msgspec.json.Encoder().encode
_decode_rows = msgspec.json.Decoder(list[ScheduleRow]).decode
_decode_outlooks = msgspec.json.Decoder(list[Outlook]).decode


def columns_of(session: Session, policy: Policy) -> dict[str, object]:
    """A session's row, but for its id."""
    timer = lifecycle.timer(session)
    return {
        "due_at": lifecycle.deadline(session, policy),
        "since": timer and timer.since,
        "outlook": _encode(outlook_of(session, policy)).decode(),
    }


def set_outlooks(cache: Cache, outlooks: Sequence[Outlook]) -> None:
    update = "UPDATE schedule SET outlook = value FROM json_each(?) WHERE session = json_extract(value, '$[0]')"
    cache.run(update, _encode(outlooks).decode())


def note_new_policy(cache: Cache, policy: Policy) -> None:
    """Call it before any row is written by this policy."""
    cache.run("DELETE FROM scheduled_for WHERE fingerprint != ?", fingerprint(policy))


def note_agreement(cache: Cache, policy: Policy) -> None:
    """Note that every row is as this policy has it."""
    cache.run("INSERT INTO scheduled_for VALUES (?)", fingerprint(policy))


def fingerprint(policy: Policy) -> str:
    """All that the rows depend on in a policy."""
    lengths = [getattr(policy.settings, name) for name in lifecycle.TIMED_SETTINGS]
    rules = [
        (rule.conditions, {name: rule.values[name] for name in lifecycle.TIMED_SETTINGS if name in rule.values})
        for rule in policy.rules
    ]
    return _encode([lengths, rules]).decode()


class ScheduleQueries:
    """The catalog's answers about what is to come."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def deadlines(self, limit: int) -> list[Deadline]:
        """The nearest deadlines."""
        query = "SELECT due_at, session FROM schedule WHERE due_at IS NOT NULL ORDER BY due_at LIMIT ?"
        return [Deadline(*row) for row in await self._runner.rows(query, limit)]

    async def starting_after(self, instant: int, limit: int) -> list[str]:
        """The ids of the sessions whose timers count from a later time."""
        rows = await self._runner.rows("SELECT session FROM schedule WHERE since > ? LIMIT ?", instant, limit)
        return [session_id for (session_id,) in rows]

    async def rows_after(self, after_id: str, limit: int) -> list[ScheduleRow]:
        """A page of the rows, in order of id."""
        due_at, since = (f"coalesce(CAST({column} AS TEXT), 'null')" for column in ("due_at", "since"))
        return _decode_rows(
            await self._page(f"'[' || {due_at} || ',' || {since} || ',' || outlook || ']'", after_id, limit)
        )

    async def outlooks_after(self, after_id: str, limit: int) -> list[Outlook]:
        """A page of the outlooks, in order of id."""
        return _decode_outlooks(await self._page("outlook", after_id, limit))

    async def _page(self, row: str, after_id: str, limit: int) -> bytes:
        """As one JSON array."""
        query = "SELECT * FROM schedule WHERE session > ? ORDER BY session LIMIT ?"
        return b"[%b]" % b",".join(await self._runner.documents(row, query, after_id, limit))
