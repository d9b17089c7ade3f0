"""Finding messages in all sessions, in each of the modes of `search`."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...protocol.methods.search import Mode
from ...protocol.results.search import Hit, Hits
from ...state.log.messages import Message
from ...state.search import fusion
from ...state.search.ranking import forms_of
from ...state.search.terms import Term, partial_terms, search_terms, split_query
from ...storage.embeddings.index import Near
from ...storage.search.fulltext import FullTextIndex, Match, SearchFilter
from ..embeddings.embedder import Embedder
from ..embeddings.session_vectors import SessionVectors
from ..index.indexer import Answer, Indexer
from ..sessions.reader import SessionReader
from .hits import Excerpt, Excerpter, excerpt_of_passage, excerpt_with_all, excerpt_with_some, is_taken_back, read_hits

_LARGEST_PAGE = 10_000
# How many near matches of each kind are ranked, whatever the limit. So a longer answer begins as a shorter one does.
_CANDIDATES = 200


class _Candidates(NamedTuple):
    """The messages that come near a query, in each of the ways that they can."""

    query: str
    word_scores: Mapping[Match, float]
    nearness: Mapping[Match, Near]
    # Those among `word_scores` that have every term.
    with_all: Container[Match] = ()

    def best_first(self) -> list[Match]:
        similarities = {match: nearness.similarity for match, nearness in self.nearness.items()}
        prompts = {match for match, nearness in self.nearness.items() if nearness.role == "user"}
        return fusion.best_first(fusion.fuse(self.word_scores, similarities, prompts))

    def excerpter(self) -> Excerpter:
        """Each hit shows the part by which it was found."""
        all_terms = search_terms(self.query)
        any_terms = [form for term in partial_terms(self.query) for form in forms_of(term)]

        def excerpt(match: Match, message: Message) -> Excerpt | None:
            if match in self.with_all:
                return excerpt_with_all(all_terms, message)
            nearness = self.nearness.get(match)
            if nearness and nearness.similarity > fusion.LEAST_SIMILARITY:
                return excerpt_of_passage(any_terms, nearness.passage, message)
            return excerpt_with_some(any_terms, message)

        return excerpt


class Finder:
    """The service that asks the indexes, and puts what they offer in order."""

    def __init__(
        self, reader: SessionReader, indexer: Indexer[FullTextIndex], embedder: Embedder, vectors: SessionVectors
    ) -> None:
        self._reader = reader
        self._indexer = indexer
        self._embedder = embedder
        self._vectors = vectors

    async def find(self, query: str, only: SearchFilter, limit: int, mode: Mode = "words") -> Hits:
        if mode == "words":
            return await self._with_every_term(search_terms(query), only, limit)
        if mode == "meaning":
            return await self._by_meaning(query, only, limit)
        if self._embedder.is_working and split_query(query).has_meaning:
            found = await self._by_words_and_meaning(query, only, limit)
        else:
            found = await self._by_all_or_some_words(query, only, limit)
        found["partial"] = found["partial"] or await self._vectors.is_behind(only.session)
        return found

    async def _by_meaning(self, query: str, only: SearchFilter, limit: int) -> Hits:
        self._embedder.check_is_working()
        if not search_terms(query):
            return {"hits": [], "partial": False}
        nearness, is_partial = await self._vectors.nearest(query, only, _CANDIDATES)
        return {"hits": await self._first_hits(_Candidates(query, {}, nearness), limit), "partial": is_partial}

    async def _by_all_or_some_words(self, query: str, only: SearchFilter, limit: int) -> Hits:
        exact = await self._with_every_term(search_terms(query), only, limit)
        if exact["hits"]:
            return exact
        word_scores, is_partial = await self._word_scores(query, only)
        return {"hits": await self._first_hits(_Candidates(query, word_scores, {}), limit), "partial": is_partial}

    async def _by_words_and_meaning(self, query: str, only: SearchFilter, limit: int) -> Hits:
        leading = await self._leading_hits(query, only, limit)
        if len(leading["hits"]) == limit:
            return leading

        word_scores, _ = await self._word_scores(query, only)
        with_all: list[Match] = []
        if leading["hits"]:
            find = partial(FullTextIndex.search, terms=search_terms(query), only=only, limit=_CANDIDATES, offset=0)
            with_all, _ = await self._indexer.query(find, only.session)
        nearness, is_partial = await self._vectors.nearest(query, only, _CANDIDATES)
        candidates = _Candidates(query, dict.fromkeys(with_all, 0.0) | word_scores, nearness, set(with_all))

        shown = {Match(hit["session"], hit["seq"]) for hit in leading["hits"]}
        others = await self._first_hits(candidates, limit - len(shown), shown)
        return {"hits": leading["hits"] + others, "partial": leading["partial"] or is_partial}

    async def _leading_hits(self, query: str, only: SearchFilter, limit: int) -> Hits:
        """The messages with every word that come before all that is only near.

        A long output has any few ordinary words somewhere. So those must stand together, or else only the best leads.
        """
        terms = search_terms(query)
        if len(terms) == 1 or split_query(query).precise:
            return await self._with_every_term(terms, only, limit)
        together = await self._with_every_term(terms, only, limit, together=True)
        return together if together["hits"] else await self._with_every_term(terms, only, 1)

    async def _word_scores(self, query: str, only: SearchFilter) -> Answer[dict[Match, float]]:
        find = partial(FullTextIndex.search_any, terms=partial_terms(query), only=only, limit=_CANDIDATES)
        return await self._indexer.query(find, only.session)

    async def _with_every_term(
        self, terms: Sequence[Term], only: SearchFilter, limit: int, together: bool = False
    ) -> Hits:
        live: list[Hit] = []
        taken_back: list[Hit] = []
        is_partial = False
        offset = 0
        page_size = limit
        # The index cannot tell what was taken back, or only nearly has a prefix, so one page may not do.
        while terms and len(live) < limit:
            find = partial(
                FullTextIndex.search, terms=terms, only=only, limit=page_size, offset=offset, together=together
            )
            matches, is_partial = await self._indexer.query(find, only.session)
            for hit in await read_hits(self._reader, matches, lambda _, message: excerpt_with_all(terms, message)):
                (taken_back if is_taken_back(hit) else live).append(hit)
            del taken_back[limit:]
            if len(matches) < page_size:
                break
            offset += page_size
            page_size = min(page_size * 4, _LARGEST_PAGE)
        return {"hits": [*live, *taken_back][:limit], "partial": is_partial}

    async def _first_hits(self, candidates: _Candidates, limit: int, shown: Container[Match] = ()) -> list[Hit]:
        """The best of the candidates that are not shown already. Only as many are read as it takes."""
        ranked = [match for match in candidates.best_first() if match not in shown]
        excerpter = candidates.excerpter()
        live: list[Hit] = []
        taken_back: list[Hit] = []
        for start in range(0, len(ranked), limit):
            for hit in await read_hits(self._reader, ranked[start : start + limit], excerpter):
                (taken_back if is_taken_back(hit) else live).append(hit)
            if len(live) >= limit:
                break
        return [*live, *taken_back][:limit]
