"""Moving sessions on when their deadlines come. Which timers there are is in `state/sessions/lifecycle.py`."""

import asyncio
import logging

from ...protocol import times
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.sessions import lifecycle
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from ...storage.sessions.catalog import Catalog
from ..log.change_feed import ChangeFeed
from ..runtime.config import LiveConfig
from ..runtime.scheduler import Scheduler
from ..runtime.worker import wait_for_any
from .writer import SessionWriter

logger = logging.getLogger(__name__)

_JOB = "make the due transitions"
_SESSION_RETRY = 60 * times.SECOND
_STORE_RETRY = 10 * times.SECOND
_AT_ONCE = 100


class Timers:
    """The worker that fires the lifecycle's timers.

    The deadlines are in the catalog, and one job waits for the nearest: a job for each session would be too costly.
    """

    def __init__(
        self, catalog: Catalog, writer: SessionWriter, config: LiveConfig, scheduler: Scheduler, feed: ChangeFeed
    ) -> None:
        self._catalog = catalog
        self._writer = writer
        self._config = config
        self._scheduler = scheduler
        self._stop = asyncio.Event()
        self._sweeping = asyncio.Lock()
        # When the job next runs, if it is scheduled.
        self._next_run: int | None = None
        # Set when a sweep has ended, and no other is due.
        self._settled = asyncio.Event()
        feed.on_change(self._note_change)
        config.on_change(self.recheck)

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self.recheck()
        await stop.wait()
        self._settled.set()

    def problems(self) -> list[str]:
        return []

    def recheck(self) -> None:
        """Look at the deadlines at once."""
        self._settled.clear()
        self._schedule(times.now())

    def retry_soon(self, session_id: str) -> None:
        """Keep trying to move on a session that has no timer running, but is overdue."""
        self._catalog.retry_timer_at(session_id, times.now())
        self.recheck()

    async def settle(self, timeout: float = 1) -> None:
        """Wait a little for the transitions that are due, so that a list does not show states that are past."""
        await self._catalog.ready()
        if self._is_due():
            self.recheck()
        await wait_for_any(self._settled, self._stop, timeout=timeout)

    def _is_due(self) -> bool:
        return self._next_run is not None and self._next_run <= times.now()

    def _note_change(self, session: Session, _lines: list[Object]) -> None:
        deadline = lifecycle.deadline(session, self._config.policy)
        if deadline is not None:
            self._schedule_by(deadline)

    def _schedule_by(self, instant: int) -> None:
        """See to it that the job runs no later than this."""
        if self._next_run is None or instant < self._next_run:
            self._schedule(instant)

    def _schedule(self, instant: int) -> None:
        self._next_run = instant
        self._scheduler.at(_JOB, instant, self._sweep)

    async def _sweep(self) -> None:
        """The job: make every transition that is due, and schedule the next run."""
        self._settled.clear()
        async with self._sweeping:
            self._next_run = None
            try:
                next_deadline = await self._move_due_sessions()
            except (CacheLost, OSError) as error:
                logger.error("cannot read the store: %s", error)
                next_deadline = times.now() + _STORE_RETRY
            if next_deadline is not None:
                self._schedule_by(next_deadline)
            if not self._is_due():
                self._settled.set()

    async def _move_due_sessions(self) -> int | None:
        """Go on until none is due, and give the next deadline."""
        while not self._stop.is_set():
            deadlines = await self._catalog.deadlines(self._config.defaults, _AT_ONCE)
            due = [deadline for deadline in deadlines if deadline.at <= times.now()]
            if not due:
                return deadlines[0].at if deadlines else None
            for deadline in due:
                await self._move_on(deadline.session_id)
        return None

    async def _move_on(self, session_id: str) -> None:
        try:
            # Any update makes the transitions that are due. This rule only undoes an earlier retry.
            await self._writer.update(session_id, lambda _: self._catalog.reset_timer(session_id))
        except (SessiondError, OSError) as error:
            logger.error("cannot move %s on, and will try again: %s", session_id, error)
            self._catalog.retry_timer_at(session_id, times.now() + _SESSION_RETRY)


def log_transitions(session: Session, lines: list[Object]) -> None:
    """A listener that puts each transition in the daemon's own log."""
    for line in lines:
        if line.get("type") == "state":
            logger.info("%s: %s -> %s (%s)", session.id, line["from"], line["to"], line["reason"])
