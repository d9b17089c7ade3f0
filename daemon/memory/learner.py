"""Learning from sessions as they are archived."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from ...protocol.errors import NotFound, SessiondError, TooLarge
from ...protocol.jsontext import Object
from ...state import memory
from ...state.compaction.extractive.reading.rules import Rules, Said
from ...state.log import events
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from ...storage.log.history import StoredHistory
from ...storage.sessions.catalog import Catalog
from ..compaction.summaries import Summaries
from ..log.change_feed import ChangeFeed
from ..runtime.health import as_problems
from ..runtime.scheduler import Scheduler
from ..runtime.worker import wait_for_any
from ..sessions.reader import SessionReader
from ..sessions.timers import Timers
from ..sessions.writer import SessionWriter
from .items import MemoryItems
from .withdrawals import Withdrawals

logger = logging.getLogger(__name__)
_RETRY_SECONDS = 60
_BACKLOG_WAIT_SECONDS = 1


class _Lessons(NamedTuple):
    """What a session has for memory, up to the seq `through`."""

    through: int
    rules: Rules
    candidates: list[Said]
    retractions: list[memory.Retraction]


class Learner:
    """The worker that takes the rules and decisions of archived sessions into memory.

    The *backlog* is the sessions that arrived archived. The others never wait for it.
    """

    def __init__(
        self,
        items: MemoryItems,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        summaries: Summaries,
        timers: Timers,
        scheduler: Scheduler,
        feed: ChangeFeed,
    ) -> None:
        self._items = items
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._summaries = summaries
        self._timers = timers
        self._scheduler = scheduler
        self._withdrawals = Withdrawals(items.engine, catalog, reader, feed)
        # Set when decisions have been taken out of memory, for whoever erases their text.
        self.has_withdrawn = asyncio.Event()
        self._has_work = asyncio.Event()
        # Set while the worker has done all that it can.
        self._is_idle = asyncio.Event()
        # Held while one session is learned from.
        self._learning = asyncio.Lock()
        self._learning_anywhere = writer.locks.shared("learning")
        self._stop = asyncio.Event()
        # By whether they are of the backlog: why some sessions' learnings are waiting.
        self._problems: dict[bool, str] = {}
        feed.on_change(self._note_change)

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        while not stop.is_set():
            self._has_work.clear()
            await self._learn_all(scope=None, is_backlog=False)
            await self._learn_all(scope=None, is_backlog=True)
            if not self._has_work.is_set():
                self._is_idle.set()
            await wait_for_any(self._has_work, stop)
        await self._items.engine.close()

    def problems(self) -> list[str]:
        return as_problems(*self._problems.values())

    async def wake(self) -> None:
        """Have the waiting sessions tried again, as when there may be room for their learnings."""
        self._note_work()

    async def settle(self, scope: str | None, backlog_seconds: float = _BACKLOG_WAIT_SECONDS) -> None:
        """Wait until a scope, or all, has the learnings of every session that is archived by now.

        A backlog can take minutes, so that is waited for only so long.
        """
        await self._timers.settle()
        await self._learn_all(scope, is_backlog=False)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_idle.wait(), backlog_seconds)

    async def forget_withdrawn(self) -> None:
        """Take the decisions that no longer stand out of memory, after any learning that is under way."""
        async with self._learning:
            has_made_room = await self._withdrawals.carry_out()
        if has_made_room:
            self.has_withdrawn.set()
            self._note_work()

    async def erase(self, session_ids: Collection[str]) -> int:
        """Erase the items from these sessions, after any learning that is under way, and say how many there were."""
        async with self._learning, self._learning_anywhere:
            return await self._items.engine.erase(session_ids)

    def _note_change(self, session: Session, _lines: list[Object]) -> None:
        if session.learning_for:
            self._note_work()

    def _note_work(self) -> None:
        self._is_idle.clear()
        self._has_work.set()

    async def _learn_all(self, scope: str | None, is_backlog: bool) -> None:
        """Learn from the sessions that are waiting for it. One that cannot be learned from waits on."""
        problem = None
        with suppress(CacheLost, OSError):
            await self.forget_withdrawn()
            waiting = await self._catalog.awaiting_learning(scope, is_backlog)
            # If there is no room for all of a backlog, its latest sessions matter most.
            problem = await self._learn_each(reversed(waiting) if is_backlog else waiting)
        if problem:
            if problem != self._problems.get(is_backlog):
                logger.warning("%s", problem)
            self._problems[is_backlog] = problem
            self._scheduler.after("retry learning", _RETRY_SECONDS, self.wake)
        elif scope is None:
            self._problems.pop(is_backlog, None)

    async def _learn_each(self, waiting: Iterable[tuple[str, str]]) -> str | None:
        """Give the last problem, if there was any."""
        problem = None
        full_scopes: set[str] = set()
        for session_id, scope in waiting:
            if self._stop.is_set() or scope in full_scopes:
                continue
            try:
                async with self._learning, self._learning_anywhere:
                    await self._learn(session_id, scope)
            except NotFound:
                # It was deleted while it waited.
                continue
            except (SessiondError, OSError) as error:
                problem = f"the learnings of {session_id} are waiting: {error}"
                if isinstance(error, TooLarge):
                    full_scopes.add(scope)
        return problem

    async def _learn(self, session_id: str, scope: str) -> None:
        def read_lessons(history: StoredHistory) -> _Lessons:
            last_seq = history.session.last_seq
            rules = self._summaries.notes(history, before=last_seq + 1).rules
            return _Lessons(last_seq, rules, memory.candidates(history, rules), memory.new_retractions(history, rules))

        session = await self._reader.get(session_id)
        if not session.learning_for:
            # Another caller has learned from it meanwhile.
            return
        lessons = await self._reader.read(session_id, read_lessons)
        overruled = await self._withdrawals.forget_overruled(session, lessons.rules) if session.learned_through else 0
        if overruled:
            self.has_withdrawn.set()
        unsettled = await self._take_back(session, scope, lessons.retractions)
        # Neither a rule that is learned again with a doubt beside it, nor a withdrawal, takes a new one's place.
        most = memory.MAX_LEARNINGS + overruled + len(unsettled)
        candidates = [*unsettled, *lessons.candidates]
        item_ids = await self._items.learn(scope, session_id, candidates, most, session.is_learning_backlog)
        await self._writer.record(session_id, events.Learned(lessons.through, tuple(item_ids)))

    async def _take_back(self, session: Session, scope: str, retractions: list[memory.Retraction]) -> list[Said]:
        """Forget the rules that a session's user took back, and give the withdrawals whose rule is not known.

        Those are learned as they are, to stand beside the rules that they may mean.
        """
        unsettled: list[Said] = []
        for retraction in retractions:
            # Memory may have learned a rule from a later session than one of a backlog.
            if not session.is_learning_backlog and await self._withdrawals.forget_named(scope, retraction):
                self.has_withdrawn.set()
            elif retraction.rule_text is None:
                unsettled.append(retraction.said)
        return unsettled
