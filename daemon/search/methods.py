"""`search` and `session.recall`."""

from ...protocol.methods.search import Recall, Search
from ...protocol.results.search import Hits, Recalled
from ...state.context.recall import read_ranked
from ...state.log.messages import as_lines
from ...storage.search.fulltext import SearchFilter
from ...storage.sessions.catalog import Catalog
from ..rpc.handler import Caller, handles
from ..rpc.parameters import moment
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from .finder import Finder
from .footprints import Chosen, WorkFinder
from .recall import SessionRecall


class SearchMethods:
    """The handlers of `search` and `session.recall`."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, finder: Finder, recall: SessionRecall, work: WorkFinder
    ) -> None:
        self._work = work
        self._catalog = catalog
        self._reader = reader
        self._finder = finder
        self._recall = recall

    @handles(Recall)
    async def recall(self, params: Recall, caller: Caller) -> Recalled:
        session = await self._reader.get(params.session)
        ranked = await self._recall.ranked_seqs(session.id, params.query)
        messages = await self._reader.read(
            session.id, lambda history: read_ranked(history, ranked.result, params.limit)
        )
        return {"messages": as_lines(messages), "partial": ranked.is_partial}

    @handles(Search)
    async def search(self, params: Search, caller: Caller) -> Hits:
        return await self._finder.find(params.query, await self._filter_of(params), params.limit, params.mode)

    async def _filter_of(self, params: Search) -> SearchFilter:
        session = await self._reader.get(params.session) if params.session else None
        return SearchFilter(
            session=session.id if session else None,
            role=params.role,
            agent=params.agent,
            since=None if params.since is None else moment("since", params.since),
            before=None if params.before is None else moment("before", params.before),
            among=await self._session_ids(params, session.id if session else None),
        )

    async def _session_ids(self, params: Search, named_id: str | None) -> list[str] | None:
        """The sessions that the folders, the host and the filters on their work allow, or None for all."""
        allowed = await FolderFilter(self._catalog, params.folders).session_ids(named_id)
        if params.host is not None:
            allowed = Chosen(await self._catalog.ids_from_host(params.host)).among(allowed)
        # It is the same index that is searched, so the search says whether that is whole.
        return (await self._work.sessions(params)).among(allowed)
