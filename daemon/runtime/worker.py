"""The interface of the daemon's background work, and the starting and stopping of it."""

import asyncio
from typing import NamedTuple, Protocol

from .health import Health, Problems


class Worker(Protocol):
    """A part of the daemon that works in the background for as long as the daemon runs."""

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, finish what is under way, and return."""
        ...

    def problems(self) -> Problems:
        """What the user should know of, for `sessions status`."""
        ...


class Group(NamedTuple):
    """Workers that were started together, and the event that stops them."""

    tasks: list[asyncio.Task[None]]
    stop: asyncio.Event


class Workers:
    """The running workers. They are started in groups, which are stopped in reverse order."""

    def __init__(self, health: Health, shutdown: asyncio.Event) -> None:
        """`shutdown` is set when any worker ends: it is better to be restarted than to serve on with a part missing."""
        self._health = health
        self._shutdown = shutdown
        self._groups: list[Group] = []

    def start(self, *workers: Worker, joining: Group | None = None) -> Group:
        """Start a group. It may rely on the groups before it until it has stopped.

        With `joining`, they are added to that group, which is from then on the latest.
        """
        group = joining or Group([], asyncio.Event())
        if joining:
            self._groups.remove(joining)
        self._groups.append(group)
        for worker in workers:
            self._health.add(worker.problems)
            task = asyncio.create_task(worker.run(group.stop), name=type(worker).__name__)
            task.add_done_callback(lambda _: self._shutdown.set())
            group.tasks.append(task)
        return group

    async def stop(self) -> None:
        """Stop them all. If any has failed, raise its error once the others have stopped."""
        outcomes: list[BaseException | None] = []
        while self._groups:
            group = self._groups.pop()
            group.stop.set()
            outcomes += await asyncio.gather(*group.tasks, return_exceptions=True)
        for outcome in outcomes:
            if outcome is not None:
                raise outcome


async def wait_for_any(*events: asyncio.Event, timeout: float | None = None) -> bool:
    """Wait until one of the events is set, or for that many seconds, and say whether one was."""
    if any(event.is_set() for event in events):
        return True
    waiters = [asyncio.create_task(event.wait()) for event in events]
    try:
        done, _ = await asyncio.wait(waiters, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for waiter in waiters:
            waiter.cancel()
    return bool(done)
