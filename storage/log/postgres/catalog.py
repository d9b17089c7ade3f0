"""The catalog in the database. It is written with the logs, so it is right for every host at once."""

import hashlib
from typing import Any, NamedTuple

from ....protocol.errors import Unavailable
from ....protocol.rules import Policy
from ....protocol.times import SECOND
from ....state.forecast.outlook import Outlook
from ....state.sessions.session import Session
from ...sessions import rows, schedule
from ...sessions.catalog import Catalog
from ...sessions.rows import Snapshot, snapshot_at
from . import session_rows
from .batcher import Batcher
from .database import Connection, Database
from .recent import RecentSessions
from .sql import Runner, decode_state, translated

# If the host that took a due timer has not fired it by then, another does.
_TIMER_CLAIM = 10 * SECOND
# No version is spelled so.
_NO_VERSION = "none"

_TAKE_DUE = """
    WITH due AS (
        SELECT session FROM sessiond.schedule WHERE due_at <= $1 ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
    )
    UPDATE sessiond.schedule SET due_at = $3, since = NULL FROM due WHERE schedule.session = due.session
    RETURNING schedule.session
"""
# Another host may have brought the log back, and cataloged it, in the meantime.
_FORGET = """
    DELETE FROM sessiond.sessions WHERE id = $1
    AND version IS DISTINCT FROM (SELECT version FROM sessiond.logs WHERE area = 'sessions' AND name = $1)
"""
_HOLDERS = "SELECT id FROM sessiond.sessions WHERE key = $1 ORDER BY key_since DESC, id DESC"
_SETTLED = """
    UPDATE sessiond.sessions SET is_displaced = false WHERE is_displaced
    AND NOT EXISTS (SELECT FROM sessiond.sessions AS other WHERE other.key = sessions.key AND other.id != sessions.id)
"""


class Lookup(NamedTuple):
    """What the database has of one session."""

    snapshot: Snapshot | None
    # Whether that is as its log is now, and as this release derives it.
    is_current: bool


class PostgresCatalog(Catalog):
    """A `Catalog` in the database. A state that this daemon has already is not sent again."""

    def __init__(self, database: Database, host_id: str) -> None:
        at_once = Runner(database)
        super().__init__(Runner(database, self.ready), at_once, at_once)
        self._database = database
        self._host_id = host_id
        self.recent = RecentSessions()
        self._lookups = Batcher(database, self._look_up_all)
        # The digest of the policy that this daemon knows the schedule to agree with.
        self._scheduled_for: str | None = None

    # One session

    async def look_up(self, session_id: str) -> Lookup:
        known = self.recent.get(session_id)
        is_whole = known is not None and known.greatest_name is not None
        asked = (session_id, known.snapshot.head.version if known and is_whole else _NO_VERSION)
        log_version, version, derived_by, state, greatest_name = await self._lookups.ask(asked)
        is_current = version is not None and version == log_version and derived_by == rows.VERSION
        if not is_current:
            self.recent.drop(session_id)
        if version is None:
            return Lookup(None, is_current)
        if state is None:
            assert known
            known.is_contended = False
            return Lookup(known.copy_of_snapshot(), is_current)
        try:
            snapshot = snapshot_at(decode_state(state), version)
        except Unavailable:
            # Its log is replayed, which writes the row anew.
            return Lookup(None, is_current=False)
        # If this daemon has written it meanwhile, that is the later state.
        if is_current and self.recent.get(session_id) is known:
            is_contended = known is not None and known.snapshot.head.version != version
            self.recent.put(snapshot.session, version, greatest_name or "", is_contended)
        return Lookup(snapshot, is_current)

    def _look_up_all(self, asked: list[tuple[str, str]]) -> list[Any]:
        session_ids, known_versions = map(list, zip(*asked, strict=True))
        return self._database.read("SELECT * FROM sessiond.look_up($1, $2)", session_ids, known_versions)

    def surely_lacks(self, session: Session, name: str) -> bool:
        return self.recent.surely_lacks(session, name)

    async def get(self, session_id: str) -> Snapshot | None:
        await self.ready()
        return await self.cached(session_id)

    async def cached(self, session_id: str) -> Snapshot | None:
        return (await self.look_up(session_id)).snapshot

    async def holder(self, key: str) -> str | None:
        await self.ready()
        holders = await self._database.rows(_HOLDERS, key)
        return holders[0][0] if holders else None

    async def invalidate(self, session_id: str) -> None:
        self.recent.drop(session_id)
        await self._database.rows("UPDATE sessiond.sessions SET version = '' WHERE id = $1", session_id)

    async def forget(self, session_id: str) -> None:
        self.recent.drop(session_id)
        await self._database.rows(_FORGET, session_id)

    async def displaced_ids(self) -> list[str]:
        await self._database.rows(_SETTLED)
        displaced: list[str] = []
        for (key,) in await self._database.rows("SELECT DISTINCT key FROM sessiond.sessions WHERE is_displaced"):
            displaced += [session_id for (session_id,) in (await self._database.rows(_HOLDERS, key))[1:]]
        return displaced

    # Agreeing with the settings. Each host does so for itself, since until then it wrote rows by its old ones.

    async def is_schedule_current(self) -> bool:
        await self.ready()
        wanted = _digest_of(self.policy)
        if self._scheduled_for != wanted:
            # Rows are written by the new policy from now on, so they no longer agree with the old one.
            statement = """
                UPDATE sessiond.hosts SET scheduled_for = CASE WHEN scheduled_for = $2 THEN scheduled_for END
                WHERE id = $1 RETURNING scheduled_for
            """
            found = await self._database.rows(statement, self._host_id, wanted)
            self._scheduled_for = found[0][0] if found else None
        return self._scheduled_for == wanted

    async def _note_agreement(self, policy: Policy) -> None:
        digest = _digest_of(policy)
        await self._database.rows("UPDATE sessiond.hosts SET scheduled_for = $2 WHERE id = $1", self._host_id, digest)
        self._scheduled_for = digest

    async def _correct_schedule(self, moved_ids: list[str], new_outlooks: list[Outlook]) -> None:
        if session_ids := [*moved_ids, *(outlook.id for outlook in new_outlooks)]:
            await self._rewrite(session_ids)

    async def _rewrite(self, session_ids: list[str]) -> None:
        """Write sessions' rows again, by the policy in force."""
        policy = self.policy

        def rewrite(connection: Connection) -> None:
            # Behind the lock that an append takes first, and one that is being appended to gets its rows from that.
            query = """
                SELECT state FROM sessiond.logs JOIN sessiond.sessions ON id = name
                WHERE area = 'sessions' AND name = ANY($1) AND derived_by = $2 FOR NO KEY UPDATE SKIP LOCKED
            """
            states = connection.run(query, session_ids, rows.VERSION)
            session_rows.reschedule(connection, [decode_state(state) for (state,) in states], policy)

        await self._database.call(lambda: self._database.transact(rewrite))

    # Timers

    async def take_due(self, now: int, limit: int) -> list[str]:
        await self.ready()
        return [session_id for (session_id,) in await self._database.rows(_TAKE_DUE, now, limit, now + _TIMER_CLAIM)]

    async def retry_timer_at(self, session_id: str, instant: int) -> None:
        await self._database.rows(translated(schedule.RETRY_AT), instant, session_id)

    async def reset_timer(self, session_id: str) -> None:
        query = "SELECT 1 FROM sessiond.schedule WHERE session = $1 AND since IS NULL AND due_at IS NOT NULL"
        if await self._database.rows(query, session_id):
            await self._rewrite([session_id])


def _digest_of(policy: Policy) -> str:
    return hashlib.sha256(schedule.fingerprint(policy).encode()).hexdigest()
