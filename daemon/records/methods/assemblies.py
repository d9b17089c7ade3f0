"""The methods about assemblies: contexts and briefs that were recorded, so that they can be given feedback."""

from typing import get_args

from ....protocol.methods.records import GiveFeedback, ListAssemblies
from ....protocol.results.records import Added, Assemblies, Assembly, Feedback, Verdict
from ....state.log import events
from ....storage.records import Item, ItemFilter
from ....storage.sessions.catalog import Catalog
from ...rpc.handler import Caller, handles
from ...sessions.folders import FolderFilter
from ...sessions.reader import SessionReader
from ..items import Items, new_item_id, page_of


class AssemblyMethods:
    """The handlers of `assembly.feedback` and `assembly.list`."""

    def __init__(self, catalog: Catalog, reader: SessionReader, items: Items) -> None:
        self._catalog = catalog
        self._reader = reader
        self._items = items

    @handles(GiveFeedback)
    async def give_feedback(self, params: GiveFeedback, caller: Caller) -> Added:
        assembly = await self._items.get(params.id, ["assembly"], "assembly", folders=params.folders)
        event = events.Feedback(new_item_id("feedback"), params.id, params.verdict, params.note)
        return {"id": await self._items.add(assembly.session, event, params.once)}

    @handles(ListAssemblies)
    async def list_assemblies(self, params: ListAssemblies, caller: Caller) -> Assemblies:
        session_id = await self._reader.id_of(params.session) if params.session else None
        only = ItemFilter(["assembly"], session_id, verdict=params.verdict)
        latest = await self._items.latest(only, params.cursor, params.limit, params.folders)
        page = page_of([(item.position, await self._as_assembly(item)) for item in latest], params.limit)
        among = await FolderFilter(self._catalog, params.folders).session_ids(session_id)
        if session_id and among is None:
            among = [session_id]
        counts = await self._catalog.records.feedback_counts(among)
        tally: dict[Verdict, int] = {verdict: counts.get(verdict, 0) for verdict in get_args(Verdict)}
        return {"assemblies": page.items, "tally": tally, "cursor": page.cursor}

    async def _as_assembly(self, item: Item) -> Assembly:
        event = item.line
        children = await self._catalog.records.children(event["id"])
        return {
            "id": event["id"],
            "of": event["of"],
            "budget": event["budget"],
            "tokens": event["tokens"],
            "seqs": event["seqs"],
            "agent": event.get("agent"),
            "recalled": event.get("recalled", []),
            "summarized": event.get("summarized", False),
            "memories": event.get("memories", []),
            "notes": event.get("notes"),
            "session": item.session,
            "at": event["timestamp"],
            "feedback": [_as_feedback(child) for child in children if child.session == item.session],
        }


def _as_feedback(item: Item) -> Feedback:
    event = item.line
    return {"id": event["id"], "at": event["timestamp"], "verdict": event["verdict"], "note": event.get("note")}
