"""`usage.report`."""

from datetime import tzinfo

from ...protocol.errors import Invalid
from ...protocol.methods.usage import ReportUsage
from ...protocol.results.usage import UsageReport, UsageRow
from ...protocol.zones import is_zone_file, local_zone
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import END_OF_TIME
from ...storage.usage.index import UsageIndex
from ...storage.usage.tally import Question, Tally
from ..index.indexer import Indexer
from ..rpc.handler import Caller, handles
from ..rpc.parameters import moment, time_zone
from ..search.footprints import Chosen, WorkFinder
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from .price_list import PriceList

_MOST_UNPRICED_MODELS = 100


class UsageMethod:
    """The handler of `usage.report`. It reads no log."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        indexer: Indexer[UsageIndex],
        price_list: PriceList,
        work_finder: WorkFinder,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._indexer = indexer
        self._price_list = price_list
        self._work_finder = work_finder

    @handles(ReportUsage)
    async def report(self, params: ReportUsage, caller: Caller) -> UsageReport:
        chosen = await self._work_finder.sessions(params)
        question = await self._question_of(params, chosen)

        def make_report(index: UsageIndex) -> UsageReport:
            report = Tally(index.cache, question).report(self._price_list.find)
            rows = report.rows(params.limit)
            unpriced_models = sorted(report.unpriced_models, key=lambda model: model or "")
            return {
                "rows": rows,
                "total": report.total(),
                "left_out": len(report.sums) - len(rows),
                "unpriced_models": unpriced_models[:_MOST_UNPRICED_MODELS],
                "partial": False,
            }

        result, is_partial = await self._indexer.query(make_report)
        result["partial"] = is_partial or chosen.is_partial
        if params.by == "session":
            await self._add_titles(result["rows"])
        return result

    async def _question_of(self, params: ReportUsage, chosen: Chosen) -> Question:
        session_id = await self._reader.id_of(params.session) if params.session else None
        return Question(
            by=params.by,
            since=-END_OF_TIME if params.since is None else moment("since", params.since),
            before=END_OF_TIME if params.before is None else moment("before", params.before),
            zone=_zone_of(params),
            session=session_id,
            agent=params.agent,
            host=params.host,
            among=chosen.among(await FolderFilter(self._catalog, params.folders).session_ids(session_id)),
        )

    async def _add_titles(self, rows: list[UsageRow]) -> None:
        names = await self._catalog.names_of([row["name"] or "" for row in rows])
        for row in rows:
            row["key"], row["title"] = names.get(row["name"] or "", (None, None))


def _zone_of(params: ReportUsage) -> tzinfo:
    # The method is open to other machines, so it takes no path.
    if params.time_zone and is_zone_file(params.time_zone):
        raise Invalid("time_zone: expected a zone such as Europe/Berlin or +02:00, not a file")
    return time_zone("time_zone", params.time_zone) or local_zone()
