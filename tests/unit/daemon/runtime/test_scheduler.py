import asyncio
from datetime import timedelta

import pytest

from sessiond.daemon.runtime.scheduler import Scheduler
from sessiond.protocol import times


class Running:
    """A running scheduler, and the names of the actions that it has run."""

    def __init__(self, runner):
        self.runner = runner
        self.scheduler = Scheduler()
        self.ran = []
        self._stop = asyncio.Event()
        self.task = runner.get_loop().create_task(self.scheduler.run(self._stop))
        self.turn()

    def action(self, name):
        async def record():
            self.ran.append(name)

        return record

    def turn(self):
        """Have it look at the clock, and run what is due."""

        async def turns():
            await asyncio.sleep(0)
            self.scheduler.check_clock()
            for _ in range(10):
                await asyncio.sleep(0)

        self.runner.run(turns())

    def stop(self):
        self._stop.set()
        self.runner.run(asyncio.wait([self.task]))


@pytest.fixture
def running(clock):
    with asyncio.Runner() as runner:
        made = Running(runner)
        yield made
        made.stop()


def test_a_job_runs_once_at_its_time_however_late(running, clock):
    running.scheduler.at("job", times.now() + 60 * times.SECOND, running.action("job"))
    clock.tick(59)
    running.turn()
    assert running.ran == []

    clock.tick(timedelta(days=3))
    running.turn()
    running.turn()
    assert running.ran == ["job"]


def test_scheduling_a_name_again_replaces_its_run_and_cancelling_drops_it(running, clock):
    running.scheduler.after("job", 1, running.action("first"))
    running.scheduler.after("job", 2, running.action("second"))
    running.scheduler.after("other", 1, running.action("cancelled"))
    running.scheduler.cancel("other")
    running.scheduler.cancel("never scheduled")
    clock.tick(5)
    running.turn()
    assert running.ran == ["second"]


def test_the_runs_that_a_suspend_has_missed_are_one(running, clock):
    running.scheduler.every("job", 3600, running.action("job"), first_after=600)
    clock.tick(timedelta(days=2))
    running.turn()
    assert running.ran == ["job"]


def test_a_clock_that_is_set_back_puts_off_a_time_of_day_and_not_a_delay(running, clock):
    running.scheduler.at("deadline", times.now() + 30 * times.SECOND, running.action("deadline"))
    running.scheduler.after("retry", 30, running.action("retry"))
    clock.tick(timedelta(hours=-1))
    running.turn()
    clock.tick(31)
    running.turn()
    assert running.ran == ["retry"]


def test_an_unexpected_error_ends_the_worker_with_it(running):
    async def fail():
        raise KeyError("fault")

    running.scheduler.after("job", 0, fail)
    running.turn()
    running.runner.run(asyncio.wait([running.task]))
    assert isinstance(running.task.exception(), KeyError)


def test_a_stop_lets_a_running_job_finish(running):
    async def slow():
        await asyncio.sleep(0.05)
        running.ran.append("finished")

    running.scheduler.after("job", 0, slow)
    running.turn()
    running.stop()
    assert running.ran == ["finished"]
