"""Finding messages in all sessions, in each of the modes of `search`."""

from collections.abc import Sequence
from functools import partial

from ...protocol.methods.search import Mode
from ...protocol.results.search import Hit, Hits
from ...state.search import fusion
from ...state.search.ranking import forms_of
from ...state.search.terms import Term, partial_terms, search_terms
from ...storage.search.fulltext import FullTextIndex, Match, SearchFilter
from ..index.indexer import Indexer
from ..sessions.reader import SessionReader
from .hits import Excerpter, excerpt_with_all, excerpt_with_some, is_taken_back, read_hits

_LARGEST_PAGE = 10_000
# How many near matches are ranked. It does not depend on the limit, so a longer answer begins as a shorter one does.
_CANDIDATES = 200


class Finder:
    """The service that asks the indexes, and puts what they offer in order."""

    def __init__(self, reader: SessionReader, indexer: Indexer[FullTextIndex]) -> None:
        self._reader = reader
        self._indexer = indexer

    async def find(self, query: str, only: SearchFilter, limit: int, mode: Mode = "words") -> Hits:
        exact = await self._with_every_term(search_terms(query), only, limit)
        if mode == "words" or exact["hits"]:
            return exact
        terms = partial_terms(query)
        find = partial(FullTextIndex.search_any, terms=terms, only=only, limit=_CANDIDATES)
        scores, is_partial = await self._indexer.query(find, only.session)
        forms = [form for term in terms for form in forms_of(term)]
        hits = await self._first_hits(fusion.best_first(scores), partial(excerpt_with_some, forms), limit)
        return {"hits": hits, "partial": is_partial}

    async def _with_every_term(self, terms: Sequence[Term], only: SearchFilter, limit: int) -> Hits:
        live: list[Hit] = []
        taken_back: list[Hit] = []
        is_partial = False
        offset = 0
        page_size = limit
        # The index cannot tell what was taken back, or only nearly has a prefix, so one page may not do.
        while terms and len(live) < limit:
            find = partial(FullTextIndex.search, terms=terms, only=only, limit=page_size, offset=offset)
            matches, is_partial = await self._indexer.query(find, only.session)
            for hit in await read_hits(self._reader, matches, partial(excerpt_with_all, terms)):
                (taken_back if is_taken_back(hit) else live).append(hit)
            del taken_back[limit:]
            if len(matches) < page_size:
                break
            offset += page_size
            page_size = min(page_size * 4, _LARGEST_PAGE)
        return {"hits": [*live, *taken_back][:limit], "partial": is_partial}

    async def _first_hits(self, ranked: Sequence[Match], excerpter: Excerpter, limit: int) -> list[Hit]:
        """Read only as many of the matches as it takes."""
        live: list[Hit] = []
        taken_back: list[Hit] = []
        for start in range(0, len(ranked), limit):
            for hit in await read_hits(self._reader, ranked[start : start + limit], excerpter):
                (taken_back if is_taken_back(hit) else live).append(hit)
            if len(live) >= limit:
                break
        return [*live, *taken_back][:limit]
