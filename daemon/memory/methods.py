"""Methods about memory."""

import asyncio

from ...protocol import continuity
from ...protocol.errors import Invalid, NotFound
from ...protocol.jsontext import Object
from ...protocol.limits import PAGE_BYTES
from ...protocol.locations import make_private_folder
from ...protocol.results import MemorySource
from ...state.pages import bounded
from ...state.terms import question_terms, search_terms
from ...storage import agent_notes
from .calls import Call, handles


@handles(continuity.Remember)
async def remember(call: Call, params: continuity.Remember) -> Object:
    session = None if params.session is None else await call.sessions.get(params.session)
    if params.seq is not None and not (session and 0 < params.seq <= session.last_seq):
        raise Invalid("seq: it must be that of a line of the session that is given")
    source: MemorySource = {"how": "told", "session": session and session.id, "seq": params.seq, "client": call.client}
    return {"id": await call.services.memory.remember(params.scope, params.content, source)}


@handles(continuity.RecallMemory)
async def recall(call: Call, params: continuity.RecallMemory) -> Object:
    await call.services.memory.settle(params.scope)
    terms = (question_terms if params.any_word else search_terms)(params.query)
    items, more = await call.services.memory.recall(params.scope, terms, params.any_word, params.limit)
    return {"items": items, "more": more}


@handles(continuity.ListMemory)
async def list_memory(call: Call, params: continuity.ListMemory) -> Object:
    await call.services.memory.settle(params.scope)
    found = await call.services.memory.use(lambda engine: engine.latest(params.scope, params.cursor, params.limit + 1))
    items, more = bounded(found, PAGE_BYTES, params.limit)
    return {"items": items, "cursor": items[-1]["id"] if more else None}


@handles(continuity.Forget)
async def forget(call: Call, params: continuity.Forget) -> Object:
    if not await call.services.memory.forget(params.id):
        raise NotFound(f'id: memory has no item "{params.id}"')
    return {"id": params.id}


@handles(continuity.ReadNotes)
async def notes(call: Call, params: continuity.ReadNotes) -> Object:
    make_private_folder(folder := call.services.contexts.notes_folder)
    return {
        "path": str(agent_notes.path_of(folder, params.name)),
        "text": await asyncio.to_thread(agent_notes.read, folder, params.name),
    }
