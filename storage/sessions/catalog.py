"""The catalog: what each session's log comes to, indexed for lookups, lists and timers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from ...protocol.errors import DaemonStopping
from ...protocol.rules import Policy
from ...state.forecast.outlook import Outlook
from ...state.sessions.session import Session
from ..index.cache import CacheLost
from . import schedule
from .queries import SessionQueries
from .tables import CatalogTables, Snapshot

logger = logging.getLogger(__name__)
T = TypeVar("T")
_NEVER_CURRENT = -1
_LINES_AT_ONCE = 500
_RESCHEDULED_AT_ONCE = 100


class _Runner:
    """A `QueryRunner` that passes each query through `guard`, which sees to it that the catalog is current."""

    def __init__(self, tables: CatalogTables, guard: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        self._tables = tables
        self._guard = guard

    async def rows(self, statement: str, *values: object) -> list[Any]:
        return await self._guard(lambda: self._tables.run(statement, *values))

    async def line_rows(self, statement: str, *values: object) -> list[Any]:
        return await self._guard(lambda: self._tables.run_on_lines(statement, *values))

    async def seq_of(self, session_id: str, name: str) -> int | None:
        return await self._guard(lambda: self._tables.seq_of(session_id, name))

    async def sessions(self, condition: str, *values: object) -> list[Session]:
        def query() -> list[Session]:
            rows = self._tables.run(f"SELECT state FROM sessions {condition}", *values)
            return [self._tables.decode(state) for (state,) in rows]

        return await self._guard(query)


async def _at_once(query: Callable[[], T]) -> T:
    return query()


class Catalog(SessionQueries):
    """The catalog of a local store. It is a cache, so it can be behind the logs at a start, or be lost at any time.

    Its queries hide that: each waits for a rebuild if one is needed. But a rebuild takes sessions' locks, so whoever
    holds one, as a rule does, asks `catalog.nowait` instead. That raises `CacheLost`, and the rule is run again.
    """

    def __init__(self, tables: CatalogTables) -> None:
        super().__init__(_Runner(tables, self._when_current))
        self.nowait = SessionQueries(_Runner(tables, self._if_current))
        # What it has at this moment, which during a rebuild is not all.
        self.so_far = SessionQueries(_Runner(tables, _at_once))
        self._tables = tables
        # The generation of the tables that is known to agree with the logs.
        self._current_generation = _NEVER_CURRENT
        self._rebuilding = asyncio.Lock()
        # What loads the stale sessions. It applies rules as it does, so the daemon supplies it.
        self.load_stale: Callable[[], Awaitable[None]] | None = None

    # Agreeing with the logs

    @property
    def is_current(self) -> bool:
        return self._current_generation == self._tables.generation

    @property
    def was_never_lost(self) -> bool:
        return self._tables.generation == 0

    def mark_stale(self) -> None:
        """Have the next query wait until the catalog has been compared with the logs."""
        self._current_generation = _NEVER_CURRENT

    def trust_if_larger_than(self, session_count: int) -> bool:
        """Take a large catalog to be current without a comparison, and say whether it was that large."""
        with suppress(CacheLost):
            ((total,),) = self._tables.run("SELECT total(sessions) FROM counts")
            if total > session_count:
                self._current_generation = self._tables.generation
        return self.is_current

    async def ready(self) -> None:
        """Wait until the catalog agrees with the logs."""
        if not self.is_current:
            await self._when_current(lambda: None)

    async def verify(self) -> None:
        """Compare the catalog with the logs, while it goes on answering."""
        async with self._rebuilding:
            await self._rebuild()

    async def refresh(self) -> None:
        """Compare it with the logs as they are now, while queries wait. A rebuild under way may have passed one."""
        async with self._rebuilding:
            self.mark_stale()
        await self.ready()

    async def _rebuild(self) -> None:
        assert self.load_stale
        generation = self._tables.generation
        await self.load_stale()
        self._tables.write_pending()
        self._current_generation = generation

    async def _when_current(self, query: Callable[[], T]) -> T:
        try:
            await self._rebuild_if_stale()
            return query()
        except DaemonStopping:
            raise
        except CacheLost as error:
            logger.warning("%s", error)
        await self._rebuild_if_stale()
        return query()

    async def _rebuild_if_stale(self) -> None:
        while not self.is_current:
            async with self._rebuilding:
                if not self.is_current:
                    await self._rebuild()

    async def _if_current(self, query: Callable[[], T]) -> T:
        if not self.is_current:
            raise CacheLost("the catalog is being rebuilt from the logs; try again")
        return query()

    # Agreeing with the settings

    def set_policy(self, policy: Policy) -> None:
        """Work deadlines out by this from now on. Those that are stored stay until `reschedule` has come to them."""
        self._tables.policy = policy
        with suppress(CacheLost):
            schedule.note_new_policy(self._tables.cache, policy)

    async def reschedule(self, stop: asyncio.Event) -> bool:
        """Bring the schedule into line with the policy, if it is not. Says whether any deadline has changed."""
        has_changed = False
        while not stop.is_set() and not await self.schedule.is_current():
            has_changed |= await self._reschedule_all(self._tables.policy, stop)
        return has_changed

    async def _reschedule_all(self, policy: Policy, stop: asyncio.Event) -> bool:
        """It breaks off if another policy comes."""
        has_changed = False
        rows = await self.schedule.rows_after("", _RESCHEDULED_AT_ONCE)
        while self._tables.policy is policy and not stop.is_set():
            if not rows:
                schedule.note_agreement(self._tables.cache, policy)
                break
            has_changed |= self._reschedule_rows(rows, policy)
            await asyncio.sleep(0)
            rows = await self.schedule.rows_after(rows[-1].outlook.id, _RESCHEDULED_AT_ONCE)
        return has_changed

    def _reschedule_rows(self, rows: list[schedule.ScheduleRow], policy: Policy) -> bool:
        moved_ids: list[str] = []
        new_outlooks: list[Outlook] = []
        for row in rows:
            rules = policy.matching(row.outlook.key, row.outlook.agent)
            if not row.has_deadline_of(policy.layers_of(rules).settings):
                moved_ids.append(row.outlook.id)
            elif rules != row.outlook.rules:
                new_outlooks.append(replace(row.outlook, rules=rules))
        schedule.set_outlooks(self._tables.cache, new_outlooks)
        for session_id in moved_ids:
            self._tables.rewrite(session_id)
        return bool(moved_ids)

    # Queries that the sessions in memory can answer

    async def get(self, session_id: str) -> Snapshot | None:
        return await self._when_current(lambda: self._tables.get(session_id))

    async def holder(self, key: str) -> str | None:
        """The id of the session that has this key."""
        holders = await self._when_current(lambda: self._tables.holders(key))
        return holders[0] if holders else None

    def recent_holder(self, key: str) -> str | None:
        """As `holder`, but only if it is known at once, and that no session has the key as its id."""
        return self._tables.recent_holder(key) if self.is_current else None

    async def scrub(self) -> None:
        """Leave no trace of the sessions that it has forgotten."""
        await self.ready()
        # One that is lost meanwhile has no traces.
        with suppress(CacheLost), self._tables.cache.scrubbing() as wipe:
            await asyncio.to_thread(wipe)

    # For loading sessions, which is also how the catalog is rebuilt. These neither wait, nor mind a loss.

    def cached(self, session_id: str) -> Snapshot | None:
        """A session as the catalog last had it. That holds only if its head is still the log's."""
        try:
            return self._tables.get(session_id)
        except CacheLost:
            return None

    def invalidate(self, session_id: str) -> None:
        """Have a log replayed when it is next used."""
        with suppress(CacheLost):
            self._tables.invalidate(session_id)

    def forget(self, session_id: str) -> None:
        with suppress(CacheLost):
            self._tables.forget(session_id)

    async def forget_in_steps(self, session_id: str) -> None:
        """As `forget`, with other work let in between. The session's own row goes last, so a crash is noticed."""
        with suppress(CacheLost):
            while self._tables.forget_some_lines(session_id, _LINES_AT_ONCE):
                self._tables.invalidate(session_id)
                self._tables.commit()
                await asyncio.sleep(0)
        self.forget(session_id)

    def retry_timer_at(self, session_id: str, instant: int) -> None:
        """Put a deadline in place of a session's timer, until the session is next written or `reset_timer`."""
        with suppress(CacheLost):
            self._tables.write_pending()
            schedule.retry_at(self._tables.cache, session_id, instant)

    def reset_timer(self, session_id: str) -> None:
        with suppress(CacheLost):
            if snapshot := self._tables.get(session_id):
                self._tables.put(snapshot.session, snapshot.head.version)

    def commit(self) -> None:
        """Save it. After a crash, the logs that have changed since the last commit are read again."""
        with suppress(CacheLost):
            self._tables.commit()

    async def release_memory(self) -> None:
        with suppress(CacheLost):
            self._tables.cache.release_memory()

    # For the rebuild alone. These raise `CacheLost`, which starts it over.

    def compacting_ids(self) -> list[str]:
        return [session_id for (session_id,) in self._tables.run("SELECT id FROM sessions WHERE status = 'compacting'")]

    def displaced_ids(self) -> list[str]:
        """The sessions that claim a key which another took later."""
        shared_keys = self._tables.run(
            "SELECT key FROM sessions WHERE key IS NOT NULL GROUP BY key HAVING count(*) > 1"
        )
        return [session_id for (key,) in shared_keys for session_id in self._tables.holders(key)[1:]]
