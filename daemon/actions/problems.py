"""Having `on_problem` run for the daemon's own problems, which belong to no session's log."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import blake2b

from ...protocol import times
from ...protocol.errors import SessiondError
from ...protocol.limits import ERROR_CHARACTERS
from ...protocol.results.admin import UncleanStop
from ...state.actions import event_id
from ...state.log.events import ActionDue, ProblemNoted
from ...storage.actions import Owed
from ..log.change_feed import ChangeFeed, Erasure
from ..log.system_logs import SystemLogs
from ..log.system_table import SystemTable
from ..runtime.config import LiveConfig
from ..runtime.health import Health
from ..runtime.scheduler import Scheduler
from ..runtime.worker import wait_for_any

logger = logging.getLogger(__name__)

_JOB = "look for problems"
_LOOK_SECONDS = 5
# After a start, a problem that stood before can take this long to show again.
_SETTLING_SECONDS = 120
# The problem may be the disk itself, so a report waits only so long to be stored.
_SAVE_SECONDS = 2
# With so many owed, a new problem waits for room.
_MOST_OWED = 100


def _mark_of(gist: str) -> str:
    return blake2b(gist.encode(errors="replace"), digest_size=12).hexdigest()


def _death_phrase(stop: UncleanStop) -> str:
    return f"the last daemon died uncleanly, between {stop['last_alive_at']} and {stop['found_at']}"


def _name_of(event: ActionDue | ProblemNoted) -> str:
    return event.event if isinstance(event, ActionDue) else event.mark


class ProblemReporter:
    """The worker that makes `on_problem` owed, once, for each problem that comes to show in `sessions status`.

    Its system log has a hash of each problem that stands, and a problem's text only until that is delivered. While
    config.toml has no `on_problem` at its top, it does nothing at all.
    """

    def __init__(
        self,
        system_logs: SystemLogs,
        health: Health,
        unclean_stop: UncleanStop | None,
        config: LiveConfig,
        scheduler: Scheduler,
        feed: ChangeFeed,
    ) -> None:
        self._table = SystemTable(system_logs.open("problems"), (ActionDue, ProblemNoted), _name_of)
        self._health = health
        # For an action that is set later, the death lies in the past.
        self._deaths = [_death_phrase(unclean_stop)] if unclean_stop and config.defaults.on_problem else []
        self._config = config
        self._scheduler = scheduler
        # These two are the log's, and more if the disk refuses. By event, oldest first; and the marks.
        self._owed: dict[str, Owed] = {}
        self._standing: set[str] = set()
        # The marks that stood before the start, and have not shown since.
        self._inherited: set[str] = set()
        self._loaded_at: float | None = None
        self._saving: set[asyncio.Task[None]] = set()
        self._looking = asyncio.Lock()
        self._should_look = asyncio.Event()
        # Called when `next_owed` may have changed.
        self.on_owed: Callable[[], None] = lambda: None
        config.on_change(self._should_look.set)
        feed.on_erase(self._erase)

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            self._should_look.clear()
            if self._config.defaults.on_problem:
                await self.look()
                self._scheduler.after(_JOB, _LOOK_SECONDS, self._wake)
            await wait_for_any(self._should_look, stop)
        await asyncio.gather(*self._saving)

    def problems(self) -> list[str]:
        return []

    def next_owed(self) -> Owed | None:
        oldest = next(iter(self._owed.values()), None)
        return oldest and oldest._replace(total=len(self._owed))

    async def settle(self, event: str) -> None:
        """Take a report out of what is owed. If the disk refuses, it is repeated after the next start."""
        self._owed.pop(event, None)
        await asyncio.gather(*self._saving)
        with suppress(SessiondError, OSError):
            await self._table.erase({event})

    async def look(self) -> None:
        """Compare the problems that there are with those that stood."""
        async with self._looking:
            await self._look()

    async def _look(self) -> None:
        loaded_at = await self._load()
        found = [problem.gist for problem in await self._health.findings() if problem.is_for_action]
        gists = {_mark_of(gist): gist for gist in (*self._deaths, *found)}
        self._inherited.difference_update(gists)
        if time.monotonic() - loaded_at >= _SETTLING_SECONDS:
            self._inherited.clear()
        over = self._standing - gists.keys() - self._inherited
        new = [mark for mark in gists if mark not in self._standing][: max(0, _MOST_OWED - len(self._owed))]
        if not (over or new):
            return

        reports = [_report(gists[mark]) for mark in new]
        timestamp = times.format_time(times.now())
        notes = [ProblemNoted(mark, is_over=mark in over) for mark in (*over, *new)]
        saving = asyncio.create_task(self._save([*notes, *reports]))
        self._saving.add(saving)
        saving.add_done_callback(self._saving.discard)
        await asyncio.wait([saving], timeout=_SAVE_SECONDS)
        self._standing = (self._standing - over).union(new)
        for report in reports:
            self._owe(report, timestamp)

    async def _wake(self) -> None:
        self._should_look.set()

    async def _load(self) -> float:
        """Take in the log, the first time, and say when that was."""
        if self._loaded_at is None:
            self._loaded_at = time.monotonic()
            with suppress(SessiondError, OSError):
                for event, timestamp in (await self._table.rows()).values():
                    if isinstance(event, ActionDue):
                        self._owe(event, timestamp)
                    elif not event.is_over:
                        self._standing.add(event.mark)
            self._inherited = set(self._standing)
        return self._loaded_at

    def _owe(self, report: ActionDue, timestamp: str) -> None:
        self._owed[report.event] = Owed(None, None, report, timestamp, total=1)
        self.on_owed()

    async def _save(self, batch: Sequence[ActionDue | ProblemNoted]) -> None:
        try:
            await self._table.append(batch)
        except (SessiondError, OSError) as error:
            logger.error("cannot store which problems there are, so on_problem may repeat or miss one: %s", error)

    async def _erase(self, erasure: Erasure) -> None:
        """A report that is still owed may name a session that is purged."""
        reports = [row.event for row in (await self._table.rows()).values() if isinstance(row.event, ActionDue)]
        for report in reports:
            if any(session_id in (report.problem or "") for session_id in erasure.session_ids):
                self._owed.pop(report.event, None)
                await self._table.erase({report.event})
                self.on_owed()


def _report(problem: str) -> ActionDue:
    return ActionDue(event_id(secrets.token_hex()), "on_problem", "daemon", problem=problem[:ERROR_CHARACTERS])
