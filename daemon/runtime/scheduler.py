"""The one scheduler: deadlines, periodic work and retries are all its jobs."""

# APScheduler has no type annotations, and this is the only module that uses it.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger

from ...protocol import times
from .worker import wait_for_any

Action = Callable[[], Awaitable[object]]

RECHECK_SECONDS = 10
_JOB_DEFAULTS = {
    # By default, a job that is a second late is dropped for good.
    "misfire_grace_time": None,
    # By default, so is one that comes due while it is still running, as a job that schedules itself again can.
    "max_instances": 1_000_000,
    "coalesce": True,
}


class Scheduler:
    """A worker that runs jobs on the event loop, by APScheduler.

    A job has a name, and scheduling a name again replaces its pending run. An action handles the errors that it
    expects. Any other stops the daemon.
    """

    def __init__(self) -> None:
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=_JOB_DEFAULTS)
        self._running: set[asyncio.Task[object]] = set()
        self._is_stopped = False
        self._failure: Exception | None = None
        self._failed = asyncio.Event()

    def at(self, name: str, instant: int, action: Action) -> None:
        """Run an action once, at a time of day, or at once if that is past."""
        self._add(name, DateTrigger(_to_datetime(instant), UTC), action, longest_wait=None)

    def after(self, name: str, seconds: float, action: Action) -> None:
        """Run an action once, after a delay."""
        self._add(name, DateTrigger(_from_now(seconds), UTC), action, longest_wait=seconds)

    def every(self, name: str, seconds: int, action: Action, first_after: float) -> None:
        """Run an action again and again. No job outlasts the daemon, so `first_after` counts from each start."""
        trigger = IntervalTrigger(seconds=seconds, start_date=_from_now(first_after), timezone=UTC)
        self._add(name, trigger, action, longest_wait=max(seconds, first_after))

    def cancel(self, name: str) -> None:
        """Drop a job's pending run, if it has one."""
        with suppress(JobLookupError):
            self._scheduler.remove_job(name)

    def _add(self, name: str, trigger: BaseTrigger, action: Action, longest_wait: float | None) -> None:
        if not self._is_stopped:
            arguments = {"action": action, "longest_wait": longest_wait}
            self._scheduler.add_job(self._run_job, trigger, kwargs=arguments, id=name, name=name, replace_existing=True)

    async def _run_job(self, action: Action, longest_wait: float | None) -> None:
        """What APScheduler calls. `longest_wait` is only kept here for `check_clock`."""
        task = asyncio.current_task()
        assert task
        self._running.add(task)
        try:
            await action()
        except Exception as error:
            self._failure = error
            self._failed.set()
        finally:
            self._running.discard(task)

    def check_clock(self) -> None:
        """Notice a suspend, or a clock that was set.

        APScheduler keeps times of day, but sleeps on the monotonic clock, so it sees neither by itself. This cannot be
        one of its jobs: a clock that is set back by an hour would put that job off by an hour too.
        """
        for job in self._scheduler.get_jobs():
            longest_wait = cast("float | None", job.kwargs["longest_wait"])
            if longest_wait is not None and job.next_run_time > _from_now(longest_wait):
                job.modify(next_run_time=_from_now(longest_wait))
        self._scheduler.wakeup()

    async def run(self, stop: asyncio.Event) -> None:
        self._scheduler.start()
        try:
            while not await wait_for_any(stop, self._failed, timeout=RECHECK_SECONDS):
                self.check_clock()
            await self._finish_jobs()
        finally:
            self._scheduler.shutdown(wait=False)
        if self._failure:
            raise self._failure

    async def _finish_jobs(self) -> None:
        """Shutting down would cancel them."""
        self._is_stopped = True
        self._scheduler.pause()
        # A job that has just come due takes two turns of the loop to begin.
        for _ in range(2):
            await asyncio.sleep(0)
        if self._running:
            await asyncio.wait(self._running)

    def problems(self) -> list[str]:
        return []


def _from_now(seconds: float) -> datetime:
    return _to_datetime(times.now() + round(seconds * times.SECOND))


def _to_datetime(instant: int) -> datetime:
    """APScheduler goes by this machine's clock, also where the daemon goes by a database's."""
    return times.to_datetime(times.on_this_machine(instant))
