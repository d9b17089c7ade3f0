"""Finding the items of a scope that match a query."""

from collections.abc import Sequence
from typing import NamedTuple

from ...protocol.methods.search import Mode
from ...protocol.results.memory import MemoryItem, Recollection
from ...state.search import fusion
from ...state.search.snippets import has_prefixes
from ...state.search.terms import Term, partial_terms, question_terms, search_terms, split_query
from ..embeddings.embedder import Embedder
from ..embeddings.memory_vectors import MemoryVectors
from ..index.indexer import Answer
from ..runtime.config import LiveConfig
from ..sessions.folders import FolderFilter
from .engine import MemoryEngine


class _Request(NamedTuple):
    """Where one recall looks, and for how many items."""

    scope: str
    limit: int
    # How many to ask an index for.
    candidate_count: int
    # None if it allows all.
    reach: FolderFilter | None

    async def in_reach(self, items: list[MemoryItem]) -> list[MemoryItem]:
        return await self.reach.memory_items(items, is_named=True) if self.reach else items


class MemoryRecall:
    """The service that ranks a scope's items, and takes the best that fit the settings' limits."""

    def __init__(self, engine: MemoryEngine, embedder: Embedder, vectors: MemoryVectors, config: LiveConfig) -> None:
        self._engine = engine
        self._embedder = embedder
        self._vectors = vectors
        self._config = config

    async def search(self, scope: str, query: str, mode: Mode, limit: int | None, reach: FolderFilter) -> Recollection:
        """Match as `search` does in that mode."""
        request = self._request(scope, limit, reach)
        if mode == "meaning":
            self._embedder.check_is_working()
            return self._fitted(request, [], await self._near(request, [], query))

        terms = search_terms(query)
        with_all = await self._with_terms(request, terms, any_term=False)
        exact = [item for item in with_all if has_prefixes(item["content"], terms)]
        goes_by_meaning = self._embedder.is_working and split_query(query).has_meaning
        if mode == "words" or (exact and not goes_by_meaning):
            return self._fitted(request, exact, Answer([], is_partial=False))
        # The engine offers more than a prefix matches, and cannot say for which term it offers an item.
        whole_terms = [term for term in partial_terms(query) if not term.is_prefix]
        return self._fitted(request, exact, await self._near(request, whole_terms, query if goes_by_meaning else ""))

    async def bearing_on(
        self, scope: str, question: str, limit: int | None = None, reach: FolderFilter | None = None
    ) -> Recollection:
        """Take any word of a text for a match. No part of it is the syntax of a query."""
        request = self._request(scope, limit, reach)
        return self._fitted(request, [], await self._near(request, question_terms(question), question))

    def _request(self, scope: str, limit: int | None, reach: FolderFilter | None) -> _Request:
        settings = self._config.defaults
        limit = limit or settings.memory_recall_items
        if reach is None or reach.allows_all:
            # Some may not match after all, or be too long for what is left.
            return _Request(scope, limit, 4 * limit + 50, None)
        return _Request(scope, limit, settings.memory_items, reach)

    async def _with_terms(self, request: _Request, terms: Sequence[Term], any_term: bool) -> list[MemoryItem]:
        return await request.in_reach(await self._engine.match(request.scope, terms, any_term, request.candidate_count))

    async def _near(self, request: _Request, terms: Sequence[Term], text: str) -> Answer[list[MemoryItem]]:
        """The items that have any of the terms or are near the text in meaning, best first."""
        by_words = await self._with_terms(request, terms, any_term=True)
        if not text.strip():
            return Answer(by_words, is_partial=False)
        related, is_partial = await self._vectors.nearest(request.scope, text, request.candidate_count)
        by_meaning = await request.in_reach([near.item for near in related])

        # An engine gives only an order.
        word_scores = {item["id"]: 1 / rank for rank, item in enumerate(by_words, 1)}
        scores = fusion.fuse(word_scores, {near.item["id"]: near.similarity for near in related})
        items = {item["id"]: item for item in [*by_words, *by_meaning]}
        return Answer(sorted(items.values(), key=lambda item: scores[item["id"]], reverse=True), is_partial)

    def _fitted(self, request: _Request, exact: list[MemoryItem], near: Answer[list[MemoryItem]]) -> Recollection:
        """The first item always fits."""
        exact_ids = {item["id"] for item in exact}
        offered = exact + [item for item in near.result if item["id"] not in exact_ids]
        items: list[MemoryItem] = []
        characters_left = self._config.defaults.memory_recall_characters
        for item in offered:
            fits = not items or len(item["content"]) <= characters_left
            if fits and len(items) < request.limit:
                items.append(item)
                characters_left -= len(item["content"])
        return {
            "items": items,
            "more": len(items) < len(offered),
            "exact": sum(item["id"] in exact_ids for item in items),
            "partial": near.is_partial,
        }
