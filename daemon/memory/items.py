"""Memory's items, with the limits and checks that hold for any engine."""

from collections.abc import Iterable

from ...protocol.errors import Invalid, TooLarge
from ...protocol.results.memory import MemoryItem, MemorySource
from ...state.compaction.extractive.reading.rules import Said
from ...state.context.tags import has_quotation
from ...state.sessions.titles import shorten
from ..runtime.config import LiveConfig
from ..sessions.folders import FolderFilter
from ..sessions.locks import Locks
from .engine import MemoryEngine

# Of a scope, the part that a backlog leaves free, for what memory is told and learns from new sessions.
_RESERVED_SHARE = 0.1
# How many items are looked at in one go, where some may be out of reach.
_FILTERED_PAGE = 500


class MemoryItems:
    """What is remembered, in all scopes."""

    def __init__(self, engine: MemoryEngine, config: LiveConfig, locks: Locks) -> None:
        self.engine = engine
        self._config = config
        # Held from looking for a duplicate, and for room, until the item is added.
        self._adding = locks.shared("adding to memory")

    async def remember(self, scope: str, content: str, source: MemorySource, reach: FolderFilter) -> str:
        """Keep what a caller tells, and give its id. That is an older item's, if one in reach says the same."""
        most = self._config.defaults.memory_item_characters
        if len(content) > most:
            raise TooLarge(f"content: an item may have {most} characters, and this has {len(content)}; split it")
        if has_quotation(content):
            raise Invalid("content: it quotes what sessiond put into a context, which is kept already; leave that out")
        async with self._adding:
            duplicate = await self.engine.duplicate_of(scope, content)
            if duplicate and await self.is_in_reach(duplicate.id, reach):
                return duplicate.id
            return await self._add(scope, content, source)

    async def is_in_reach(self, item_id: str, reach: FolderFilter) -> bool:
        """Whether there is such an item, not forgotten, that the request may reach."""
        item = await self.engine.get(item_id)
        return item is not None and bool(await reach.memory_items([item], is_named=True))

    async def latest(
        self, scope: str | None, below_id: str | None, limit: int, reach: FolderFilter
    ) -> list[MemoryItem]:
        """The items in reach, latest first, from the one before that id."""
        page_size = limit if reach.allows_all else max(limit, _FILTERED_PAGE)
        found: list[MemoryItem] = []
        while len(found) < limit:
            page = await self.engine.latest(scope, below_id, page_size)
            found += await reach.memory_items(page, is_named=scope is not None)
            if len(page) < page_size:
                break
            below_id = page[-1]["id"]
        return found[:limit]

    async def learn(
        self, scope: str, session_id: str, candidates: Iterable[Said], most: int, is_backlog: bool
    ) -> list[str]:
        """Keep the first `most` of a session's candidates that memory has never had, and give their ids.

        A second try, after a crash or a full scope, adds none twice and gives the same ids.
        """
        learned: list[str] = []
        async with self._adding:
            for candidate in candidates:
                content = shorten(candidate.text, self._config.defaults.memory_item_characters)
                source: MemorySource = {"how": "learned", "session": session_id, "seq": candidate.seq, "client": None}
                duplicate = await self.engine.duplicate_of(scope, content)
                if duplicate is None:
                    learned.append(await self._add(scope, content, source, is_backlog))
                elif duplicate.id not in learned and await self._has_source(duplicate.id, source):
                    learned.append(duplicate.id)
                if len(learned) == most:
                    break
        return learned

    async def _add(self, scope: str, content: str, source: MemorySource, is_backlog: bool = False) -> str:
        most = self._config.defaults.memory_items
        count = await self.engine.count(scope)
        if count >= most:
            raise TooLarge(f'the scope "{scope}" is full, with {most} items; forget some, or raise memory_items')
        if is_backlog and most - count <= int(most * _RESERVED_SHARE):
            raise TooLarge(
                f'the scope "{scope}" is full but for the room that is kept for new sessions, with {count} items;'
                " forget some, or raise memory_items"
            )
        return await self.engine.add(scope, content, source)

    async def _has_source(self, item_id: str, source: MemorySource) -> bool:
        item = await self.engine.get(item_id)
        return item is not None and item["source"] == source
