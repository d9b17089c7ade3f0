"""Where memory is kept: the interface of an engine, and the built-in one."""

import asyncio
import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

from ...protocol.jsontext import Object
from ...protocol.results.memory import MemoryItem, MemorySource
from ...state.log import events
from ...state.search.terms import Term
from ...storage.index.cache import CacheLost
from ...storage.log.store import Head
from ...storage.log.system_log import SystemLog
from ...storage.memory.index import Duplicate, MemoryIndex, is_one_of
from ..index.runner import IndexRunner

T = TypeVar("T")
LOG_NAME = "memory"


class MemoryEngine(Protocol):
    """A store of memory's items. Limits, learning and contexts are the daemon's, and the same for any engine."""

    async def add(self, scope: str, content: str, source: MemorySource) -> str:
        """Keep an item, and give its id."""
        ...

    async def duplicate_of(self, scope: str, content: str) -> Duplicate | None:
        """The latest item that says the same, also if it is forgotten."""
        ...

    async def get(self, item_id: str) -> MemoryItem | None:
        """An item, unless it is forgotten."""
        ...

    async def from_session(self, session_id: str) -> list[MemoryItem]:
        """The items whose source is this session."""
        ...

    async def count(self, scope: str) -> int: ...

    async def match(self, scope: str, terms: Sequence[Term], any_term: bool, limit: int) -> list[MemoryItem]:
        """The items that have all of the terms, or any of them, best first."""
        ...

    async def latest(self, scope: str | None, below_id: str | None, limit: int) -> list[MemoryItem]:
        """Items latest first, from the one before that id."""
        ...

    async def forget(self, item_id: str) -> bool:
        """Forget an item, and say whether there ever was one with that id."""
        ...

    async def withdraw(self, item_id: str) -> None:
        """Forget an item so that it is no duplicate of what is learned later."""
        ...

    async def erase(self, session_ids: Collection[str]) -> int:
        """Leave no trace of the items that are from these sessions, and say how many there were."""
        ...

    async def forgotten_with_text(self) -> list[str]:
        """The ids of the items that are forgotten or withdrawn, and whose text it still has."""
        ...

    async def erase_forgotten(self, item_ids: Collection[str]) -> None:
        """Leave no trace of the text of these forgotten items. They are still duplicates of what says the same."""
        ...

    async def close(self) -> None: ...


class LoggedMemory:
    """The built-in `MemoryEngine`: a system log of what was remembered and forgotten, and an index of it."""

    def __init__(self, log: SystemLog, index: MemoryIndex) -> None:
        self._log = log
        self._index = IndexRunner(index)
        self._lock = asyncio.Lock()
        self._add_listeners: list[Callable[[], None]] = []

    def on_add(self, listener: Callable[[], None]) -> None:
        self._add_listeners.append(listener)

    async def add(self, scope: str, content: str, source: MemorySource) -> str:
        item_id = f"memory-{secrets.token_hex(6)}"
        await self._record(events.Remembered(item_id, scope, content, source))
        for listener in self._add_listeners:
            listener()
        return item_id

    async def duplicate_of(self, scope: str, content: str) -> Duplicate | None:
        return await self.use_index(lambda index: index.duplicate_of(scope, content))

    async def get(self, item_id: str) -> MemoryItem | None:
        return await self.use_index(lambda index: index.get(item_id))

    async def from_session(self, session_id: str) -> list[MemoryItem]:
        return await self.use_index(lambda index: index.from_session(session_id))

    async def count(self, scope: str) -> int:
        return await self.use_index(lambda index: index.count(scope))

    async def match(self, scope: str, terms: Sequence[Term], any_term: bool, limit: int) -> list[MemoryItem]:
        return await self.use_index(lambda index: index.match(scope, terms, any_term, limit))

    async def latest(self, scope: str | None, below_id: str | None, limit: int) -> list[MemoryItem]:
        return await self.use_index(lambda index: index.latest(scope, below_id, limit))

    async def forget(self, item_id: str) -> bool:
        if await self.get(item_id):
            await self._record(events.Forgotten(item_id))
            return True
        return await self.use_index(lambda index: index.has_had(item_id))

    async def withdraw(self, item_id: str) -> None:
        await self._record(events.Forgotten(item_id, is_withdrawn=True))

    async def erase(self, session_ids: Collection[str]) -> int:
        return await self._erase(lambda index: index.ids_from(session_ids))

    async def forgotten_with_text(self) -> list[str]:
        return list(await self.use_index(MemoryIndex.forgotten_in_log)) if await self._log.exists() else []

    async def erase_forgotten(self, item_ids: Collection[str]) -> None:
        await self._erase(lambda index: [item_id for item_id in index.forgotten_in_log() if item_id in item_ids])

    async def _erase(self, pick: Callable[[MemoryIndex], list[str]]) -> int:
        """Take the picked items' lines out of the log and the index, and say how many there were."""
        if not await self._log.exists():
            return 0
        async with self._lock:
            item_ids = await self._ask(pick)
            forgotten = await self._ask(MemoryIndex.forgotten_in_log)

            def stand_in(line: Object) -> events.Event:
                return forgotten.get(line["id"]) or events.Gap()

            # An index that is lost has no traces.
            with suppress(CacheLost):
                if item_ids:
                    await self._log.erase(is_one_of(set(item_ids)), stand_in)
                    await self._note_erased(item_ids)
                await self._index.run(MemoryIndex.scrub)
            return len(item_ids)

    async def _note_erased(self, item_ids: list[str]) -> None:
        """Change the index as the log was changed, which in a local store saves a rebuild."""
        if self._log.is_shared:
            # Other hosts may have added lines that the index lacks.
            await self._rebuild_if_stale()
        elif head := await self._log.head():
            await self._index.run(lambda index: index.note_erased(item_ids))
            await self._index.run(lambda index: index.note_revised(self._log.history(head), head.version))

    async def close(self) -> None:
        await self._index.close()

    async def use_index(self, work: Callable[[MemoryIndex], T]) -> T:
        """Run a function on the index, in its thread, once it has caught up with the log."""
        async with self._lock:
            return await self._ask(work)

    async def _ask(self, work: Callable[[MemoryIndex], T]) -> T:
        """The caller holds the lock."""
        with suppress(CacheLost):
            await self._rebuild_if_stale()
            return await self._index.run(work)
        await self._rebuild_if_stale()
        return await self._index.run(work)

    async def _record(self, event: events.Event) -> None:
        """If the index is lost meanwhile, the event is stored all the same, and the next query rebuilds it."""
        async with self._lock:
            with suppress(CacheLost):
                await self._rebuild_if_stale()
            await self._log.append([event])
            with suppress(CacheLost):
                await self._catch_up()

    async def _rebuild_if_stale(self) -> None:
        """The log may have been changed anywhere, unless it has at most grown since the index last saw it."""
        progress = await self._index.run(lambda index: index.progress(LOG_NAME))
        head = await self._log.grown_from(Head(self._log.id, progress.seq, progress.version))
        if head is None:
            await self._index.run(lambda index: index.forget(LOG_NAME))
        if head is None or head.version != progress.version:
            await self._catch_up()

    async def _catch_up(self) -> None:
        if head := await self._log.head():
            history = self._log.history(head)
            has_more = True
            while has_more:
                has_more = await self._index.run(lambda index: index.catch_up(history, head.version))
        await self._index.run(lambda index: index.commit())
