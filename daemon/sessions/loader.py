"""Bringing a session's state up to date with its log, and with the clock."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress

from ...protocol import times
from ...protocol.errors import NotFound, Unavailable
from ...state import actions, memory
from ...state.log import events
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.log.admin import LogAdmin
from ...storage.log.store import Damaged, HeadMoved, LogStore, StoreUnreachable, session_log
from ...storage.sessions.rows import Snapshot
from ..log.change_feed import ChangeFeed
from ..runtime.config import LiveConfig
from .locks import Locks

logger = logging.getLogger(__name__)


class SessionLoader:
    """The steps that `SessionReader` and `SessionWriter` share. Features use those two, and not this.

    Whoever loads or commits holds the session's lock.
    """

    def __init__(
        self,
        store: LogStore,
        admin: LogAdmin,
        config: LiveConfig,
        feed: ChangeFeed,
        locks: Locks,
        compacting_ids: Container[str],
        on_lost: Callable[[Session], Awaitable[None]],
    ) -> None:
        """`compacting_ids` has the sessions that this daemon is compacting. `on_lost` hears of vanished logs."""
        self._store = store
        self._admin = admin
        self._config = config
        self._feed = feed
        self._locks = locks
        self._compacting_ids = compacting_ids
        self._on_lost = on_lost
        # By session id: what was found wrong with its log.
        self.problems: dict[str, str] = {}
        # Those of them whose logs are in use again, and so have their own record of any action for it.
        self.repaired_ids: set[str] = set()

    async def load(self, session_id: str) -> Snapshot:
        """A session as its log has it, with the transitions made that are due."""
        snapshot = await self._as_stored(session_id)
        return await self._make_due_transitions(snapshot) if self.is_overdue(snapshot.session) else snapshot

    async def load_to_read(self, session_id: str) -> Session:
        """As `load`, but without the transitions if the disk refuses them. A full disk must still be readable."""
        snapshot = await self._as_stored(session_id)
        try:
            if self.is_overdue(snapshot.session):
                snapshot = await self._make_due_transitions(snapshot)
        except HeadMoved:
            # Whoever wrote has made them.
            snapshot = await self._as_stored(session_id)
        except OSError as error:
            logger.error("cannot record that %s has moved on, and will try again: %s", session_id, error)
        return snapshot.session

    async def commit(self, snapshot: Snapshot, change: Change, is_urgent: bool = False) -> Snapshot:
        """Store a change that was made to that snapshot, and publish it. Raises `HeadMoved` if the log has gone on."""
        if not change.lines:
            return snapshot
        self._feed.begin_write(change.session.id, snapshot.head.seq)
        try:
            head = await self._store.append(snapshot.head, change.lines, change.session, is_urgent)
            self._feed.publish(change.session, change.lines)
        finally:
            self._feed.end_write(change.session.id)
        return Snapshot(change.session, head)

    async def forget(self, session: Session) -> None:
        """Drop a session that no longer has a log which can be used."""
        await self._store.catalog.forget(session.id)
        self._feed.publish_removal(session)

    # The clock

    def is_overdue(self, session: Session) -> bool:
        """Whether a transition may be due."""
        return self._is_compacting_without_us(session) or lifecycle.is_due(session, self._config.policy, times.now())

    def catch_up(self, change: Change) -> None:
        """Add the transitions that are due, and what follows from them."""
        session = change.session
        policy = self._config.policy
        lifecycle.catch_up(change, policy)
        if session.is_archived:
            memory.record_learning_due(change, self._config.settings_of(session).memory_scope)
        actions.record_due(change, policy)

    def note_arrival(self, change: Change) -> None:
        """Add what follows from a new session's having a past already."""
        actions.record_arrival(change)
        memory.record_arrival(change, self._config.settings_of(change.session).memory_scope)

    async def _make_due_transitions(self, snapshot: Snapshot) -> Snapshot:
        change = Change(snapshot.session, times.now())
        session = change.session
        if self._is_compacting_without_us(session) and not await self._locks.is_compacted_elsewhere(session.id):
            lifecycle.end_compaction(change, "interrupted")
        self.catch_up(change)
        return await self.commit(snapshot, change)

    def _is_compacting_without_us(self, session: Session) -> bool:
        return session.status == "compacting" and session.id not in self._compacting_ids

    # The log

    async def _as_stored(self, session_id: str) -> Snapshot:
        # Another host may read the log again at the same time, and write to it first.
        with suppress(HeadMoved):
            return await self._store.current_snapshot(session_id) or await self._reload(session_id)
        return await self._store.current_snapshot(session_id) or await self._reload(session_id)

    async def _reload(self, session_id: str) -> Snapshot:
        """Read a log that the catalog lacks, or has as it no longer is."""
        cached = await self._store.catalog.cached(session_id)
        self.problems.pop(session_id, None)
        self.repaired_ids.discard(session_id)
        if not await self._store.exists(session_log(session_id)):
            if cached:
                await self._on_lost(cached.session)
                await self.forget(cached.session)
            raise NotFound(f"the log of {session_id} is gone")

        try:
            snapshot = await self._replay_or_repair(session_id)
        except StoreUnreachable:
            raise
        except (Unavailable, OSError) as error:
            self._report(session_id, f"the log of {session_id} cannot be used: {error}")
            if cached and not isinstance(error, OSError):
                # As a rebuild would leave it, so that its key is free.
                await self.forget(cached.session)
            raise Unavailable(self.problems[session_id]) from error
        self._feed.publish(snapshot.session, [])
        change = self._make_up_for_lost_lines(snapshot.session, cached)
        if problem := self.problems.get(session_id):
            actions.record_problem(change, self._config.policy, "damaged_log", problem)
            self.repaired_ids.add(session_id)
        return await self.commit(snapshot, change)

    async def _replay_or_repair(self, session_id: str) -> Snapshot:
        try:
            return await self._replay(session_id)
        except Damaged as damage:
            done = await asyncio.to_thread(self._admin.repair, session_log(session_id))
            self._report(session_id, f"the log of {session_id} was damaged ({damage}); {done}")
            return await self._replay(session_id)

    async def _replay(self, session_id: str) -> Snapshot:
        session = Session(session_id)
        head = await self._store.replay(session_log(session_id), session)
        return Snapshot(session, head)

    def _make_up_for_lost_lines(self, session: Session, cached: Snapshot | None) -> Change:
        change = Change(session, times.now())
        if session.status == "new":
            # Damage took the line that started it.
            lifecycle.start(change, session.active_at)
        lost_count = cached.session.last_seq - session.last_seq if cached else 0
        if lost_count > 0:
            self.problems.setdefault(session.id, f"the log of {session.id} has lost its last {lost_count} lines")
            # Readers have seen those seqs, and would pass over new messages that had them.
            for _ in range(lost_count):
                change.record(events.Gap())
        return change

    def _report(self, session_id: str, problem: str) -> None:
        self.problems[session_id] = problem
        logger.warning("%s", problem)
