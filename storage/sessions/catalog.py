"""The catalog: what each session's log comes to, indexed for lookups, lists and timers."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from ...protocol.rules import Policy
from ...state.forecast.outlook import Outlook
from ...state.sessions.session import Session
from . import schedule
from .queries import SessionQueries
from .query_runner import QueryRunner
from .rows import Snapshot

_NEVER_CURRENT = -1
_RESCHEDULED_AT_ONCE = 100


class Catalog(SessionQueries, ABC):
    """A store's catalog. It can be behind the logs at a start, and a local one can be lost at any time.

    Its queries hide that: each waits for a rebuild if one is needed. But a rebuild takes sessions' locks, so whoever
    holds one, as a rule does, asks `catalog.nowait` instead. That may raise `CacheLost`, and the rule is run again.
    """

    def __init__(self, waiting: QueryRunner, not_waiting: QueryRunner, unchecked: QueryRunner) -> None:
        super().__init__(waiting)
        self.nowait = SessionQueries(not_waiting)
        # What it has at this moment, which during a rebuild is not all.
        self.so_far = SessionQueries(unchecked)
        # What each deadline, and the `next` of each entry, is worked out by.
        self.policy = Policy()
        # The generation of the tables that is known to agree with the logs.
        self._current_generation = _NEVER_CURRENT
        self._rebuilding = asyncio.Lock()
        # What loads the stale sessions. It applies rules as it does, so the daemon supplies it.
        self.load_stale: Callable[[], Awaitable[None]] | None = None

    # Agreeing with the logs

    @property
    def generation(self) -> int:
        """A number that goes up each time the contents are lost."""
        return 0

    @property
    def is_current(self) -> bool:
        return self._current_generation == self.generation

    def mark_stale(self) -> None:
        """Have the next query wait until the catalog has been compared with the logs."""
        self._current_generation = _NEVER_CURRENT

    def trust_if_larger_than(self, session_count: int) -> bool:
        """After a clean stop, take a large catalog to be current without a comparison. Say whether it did."""
        return False

    async def ready(self) -> None:
        """Wait until the catalog agrees with the logs."""
        while not self.is_current:
            async with self._rebuilding:
                if not self.is_current:
                    await self._rebuild()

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
        generation = self.generation
        await self.load_stale()
        self._current_generation = generation

    # Agreeing with the settings

    def set_policy(self, policy: Policy) -> None:
        """Work deadlines out by this from now on. Those that are stored stay until `reschedule` has come to them."""
        self.policy = policy

    @abstractmethod
    async def is_schedule_current(self) -> bool:
        """Whether every row of the schedule is as the policy in force has it."""

    async def reschedule(self, stop: asyncio.Event) -> bool:
        """Bring the schedule into line with the policy, if it is not. Says whether any deadline has changed."""
        has_changed = False
        while not stop.is_set() and not await self.is_schedule_current():
            has_changed |= await self._reschedule_all(self.policy, stop)
        return has_changed

    async def _reschedule_all(self, policy: Policy, stop: asyncio.Event) -> bool:
        """It breaks off if another policy comes."""
        has_changed = False
        rows = await self.schedule.rows_after("", _RESCHEDULED_AT_ONCE)
        while self.policy is policy and not stop.is_set():
            if not rows:
                await self._note_agreement(policy)
                break
            has_changed |= await self._reschedule_rows(rows, policy)
            await asyncio.sleep(0)
            rows = await self.schedule.rows_after(rows[-1].outlook.id, _RESCHEDULED_AT_ONCE)
        return has_changed

    async def _reschedule_rows(self, rows: list[schedule.ScheduleRow], policy: Policy) -> bool:
        moved_ids: list[str] = []
        new_outlooks: list[Outlook] = []
        for row in rows:
            rules = policy.matching(row.outlook.traits)
            if not row.has_deadline_of(policy.layers_of(rules).settings):
                moved_ids.append(row.outlook.id)
            elif rules != row.outlook.rules:
                new_outlooks.append(replace(row.outlook, rules=rules))
        await self._correct_schedule(moved_ids, new_outlooks)
        return bool(moved_ids)

    @abstractmethod
    async def _correct_schedule(self, moved_ids: list[str], new_outlooks: list[Outlook]) -> None:
        """Write the rows again of the sessions whose deadlines have moved, and store the outlooks of some others."""

    @abstractmethod
    async def _note_agreement(self, policy: Policy) -> None:
        """Note that every row is as this policy has it."""

    # Timers

    @abstractmethod
    async def take_due(self, now: int, limit: int) -> list[str]:
        """The ids of some sessions whose deadlines have come. No other host is given them for a while."""

    @abstractmethod
    async def retry_timer_at(self, session_id: str, instant: int) -> None:
        """Put a deadline in place of a session's timer, until the session is next written or `reset_timer`."""

    @abstractmethod
    async def reset_timer(self, session_id: str) -> None:
        """Give a session the deadline of its timer again."""

    # One session

    @abstractmethod
    async def get(self, session_id: str) -> Snapshot | None: ...

    @abstractmethod
    async def holder(self, key: str) -> str | None:
        """The id of the session that has this key."""

    def surely_lacks(self, session: Session, name: str) -> bool:
        """Whether it knows without a query that a session in this state has no line of this name."""
        return False

    # For loading sessions, which is also how the catalog is rebuilt. These neither wait, nor mind a loss.

    @abstractmethod
    async def cached(self, session_id: str) -> Snapshot | None:
        """A session as the catalog last had it. That holds only if its head is still the log's."""

    @abstractmethod
    async def invalidate(self, session_id: str) -> None:
        """Have a log replayed when it is next used."""

    @abstractmethod
    async def forget(self, session_id: str) -> None:
        """Drop a session whose log is gone, or cannot be used."""

    @abstractmethod
    async def displaced_ids(self) -> list[str]:
        """The sessions that claim a key which another took later. It may raise `CacheLost`."""

    # Only a catalog in the daemon's own files has anything to do for these.

    def commit(self) -> None:
        """Save it. After a crash, the logs that have changed since the last commit are read again."""

    async def scrub(self) -> None:
        """Leave no trace of the sessions that it has forgotten."""

    async def release_memory(self) -> None:
        """Give back what it keeps in memory only to be quick."""
