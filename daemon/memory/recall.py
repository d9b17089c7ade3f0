"""Finding the items of a scope that match a query."""

from collections.abc import Sequence

from ...protocol.methods.search import Mode
from ...protocol.results.memory import MemoryItem, Recollection
from ...state.search.snippets import has_prefixes
from ...state.search.terms import Term, partial_terms, question_terms, search_terms
from ..runtime.config import LiveConfig
from ..sessions.folders import FolderFilter
from .engine import MemoryEngine


class MemoryRecall:
    """The service that ranks a scope's items, and takes the best that fit the settings' limits."""

    def __init__(self, engine: MemoryEngine, config: LiveConfig) -> None:
        self._engine = engine
        self._config = config

    async def search(self, scope: str, query: str, mode: Mode, limit: int | None, reach: FolderFilter) -> Recollection:
        """Match as `search` does in that mode."""
        limit = limit or self._config.defaults.memory_recall_items
        terms = search_terms(query)
        offered = await self._offered(scope, terms, False, limit, reach)
        exact = [item for item in offered if has_prefixes(item["content"], terms)]
        if mode == "words" or exact:
            return self._fitted(exact, [], limit)
        # The engine offers more than a prefix matches, and cannot say for which term it offers an item.
        whole_terms = [term for term in partial_terms(query) if not term.is_prefix]
        return self._fitted([], await self._offered(scope, whole_terms, True, limit, reach), limit)

    async def bearing_on(
        self, scope: str, question: str, limit: int | None = None, reach: FolderFilter | None = None
    ) -> Recollection:
        """Take any word of a text for a match. No part of it is the syntax of a query."""
        limit = limit or self._config.defaults.memory_recall_items
        return self._fitted([], await self._offered(scope, question_terms(question), True, limit, reach), limit)

    async def _offered(
        self, scope: str, terms: Sequence[Term], any_term: bool, limit: int, reach: FolderFilter | None
    ) -> list[MemoryItem]:
        """More than `limit`, since some may not match after all, or be too long for what is left."""
        if reach is None or reach.allows_all:
            return await self._engine.match(scope, terms, any_term, 4 * limit + 50)
        in_scope = await self._engine.match(scope, terms, any_term, self._config.defaults.memory_items)
        return await reach.memory_items(in_scope, is_named=True)

    def _fitted(self, exact: list[MemoryItem], near: list[MemoryItem], limit: int) -> Recollection:
        """The first item always fits."""
        items: list[MemoryItem] = []
        characters_left = self._config.defaults.memory_recall_characters
        for item in [*exact, *near]:
            fits = not items or len(item["content"]) <= characters_left
            if fits and len(items) < limit:
                items.append(item)
                characters_left -= len(item["content"])
        exact_ids = {item["id"] for item in exact}
        exact_count = sum(item["id"] in exact_ids for item in items)
        return {"items": items, "more": len(items) < len(exact) + len(near), "exact": exact_count}
