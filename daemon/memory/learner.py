"""Memory's limits, and learning from sessions as they are archived."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from ...protocol.errors import Invalid, SessiondError, TooLarge
from ...protocol.jsontext import Object
from ...protocol.results.memory import MemoryItem, MemorySource
from ...state import memory
from ...state.compaction.extractive.notes import Said
from ...state.compaction.summary import has_quotation
from ...state.log import events
from ...state.search.snippets import has_prefixes
from ...state.search.terms import Term
from ...state.sessions.session import Session
from ...state.sessions.titles import shorten
from ...storage.index.cache import CacheLost
from ...storage.log.history import StoredHistory
from ...storage.memory.index import Engine
from ..compaction.summaries import Summaries
from ..sessions.loader import Sessions
from ..sessions.timers import Timers

log = logging.getLogger(__name__)
T = TypeVar("T")
_RETRY_SECONDS = 60


class Memory:
    def __init__(self, sessions: Sessions, summaries: Summaries, timers: Timers, engine: Engine) -> None:
        self._sessions, self._summaries, self._timers, self._engine = sessions, summaries, timers, engine
        # The engine is used by this one thread.
        self._thread = ThreadPoolExecutor(1, "memory")
        self._wake, self._learning = asyncio.Event(), asyncio.Lock()
        self._stopping = False
        # Why sessions' learnings are waiting.
        self.problem: str | None = None
        sessions.listeners.append(self._note_change)

    async def use(self, work: Callable[[Engine], T]) -> T:
        loop = asyncio.get_running_loop()
        with suppress(CacheLost):
            return await loop.run_in_executor(self._thread, work, self._engine)
        return await loop.run_in_executor(self._thread, work, self._engine)

    def _add(self, engine: Engine, scope: str, content: str, source: MemorySource) -> str:
        if engine.count(scope) >= (most := self._sessions.defaults().memory_items):
            raise TooLarge(f'the scope "{scope}" is full, with {most} items; forget some, or raise memory_items')
        return engine.add(scope, content, source)

    async def remember(self, scope: str, content: str, source: MemorySource) -> str:
        if len(content) > (most := self._sessions.defaults().memory_item_characters):
            raise TooLarge(f"content: an item may have {most} characters, and this has {len(content)}; split it")
        if has_quotation(content):
            raise Invalid("content: it quotes what sessiond put into a context, which is kept already; leave that out")

        def keep(engine: Engine) -> str:
            known = engine.find(scope, content)
            return known[0] if known and not known[1] else self._add(engine, scope, content, source)

        name = await self.use(keep)
        self._wake.set()
        return name

    async def forget(self, item_id: str) -> bool:
        # It may make room for learnings that wait.
        self._wake.set()
        return await self.use(lambda engine: engine.forget(item_id))

    async def erase(self, session_ids: set[str]) -> int:
        """After any learning that is under way, which may be from one of them."""
        async with self._learning:
            return await self.use(lambda engine: engine.erase(session_ids))

    async def recall(
        self, scope: str, terms: Sequence[Term], any_term: bool, limit: int | None = None
    ) -> tuple[list[MemoryItem], bool]:
        """The items that fit a recall, of which the first always does, and whether more match."""
        settings = self._sessions.defaults()
        limit, left = limit or settings.memory_recall_items, settings.memory_recall_characters
        # The index offers more than a prefix matches, and an item can be too long for what is left.
        found = await self.use(lambda engine: engine.match(scope, terms, any_term, 4 * limit + 50))
        found = [item for item in found if any_term or has_prefixes(item["content"], terms)]
        items: list[MemoryItem] = []
        for item in found:
            if len(items) < limit and (len(item["content"]) <= left or not items):
                items.append(item)
                left -= len(item["content"])
        return items, len(items) < len(found)

    def _note_change(self, session: Session, _lines: list[Object]) -> None:
        if session.learning_for:
            self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        while not self._stopping:
            self._wake.clear()
            await self._catch_up(None)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _RETRY_SECONDS if self.problem else None)
        await self.use(lambda engine: engine.close())
        self._thread.shutdown()

    async def settle(self, scope: str | None) -> None:
        """So that it has the learnings of every session that is archived by now."""
        await self._sessions.ready()
        await self._timers.settle(1)
        await self._catch_up(scope)

    async def _catch_up(self, scope: str | None) -> None:
        """Learn from the archived sessions that are waiting for it. One that cannot be learned from waits on."""
        async with self._learning:
            problem, full = None, set[str]()
            with suppress(CacheLost, OSError):
                for session_id, wanted in (await self._sessions.ready()).learning_due(scope):
                    try:
                        if not (self._stopping or wanted in full):
                            await self._learn(session_id, wanted)
                    except (SessiondError, OSError) as error:
                        problem = f"the learnings of {session_id} are waiting: {error}"
                        full |= {wanted} if isinstance(error, TooLarge) else set()
            if problem and problem != self.problem:
                log.warning("%s", problem)
            self.problem = problem or (self.problem if scope else None)

    async def _learn(self, session_id: str, scope: str) -> None:
        def gather(history: StoredHistory) -> tuple[int, list[Said]]:
            through = history.session.last_seq
            return through, memory.candidates(history, self._summaries.notes(history, through + 1))

        def keep(engine: Engine) -> list[str]:
            """Each is looked for first, so that a second try after a crash or a full scope adds none twice."""
            kept: list[str] = []
            for said in found:
                content = shorten(said.text, self._sessions.defaults().memory_item_characters)
                source: MemorySource = {"how": "learned", "session": session_id, "seq": said.seq, "client": None}
                if not (known := engine.find(scope, content)):
                    kept.append(self._add(engine, scope, content, source))
                elif known[0] not in kept and engine.source_of(known[0]) == source:
                    kept.append(known[0])
                if len(kept) == memory.LEARNINGS:
                    break
            return kept

        through, found = await self._sessions.read(session_id, gather)
        kept = await self.use(keep)
        async with self._sessions.changing(session_id) as change:
            change.record(events.Learned(through, tuple(kept)))
