"""Deciding which of the owed actions run now."""

import asyncio
import logging
import time
from collections import OrderedDict

from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Catalog
from ..log.change_feed import ChangeFeed
from ..runtime.config import LiveConfig
from ..runtime.health import Problem
from ..runtime.scheduler import Scheduler
from ..runtime.worker import wait_for_any
from .commands import Command, Failure, command_for
from .delivery import Delivery
from .lane import NEVER, Lane, Owner
from .problems import ProblemReporter

logger = logging.getLogger(__name__)

_JOB = "run the actions that are owed"
_AT_ONCE = 8
# A lane with nothing running may go beyond that, so that other commands' hanging does not hold it up.
_AT_ONCE_WITH_FIRSTS = 16
_PAGE = 200
_STORE_RETRY_SECONDS = 10
# The scheduler's clock is not the lanes', and a job that came a little early would find nothing ready.
_LATE_SECONDS = 0.01
_WARNING_PAUSE_SECONDS = 600
_PROBLEMS_SHOWN = 10


class ActionRunner:
    """The worker that runs the actions which are owed, until each succeeds.

    Only a session's oldest action is in a lane, and so its actions run one at a time and in order. Nothing here needs
    to outlast the daemon: a start takes what is owed from the catalog.
    """

    def __init__(
        self,
        catalog: Catalog,
        delivery: Delivery,
        reporter: ProblemReporter,
        config: LiveConfig,
        scheduler: Scheduler,
        feed: ChangeFeed,
    ) -> None:
        self._catalog = catalog
        self._delivery = delivery
        self._config = config
        self._scheduler = scheduler
        self._lanes: dict[Command, Lane] = {}
        self._lane_of: dict[Owner, Lane] = {}
        # Those whose next action, or its command, may have changed.
        self._to_place: OrderedDict[Owner, None] = OrderedDict()
        self._is_placing = False
        # The id up to which the catalog has been read since the start. None when it all has.
        self._read_through: str | None = ""
        self._tries: dict[asyncio.Task[Failure | None], tuple[Owner, Lane]] = {}
        self._warned_at: dict[str, float] = {}
        self._has_work = asyncio.Event()
        feed.on_change(self._note_change)
        config.on_change(self._note_new_config)
        reporter.on_owed = lambda: self._note_owner("")

    async def run(self, stop: asyncio.Event) -> None:
        try:
            while not stop.is_set():
                self._has_work.clear()
                self._collect_tries()
                store_retry_at = await self._place_some()
                ready_at = self._start_tries()
                self._wake_at(min(ready_at, store_retry_at))
                await asyncio.sleep(0)
                await wait_for_any(self._has_work, stop)
        finally:
            self._delivery.stop()
            await asyncio.gather(*self._tries)

    def problems(self) -> list[str | Problem]:
        failing = [_problem_of(lane, failure) for lane in self._lanes.values() if (failure := lane.failure)]
        problems: list[str | Problem] = [*failing[:_PROBLEMS_SHOWN]]
        if more := len(failing) - len(problems):
            problems.append(Problem(f"and {more:,} more actions are failing", gist="more actions are failing"))
        return problems

    @property
    def is_idle(self) -> bool:
        """Whether no command runs, and none would be started at this moment."""
        is_any_ready = any(lane.ready_at() <= time.monotonic() for lane in self._lanes.values())
        has_placing_left = self._to_place or self._is_placing or self._read_through is not None
        return not (self._tries or has_placing_left or is_any_ready)

    # Hearing of what is owed

    def _note_change(self, session: Session, lines: list[Object]) -> None:
        is_newly_owed = session.owed_action_seq > session.last_seq - len(lines)
        was_loaded_or_removed = not lines and (session.owed_action_seq or session.id in self._lane_of)
        if is_newly_owed or was_loaded_or_removed:
            self._note_owner(session.id)

    def _note_new_config(self) -> None:
        self._lanes = {command: lane for command, lane in self._lanes.items() if lane.owed}
        for owner in self._lane_of:
            self._note_owner(owner)

    def _note_owner(self, owner: Owner) -> None:
        self._to_place[owner] = None
        self._has_work.set()

    # Putting it in lanes

    async def _place_some(self) -> float:
        """Do a page of the placing. If the store is in the way, say when to try again."""
        self._is_placing = True
        try:
            for _ in range(min(_PAGE, len(self._to_place))):
                await self._place_next()
            await self._read_page_of_catalog()
        except (SessiondError, OSError):
            return time.monotonic() + _STORE_RETRY_SECONDS
        finally:
            self._is_placing = False
        if self._to_place:
            self._has_work.set()
        return NEVER

    async def _read_page_of_catalog(self) -> None:
        if self._read_through is not None:
            page = await self._catalog.actions.sessions_after(self._read_through, _PAGE)
            self._read_through = page[-1] if page else None
            for session_id in page:
                self._note_owner(session_id)

    async def _place_next(self) -> None:
        owner, _ = self._to_place.popitem(last=False)
        lane = self._lane_of.get(owner)
        if lane and owner in lane.running:
            # It is placed again when that try has ended.
            return
        try:
            owed = await self._delivery.next_of(owner)
        except (SessiondError, OSError):
            self._to_place[owner] = None
            raise

        command = owed and command_for(owed, self._config.policy)
        if lane and owed and lane.command == command and lane.owed[owner].due == owed.due:
            lane.owed[owner] = owed
            return
        if lane:
            self._lane_of.pop(owner).remove(owner)
        if owed and command:
            if command not in self._lanes:
                self._lanes[command] = Lane(command)
            self._lane_of[owner] = self._lanes[command]
            self._lanes[command].add(owner, owed, time.monotonic())

    # Running it

    def _start_tries(self) -> float:
        """Start all that may start, the lanes with the fewest running first. Say when the next one may."""
        while True:
            now = time.monotonic()
            ready_at = {lane: lane.ready_at() for lane in self._lanes.values() if lane.owed and self._has_room(lane)}
            ready = [lane for lane, instant in ready_at.items() if instant <= now]
            if not ready:
                return min(ready_at.values(), default=NEVER)
            self._start_try(min(ready, key=lambda lane: len(lane.running)), now)

    def _has_room(self, lane: Lane) -> bool:
        return len(self._tries) < (_AT_ONCE if lane.running else _AT_ONCE_WITH_FIRSTS)

    def _start_try(self, lane: Lane, now: float) -> None:
        owner = lane.start_next(now)
        task = asyncio.create_task(self._delivery.attempt(lane.command, lane.owed[owner]))
        task.add_done_callback(lambda _: self._has_work.set())
        self._tries[task] = (owner, lane)
        # To the back, so that lanes take turns.
        self._lanes[lane.command] = self._lanes.pop(lane.command)

    def _collect_tries(self) -> None:
        for task in [task for task in self._tries if task.done()]:
            owner, lane = self._tries.pop(task)
            if failure := task.result():
                lane.note_failure(owner, failure, time.monotonic())
                self._warn(lane.command, f"has failed, and will be tried again: {failure.cause}")
            else:
                lane.note_success(owner)
                del self._lane_of[owner]
                if lane.command.words is None:
                    self._warn(lane.command, "is no longer set, so what was owed of it is dropped")
            self._to_place[owner] = None

    def _warn(self, command: Command, news: str) -> None:
        """Write to the daemon's log, but seldom for any one command."""
        name = command.label if command.words else command.action
        now = time.monotonic()
        if now - self._warned_at.get(name, -NEVER) >= _WARNING_PAUSE_SECONDS:
            self._warned_at[name] = now
            logger.warning("%s %s", name, news)

    def _wake_at(self, instant: float) -> None:
        async def wake() -> None:
            self._has_work.set()

        if instant != NEVER:
            self._scheduler.after(_JOB, max(0, instant - time.monotonic()) + _LATE_SECONDS, wake)


def _problem_of(lane: Lane, failure: Failure) -> Problem:
    command = lane.command
    count = sum(owed.total for owed in lane.owed.values())
    how = ": ".join(filter(None, (failure.cause, failure.error_line)))
    text = f"{command.label} is failing, and {count:,} {'is' if count == 1 else 'are'} owed; {how}"
    # The command that would be told is the one that fails.
    is_reporter = command.action == "on_problem" and command.source == "config.toml"
    return Problem(text, gist=f"{command.label} is failing; `sessions status` says how", is_for_action=not is_reporter)
