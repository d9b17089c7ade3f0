"""Moving sessions on when their deadlines come. The deadlines are in the catalog; one job waits for the nearest."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ...protocol import times
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.sessions import lifecycle
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from .loader import Sessions

log = logging.getLogger(__name__)

# The scheduler sleeps on the monotonic clock, which knows nothing of suspend or of a clock being set.
RECHECK_SECONDS = 10
_RETRY = 60 * times.SECOND
_AT_ONCE = 100


class Timers:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._scheduler = AsyncIOScheduler(timezone=UTC)
        self._due = asyncio.Event()
        self._settled = asyncio.Event()
        self._stopping = self._has_rung = False
        self.next_deadline: int | None = None
        sessions.listeners.append(self._changed)

    def _changed(self, session: Session, _lines: list[Object]) -> None:
        deadline = lifecycle.deadline(session, self._sessions.defaults())
        if deadline is not None and (self.next_deadline is None or deadline < self.next_deadline):
            self._arm(deadline)

    def _arm(self, deadline: int | None) -> None:
        self.next_deadline, self._has_rung = deadline, False
        self._scheduler.remove_all_jobs()  # pyright: ignore[reportUnknownMemberType]
        if deadline is not None:
            # With the default grace time, a job that is a second late is dropped for good.
            self._scheduler.add_job(  # pyright: ignore[reportUnknownMemberType]
                self._ring, "date", run_date=times.to_datetime(deadline), misfire_grace_time=None
            )

    async def _ring(self) -> None:
        """A coroutine, or the scheduler would run it in a thread."""
        self._has_rung = True
        self.recheck()

    def recheck(self) -> None:
        self._settled.clear()
        self._due.set()

    async def settle(self, patience: float) -> None:
        """Wait a little for the transitions that are due, so that a list does not show states that are past."""
        if self.next_deadline is not None and self.next_deadline <= times.now():
            self.recheck()
        if not self._settled.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), patience)

    def stop(self) -> None:
        self._stopping = True
        self._due.set()

    async def run(self) -> None:
        self._scheduler.start()  # pyright: ignore[reportUnknownMemberType]
        try:
            while not self._stopping:
                self._due.clear()
                try:
                    await self._sweep()
                except CacheLost:
                    continue
                except OSError as error:
                    log.error("cannot read the store: %s", error)
                self._settled.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._due.wait(), RECHECK_SECONDS)
            # Shutting down cancels a job that is about to run, and logs that as a fault. A job takes two turns.
            self._scheduler.pause()  # pyright: ignore[reportUnknownMemberType]
            for _ in range(2):
                await asyncio.sleep(0)
        finally:
            self._scheduler.shutdown(wait=False)  # pyright: ignore[reportUnknownMemberType]

    async def _sweep(self) -> None:
        while not self._stopping:
            catalog = await self._sessions.ready()
            nearest = catalog.deadlines(self._sessions.defaults(), _AT_ONCE)
            due = [session_id for deadline, session_id in nearest if deadline <= times.now()]
            if not due:
                if (deadline := nearest[0][0] if nearest else None) != self.next_deadline or self._has_rung:
                    self._arm(deadline)
                return
            for session_id in due:
                try:
                    # Any change begins and ends by making the transitions that are due.
                    async with self._sessions.changing(session_id):
                        catalog.reset_timer(session_id)
                except (SessiondError, OSError) as error:
                    log.error("cannot move %s on, and will try again: %s", session_id, error)
                    catalog.retry_at(session_id, times.now() + _RETRY)
