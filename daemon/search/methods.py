"""`search` and `session.recall`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from ...protocol.errors import NotFound
from ...protocol.methods.search import Recall, Search
from ...protocol.results.search import Hit, Hits, Recalled
from ...state.context.recall import read_ranked
from ...state.log.messages import Message, all_text, as_lines, searchable_message, seq_of
from ...state.log.validation import parse_instant
from ...state.search.snippets import has_prefixes, snippet
from ...state.search.terms import Term, search_terms
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.search.fulltext import FullTextIndex, Match, SearchFilter
from ...storage.sessions.catalog import Catalog
from ..index.indexer import Indexer
from ..rpc.handler import Caller, handles
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from .footprints import Chosen, WorkFinder

_SNIPPET_WIDTH = 200
_LARGEST_PAGE = 10_000


class SearchMethods:
    """The handlers of `search` and `session.recall`. The index gives seqs, and the text comes from the logs."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, indexer: Indexer[FullTextIndex], work: WorkFinder
    ) -> None:
        self._work = work
        self._catalog = catalog
        self._reader = reader
        self._indexer = indexer

    @handles(Recall)
    async def recall(self, params: Recall, caller: Caller) -> Recalled:
        session = await self._reader.get(params.session)
        ranked = await self._indexer.query(lambda index: index.recall(session.id, params.query), session.id)
        messages = await self._reader.read(
            session.id, lambda history: read_ranked(history, ranked.result, params.limit)
        )
        return {"messages": as_lines(messages), "partial": ranked.is_partial}

    @handles(Search)
    async def search(self, params: Search, caller: Caller) -> Hits:
        return await self.find(params.query, await self._filter_of(params), params.limit)

    async def find(self, query: str, only: SearchFilter, limit: int) -> Hits:
        terms = search_terms(query)
        live: list[Hit] = []
        taken_back: list[Hit] = []
        is_partial = False
        offset = 0
        page_size = limit
        # The index cannot tell what was taken back, or only nearly has a prefix, so one page may not do.
        while terms and len(live) < limit:
            find = partial(FullTextIndex.search, terms=terms, only=only, limit=page_size, offset=offset)
            matches, is_partial = await self._indexer.query(find, only.session)
            for hit in await self._hits_for(matches, terms):
                (taken_back if "abandoned" in hit or "status" in hit else live).append(hit)
            del taken_back[limit:]
            if len(matches) < page_size:
                break
            offset += page_size
            page_size = min(page_size * 4, _LARGEST_PAGE)
        return {"hits": [*live, *taken_back][:limit], "partial": is_partial}

    async def _filter_of(self, params: Search) -> SearchFilter:
        session = await self._reader.get(params.session) if params.session else None
        return SearchFilter(
            session=session.id if session else None,
            role=params.role,
            agent=params.agent,
            since=None if params.since is None else parse_instant("since", params.since),
            before=None if params.before is None else parse_instant("before", params.before),
            among=await self._session_ids(params, session.id if session else None),
        )

    async def _session_ids(self, params: Search, named_id: str | None) -> list[str] | None:
        """The sessions that the folders, the host and the filters on their work allow, or None for all."""
        allowed = await FolderFilter(self._catalog, params.folders).session_ids(named_id)
        if params.host is not None:
            allowed = Chosen(await self._catalog.ids_from_host(params.host)).among(allowed)
        # It is the same index that is searched, so the search says whether that is whole.
        return (await self._work.sessions(params)).among(allowed)

    async def _hits_for(self, matches: list[Match], terms: Sequence[Term]) -> list[Hit]:
        """Those of the matches that hold up against the logs, in the same order. Each log is read once."""
        seqs_by_session: dict[str, list[int]] = {}
        for match in matches:
            seqs_by_session.setdefault(match.session_id, []).append(match.seq)
        hits: dict[Match, Hit] = {}
        for session_id, seqs in seqs_by_session.items():
            with suppress(NotFound):
                for hit in await self._reader.read(session_id, partial(_hits_in, terms, seqs)):
                    hits[Match(session_id, hit["seq"])] = hit
        return [hits[match] for match in matches if match in hits]


def _hits_in(terms: Sequence[Term], seqs: list[int], history: StoredHistory) -> list[Hit]:
    hits: list[Hit] = []
    other_seqs = set(seqs)
    for message in history.with_all_branches().pick(seqs):
        other_seqs.discard(seq_of(message))
        if hit := _hit(history.session, message, terms):
            if history.session.is_abandoned(hit["seq"]):
                hit["abandoned"] = True
            hits.append(hit)
    for record in _records_at(history, other_seqs):
        if hit := _hit(history.session, record, terms):
            hit["record"] = str(record.get("id"))
            if status := history.session.withdrawn.get(hit["seq"]):
                hit["status"] = status
            hits.append(hit)
    return hits


def _records_at(history: History, seqs: set[int]) -> Iterator[Message]:
    """The records among those lines, each in a message's shape."""
    for seq in seqs:
        line = history.raw_line(seq)
        if line and "role" not in line and (record := searchable_message(line)):
            yield record


def _hit(session: Session, message: Message, terms: Sequence[Term]) -> Hit | None:
    text = all_text(message)
    if not has_prefixes(text, terms):
        return None
    excerpt, matches = snippet(text, terms, _SNIPPET_WIDTH)
    return {
        "session": session.id,
        "seq": seq_of(message),
        "snippet": excerpt,
        "matches": [list(match) for match in matches],
        "role": message["role"],
        "timestamp": message.get("timestamp", ""),
        "title": session.title,
        "key": session.key,
    }
