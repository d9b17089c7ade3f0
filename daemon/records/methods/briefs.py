"""`session.brief`."""

from collections.abc import Sequence

from ....protocol.methods import records as methods
from ....protocol.results.records import Brief, Record
from ....state.log import events
from ....state.log.spans import spans_of
from ....state.tokens.counter import ESTIMATE
from ....storage.records import STANDING, ItemFilter
from ....storage.sessions.catalog import Catalog
from ...rpc.handler import Caller, handles
from ...sessions.reader import SessionReader
from ...sessions.writer import SessionWriter
from ..briefs import Briefs
from ..delegations import list_delegations
from ..items import Items, new_item_id
from .checkpoints import last_checkpoint
from .records import OPEN_STATUSES, records_page

_MOST_LISTED = 200


class BriefMethod:
    """The handler of `session.brief`."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, writer: SessionWriter, items: Items, briefs: Briefs
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._items = items
        self._briefs = briefs

    @handles(methods.Brief)
    async def brief(self, params: methods.Brief, caller: Caller) -> Brief:
        session_id = await self._briefs.id_of(params.session)
        written = await self._briefs.write(session_id, params.budget)
        session = await self._reader.get(session_id)
        delegations = await list_delegations(self._catalog, self._reader, session_id, None, _MOST_LISTED)
        brief: Brief = {
            "text": written.text,
            "tokens": ESTIMATE.text(written.text),
            "session": self._reader.entry(session),
            "summary": written.summary,
            "checkpoint": await self._reader.read(session_id, last_checkpoint),
            "delegations": delegations.items,
            "decisions": await self._records(session_id, "record", [STANDING]),
            "tasks": await self._records(session_id, "task", OPEN_STATUSES),
            "flags": await self._records(session_id, "flag", OPEN_STATUSES),
        }
        if params.record:
            assembly = events.Assembled(
                id=new_item_id("assembly"),
                of="brief",
                budget=params.budget,
                tokens=brief["tokens"],
                seqs=spans_of(written.seqs),
                summarized=bool(written.summary),
            )
            await self._writer.record(session_id, assembly)
            brief["assembly"] = assembly.id
        return brief

    async def _records(self, session_id: str, kind: str, statuses: Sequence[str]) -> list[Record]:
        page = await records_page(self._items, ItemFilter([kind], session_id, statuses), None, _MOST_LISTED)
        return page.items
