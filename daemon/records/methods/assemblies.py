"""Methods about recorded contexts and briefs."""

from typing import get_args

from ....protocol.jsontext import Object
from ....protocol.methods import records as records_methods
from ....protocol.results.records import Verdict
from ....state.log import events
from ....storage.records import Item, Wanted
from ...rpc.handler import Call, handles
from ..items import add_once, item_with, new_item_id, page_of

_DEFAULTS: Object = {"agent": None, "recalled": [], "summarized": False, "memories": [], "notes": None}


async def record(call: Call, session_id: str, event: events.Assembled) -> Object:
    return {"assembly": await add_once(call, session_id, None, lambda change: change.record(event))}


@handles(records_methods.GiveFeedback)
async def give_feedback(call: Call, params: records_methods.GiveFeedback) -> Object:
    assembly = await item_with(call, "id", params.id, ["assembly"], "assembly")
    event = events.Feedback(new_item_id("feedback"), params.id, params.verdict, params.note)
    return {"id": await add_once(call, assembly.session, params.once, lambda change: change.record(event))}


@handles(records_methods.ListAssemblies)
async def list_assemblies(call: Call, params: records_methods.ListAssemblies) -> Object:
    def described(item: Item) -> Object:
        line = _DEFAULTS | item.line
        feedback = [
            {"id": one.line["id"], "at": one.line["timestamp"], "verdict": one.status, "note": one.line.get("note")}
            for one in call.sessions.catalog.ledger.under(line["id"])
            if one.session == item.session
        ]
        given = {name: line[name] for name in ("id", "of", "budget", "tokens", "seqs", *_DEFAULTS)}
        return given | {"session": item.session, "at": line["timestamp"], "feedback": feedback}

    session_id = params.session and await call.sessions.id_of(params.session)
    assemblies, cursor = await page_of(
        call, Wanted(["assembly"], session_id, verdict=params.verdict), params.cursor, params.limit, described
    )
    tally = dict.fromkeys(get_args(Verdict), 0) | call.sessions.catalog.ledger.tally(session_id)
    return {"assemblies": assemblies, "tally": tally, "cursor": cursor}
