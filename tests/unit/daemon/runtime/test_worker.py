import asyncio

import pytest

from sessiond.daemon.runtime.health import Health
from sessiond.daemon.runtime.worker import Workers


class Recorder:
    """A worker that notes when it is told to stop, and when it has."""

    def __init__(self, name, events):
        self._name = name
        self._events = events

    async def run(self, stop):
        await stop.wait()
        self._events.append(f"{self._name} stopping")
        await asyncio.sleep(0.01)
        self._events.append(f"{self._name} stopped")

    def problems(self):
        return [f"{self._name} has a problem", "a shared problem"]


class Failing(Recorder):
    async def run(self, stop):
        raise KeyError("fault")


def test_a_group_is_told_to_stop_only_when_the_later_ones_have_stopped():
    events = []

    async def start_and_stop():
        workers = Workers(Health(), asyncio.Event())
        workers.start(Recorder("index", events))
        workers.start(Recorder("server", events))
        await workers.stop()

    asyncio.run(start_and_stop())
    assert events == ["server stopping", "server stopped", "index stopping", "index stopped"]


def test_a_worker_that_fails_shuts_the_daemon_down_and_the_others_still_stop():
    events = []

    async def start_and_stop():
        shutdown = asyncio.Event()
        workers = Workers(Health(), shutdown)
        workers.start(Recorder("index", events))
        workers.start(Failing("server", events))
        await shutdown.wait()
        await workers.stop()

    with pytest.raises(KeyError, match="fault"):
        asyncio.run(start_and_stop())
    assert events == ["index stopping", "index stopped"]


def test_the_problems_of_every_worker_are_reported_once():
    async def problems():
        health = Health()
        workers = Workers(health, asyncio.Event())
        workers.start(Recorder("one", []), Recorder("two", []))
        await workers.stop()
        return await health.problems()

    assert asyncio.run(problems()) == ["one has a problem", "a shared problem", "two has a problem"]
