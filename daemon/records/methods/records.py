"""Methods about records and threads."""

from ....protocol import times
from ....protocol.jsontext import Object
from ....protocol.methods import records as records_methods
from ....state.log import events
from ....state.records.open_items import FIRST_STATUS
from ....storage.records import RECORD_KINDS, Item, Wanted
from ...rpc.handler import Call, handles
from ..items import add_once, item_with, new_item_id, page_of, set_status

OPEN = ("open", "todo", "in_progress", "blocked")


def record_in(item: Item) -> Object:
    line = item.line
    about = {"id": line["id"], "session": item.session, "seq": item.seq, "at": line["timestamp"], "kind": item.kind}
    given = {name: line.get(name) for name in ("content", "confidence", "parent_id", "thread")}
    return about | given | {"tags": line.get("tags", []), "status": item.status, "note": item.note}


@handles(records_methods.AddRecord)
async def add(call: Call, params: records_methods.AddRecord) -> Object:
    session_id = await call.sessions.id_of(params.session)
    if params.parent_id is not None:
        await item_with(call, "parent_id", params.parent_id, RECORD_KINDS, "record")
    tags = tuple(dict.fromkeys(params.tags))
    event = events.Recorded(
        new_item_id(params.kind), params.kind, params.content, params.confidence, tags, params.parent_id, params.thread
    )
    return {"id": await add_once(call, session_id, params.once, lambda change: change.record(event))}


@handles(records_methods.GetRecord)
async def get(call: Call, params: records_methods.GetRecord) -> Object:
    item = await item_with(call, "id", params.id, RECORD_KINDS, "record")
    under = (await call.sessions.ready()).ledger.under(params.id)
    lines = [item.line | {"status": FIRST_STATUS[item.kind]}] if item.kind in FIRST_STATUS else []
    lines += sorted(
        (one.line for one in under if one.kind == "record_status" and one.session == item.session),
        key=lambda line: line["seq"],
    )
    history = [
        {"seq": line["seq"], "at": line["timestamp"], "status": line["status"], "note": line.get("note")}
        for line in lines
    ]
    return record_in(item) | {
        "history": history,
        "children": [one.line["id"] for one in under if one.kind in RECORD_KINDS],
    }


@handles(records_methods.ListRecords)
async def list_records(call: Call, params: records_methods.ListRecords) -> Object:
    statuses = OPEN if params.status == "open" else [params.status]
    wanted = Wanted([params.kind] if params.kind else RECORD_KINDS, params.session, statuses, params.thread, params.tag)
    records, cursor = await page_of(call, wanted, params.cursor, params.limit, record_in)
    return {"records": records, "cursor": cursor}


@handles(records_methods.UpdateTask)
async def update_task(call: Call, params: records_methods.UpdateTask) -> Object:
    task = await item_with(call, "id", params.id, ["task"], "task")
    return record_in(await set_status(call, task, params.status, params.note, params.once))


@handles(records_methods.ListFlags)
async def list_flags(call: Call, params: records_methods.ListFlags) -> Object:
    flags, cursor = await page_of(
        call, Wanted(["flag"], params.session, ["open"], params.thread), params.cursor, params.limit, record_in
    )
    return {"flags": flags, "cursor": cursor}


@handles(records_methods.ReviewFlag)
async def review_flag(call: Call, params: records_methods.ReviewFlag) -> Object:
    flag = await item_with(call, "id", params.id, ["flag"], "flag")
    return record_in(await set_status(call, flag, "reviewed", params.verdict, params.once))


async def _threads(call: Call) -> list[Object]:
    """Latest first."""
    stated, used = await call.services.threads.latest(), (await call.sessions.ready()).ledger.threads()
    threads: list[tuple[int, str, Object]] = []
    for name in stated.keys() | used.keys():
        at, records, flags, sessions = used.get(name, (0, 0, 0, 0))
        event, since = stated.get(name, (events.ThreadSet(name, "open"), None))
        at = max(at, times.parse_time(since) if since else 0)
        about = {"name": name, "status": event.status, "note": event.note, "at": times.format_time(at)}
        threads.append((at, name, about | {"records": records, "open_flags": flags, "sessions": sessions}))
    return [thread for *_, thread in sorted(threads, reverse=True)]


@handles(records_methods.SetThread)
async def set_thread(call: Call, params: records_methods.SetThread) -> Object:
    await call.services.threads.set(events.ThreadSet(params.name, params.status, params.note))
    return next(thread for thread in await _threads(call) if thread["name"] == params.name)


@handles(records_methods.ListThreads)
async def list_threads(call: Call, params: records_methods.ListThreads) -> Object:
    return {"threads": [thread for thread in await _threads(call) if params.status in (None, thread["status"])]}
