"""Moving sessions on when their deadlines come. Which timers there are is in `state/sessions/lifecycle.py`."""

import asyncio
import logging
from collections.abc import Callable

from ...protocol import times
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.sessions import lifecycle
from ...state.sessions.session import Session
from ...storage.log.store import StoreUnreachable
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
_SETTLE_SECONDS = 1
_AT_ONCE = 100
_LOOK_SECONDS = 60


class Timers:
    """The worker that fires the lifecycle's timers, and has the catalog's deadlines follow the settings.

    One job waits for the nearest deadline: a job for each session would be too costly.
    """

    def __init__(
        self,
        catalog: Catalog,
        writer: SessionWriter,
        config: LiveConfig,
        scheduler: Scheduler,
        feed: ChangeFeed,
        on_rescheduled: Callable[[], None],
    ) -> None:
        """`on_rescheduled` is called when new settings have changed deadlines in the catalog."""
        self._catalog = catalog
        self._writer = writer
        self._config = config
        self._scheduler = scheduler
        self._on_rescheduled = on_rescheduled
        self._stop = asyncio.Event()
        self._sweeping = asyncio.Lock()
        self._rescheduling = asyncio.Lock()
        # When the job next runs, if it is scheduled.
        self._next_run: int | None = None
        # Set when a sweep has ended, and no other is due.
        self._settled = asyncio.Event()
        catalog.set_policy(config.policy)
        feed.on_change(self._note_change)
        config.on_change(self._note_new_settings)

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self.recheck()
        # A clock that is set back brings no deadline nearer, and so has to be looked for.
        self._scheduler.every("look for timers in the future", _LOOK_SECONDS, self._sweep, first_after=_LOOK_SECONDS)
        await stop.wait()
        self._settled.set()

    def problems(self) -> list[str]:
        return []

    def recheck(self) -> None:
        """Look at the deadlines at once."""
        self._settled.clear()
        self._schedule(times.now())

    async def wake(self) -> None:
        self.recheck()

    async def retry_soon(self, session_id: str) -> None:
        """Keep trying to move on a session that has no timer running, but is overdue."""
        await self._catalog.retry_timer_at(session_id, times.now())
        self.recheck()

    async def settle(self) -> None:
        """Wait a little for the transitions that are due, so that a list does not show states that are past."""
        await self._catalog.ready()
        if self._is_due():
            self.recheck()
        await wait_for_any(self._settled, self._stop, timeout=_SETTLE_SECONDS)

    async def follow_settings(self) -> None:
        """Wait until the catalog's schedule is as the settings in force have it."""
        async with self._rescheduling:
            if await self._catalog.reschedule(self._stop):
                self._on_rescheduled()

    def _note_new_settings(self) -> None:
        self._catalog.set_policy(self._config.policy)
        self.recheck()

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
            except (SessiondError, OSError) as error:
                logger.error("cannot read the store: %s", error)
                next_deadline = times.now() + _STORE_RETRY
            if next_deadline is not None:
                self._schedule_by(next_deadline)
            if not self._is_due():
                self._settled.set()

    async def _move_due_sessions(self) -> int | None:
        """Go on until none is due, and give the next deadline."""
        while not self._stop.is_set():
            await self.follow_settings()
            due_ids = await self._catalog.take_due(times.now(), _AT_ONCE)
            due_ids += await self._catalog.schedule.starting_after(times.now() + lifecycle.CLOCK_TOLERANCE, _AT_ONCE)
            if not due_ids:
                nearest = await self._catalog.schedule.deadlines(1)
                return nearest[0].at if nearest else None
            for session_id in due_ids:
                await self._move_on(session_id)
        return None

    async def _move_on(self, session_id: str) -> None:
        try:
            # Any update makes the transitions that are due. This rule only undoes an earlier retry.
            await self._writer.update(session_id, lambda _: self._catalog.reset_timer(session_id))
        except StoreUnreachable:
            # It is no fault of this session's. Its claim runs out in seconds, and then any host takes it.
            raise
        except (SessiondError, OSError) as error:
            logger.error("cannot move %s on, and will try again: %s", session_id, error)
            await self._catalog.retry_timer_at(session_id, times.now() + _SESSION_RETRY)


def log_transitions(session: Session, lines: list[Object]) -> None:
    """A listener that puts each transition in the daemon's own log."""
    for line in lines:
        if line.get("type") == "state":
            logger.info("%s: %s -> %s (%s)", session.id, line["from"], line["to"], line["reason"])
