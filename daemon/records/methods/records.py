"""The methods about records: decisions, observations, flags and tasks."""

from collections.abc import Sequence
from operator import itemgetter

from ....protocol.errors import Invalid
from ....protocol.methods.records import (
    AddRecord,
    GetRecord,
    ListFlags,
    ListRecords,
    RetractRecord,
    ReviewFlag,
    UpdateTask,
)
from ....protocol.results.records import Added, Flags, Record, Records, Step, TracedRecord
from ....state.log import events
from ....state.records.open_items import FIRST_STATUS
from ....storage.records import RECORD_KINDS, Item, ItemFilter
from ....storage.sessions.catalog import Catalog
from ...rpc.handler import Caller, handles
from ...sessions.folders import FolderFilter
from ...sessions.reader import SessionReader
from ..decisions import Decisions
from ..items import Items, Page, new_item_id, page_of
from ..todos import AgentTodos

# What the filter `open` stands for: an open flag, or a task that is not done.
OPEN_STATUSES = ("open", "todo", "in_progress", "blocked")


class RecordMethods:
    """The handlers of the `record.*`, `task.*` and `flag.*` methods."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, items: Items, decisions: Decisions, todos: AgentTodos
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._items = items
        self._decisions = decisions
        self._todos = todos

    @handles(AddRecord)
    async def add(self, params: AddRecord, caller: Caller) -> Added:
        session_id = await self._reader.id_of(params.session)
        if params.parent_id is not None:
            await self._items.get(params.parent_id, RECORD_KINDS, "record", field="parent_id", folders=params.folders)
        event = events.Recorded(
            id=new_item_id(params.kind),
            kind=params.kind,
            content=params.content,
            confidence=params.confidence,
            tags=tuple(dict.fromkeys(params.tags)),
            parent_id=params.parent_id,
            thread=params.thread,
            supersedes=params.supersedes,
        )
        if params.supersedes is None:
            return {"id": await self._items.add(session_id, event, params.once)}
        if params.kind != "record":
            raise Invalid("supersedes: only a decision, of the kind `record`, can supersede another")
        await self._items.get(params.supersedes, ["record"], "decision", field="supersedes", folders=params.folders)
        return {"id": await self._decisions.supersede(params.supersedes, session_id, event, params.once)}

    @handles(RetractRecord)
    async def retract(self, params: RetractRecord, caller: Caller) -> Record:
        await self._items.get(params.id, ["record"], "decision", folders=params.folders)
        return as_record(await self._decisions.retract(params.id, params.note))

    @handles(GetRecord)
    async def get(self, params: GetRecord, caller: Caller) -> TracedRecord:
        reach = FolderFilter(self._catalog, params.folders)
        if todo := await self._todos.find(params.id, reach):
            return {**todo, "history": [], "children": []}
        record = await self._items.get(params.id, RECORD_KINDS, "record", folders=params.folders)
        children = [one for one in await self._catalog.records.children(params.id) if await reach.allows(one.session)]
        return {
            **as_record(record),
            "history": _status_history(record, children),
            "children": [child.line["id"] for child in children if child.kind in RECORD_KINDS],
        }

    @handles(ListRecords)
    async def list_records(self, params: ListRecords, caller: Caller) -> Records:
        only = ItemFilter(
            kinds=[params.kind] if params.kind else RECORD_KINDS,
            session=params.session,
            statuses=OPEN_STATUSES if params.status == "open" else [params.status],
            thread=params.thread,
            tag=params.tag,
        )
        items = await self._items.latest(only, params.cursor, params.limit, params.folders)
        todos = await self._todos.latest(params)
        found = [(item.position, as_record(item)) for item in items] + todos.tasks
        page = page_of(sorted(found, key=itemgetter(0), reverse=True), params.limit)
        records: Records = {"records": page.items, "cursor": page.cursor}
        if todos.is_partial:
            records["partial"] = True
        return records

    @handles(UpdateTask)
    async def update_task(self, params: UpdateTask, caller: Caller) -> Record:
        if await self._todos.find(params.id, FolderFilter(self._catalog, params.folders)):
            raise Invalid(f"id: {params.id} is on an agent's own todo list, which only that agent changes")
        task = await self._items.get(params.id, ["task"], "task", folders=params.folders)
        return as_record(await self._items.set_status(task, params.status, params.note, params.once))

    @handles(ListFlags)
    async def list_flags(self, params: ListFlags, caller: Caller) -> Flags:
        only = ItemFilter(["flag"], params.session, statuses=["open"], thread=params.thread)
        page = await records_page(self._items, only, params.cursor, params.limit, params.folders)
        return {"flags": page.items, "cursor": page.cursor}

    @handles(ReviewFlag)
    async def review_flag(self, params: ReviewFlag, caller: Caller) -> Record:
        flag = await self._items.get(params.id, ["flag"], "flag")
        return as_record(await self._items.set_status(flag, "reviewed", params.verdict, params.once))


async def records_page(
    items: Items, only: ItemFilter, cursor: str | None, limit: int, folders: Sequence[str] | None = None
) -> Page[Record]:
    latest = await items.latest(only, cursor, limit, folders)
    return page_of([(item.position, as_record(item)) for item in latest], limit)


def as_record(item: Item) -> Record:
    line = item.line
    return {
        "id": line["id"],
        "session": item.session,
        "seq": item.seq,
        "at": line["timestamp"],
        "kind": line["kind"],
        "content": line["content"],
        "confidence": line.get("confidence"),
        "parent_id": line.get("parent_id"),
        "thread": line.get("thread"),
        "tags": line.get("tags", []),
        "status": item.status,
        "note": item.note,
        "supersedes": line.get("supersedes"),
        "superseded_by": item.superseded_by,
    }


def _status_history(record: Item, children: list[Item]) -> list[Step]:
    """Each status that a record has had in its own session, oldest first."""
    steps: list[Step] = []
    if first_status := FIRST_STATUS.get(record.kind):
        steps.append({"seq": record.seq, "at": record.line["timestamp"], "status": first_status, "note": None})
    for child in sorted(children, key=lambda child: child.seq):
        if child.kind == "record_status" and child.session == record.session:
            line = child.line
            steps.append(
                {"seq": child.seq, "at": line["timestamp"], "status": line["status"], "note": line.get("note")}
            )
    return steps
