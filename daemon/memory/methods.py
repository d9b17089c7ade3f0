"""Methods about memory."""

import asyncio

from ...protocol.errors import Invalid, NotFound
from ...protocol.jsontext import Object
from ...protocol.limits import PAGE_BYTES
from ...protocol.locations import make_private_folder
from ...protocol.methods import memory as memory_methods
from ...protocol.results.memory import MemorySource
from ...state.log.pages import bounded
from ...state.search.terms import question_terms, search_terms
from ...storage.memory import agent_notes
from ..rpc.handler import Call, handles


@handles(memory_methods.Remember)
async def remember(call: Call, params: memory_methods.Remember) -> Object:
    session = None if params.session is None else await call.sessions.get(params.session)
    if params.seq is not None and not (session and 0 < params.seq <= session.last_seq):
        raise Invalid("seq: it must be that of a line of the session that is given")
    source: MemorySource = {"how": "told", "session": session and session.id, "seq": params.seq, "client": call.client}
    return {"id": await call.services.memory.remember(params.scope, params.content, source)}


@handles(memory_methods.RecallMemory)
async def recall(call: Call, params: memory_methods.RecallMemory) -> Object:
    await call.services.memory.settle(params.scope)
    terms = (question_terms if params.any_word else search_terms)(params.query)
    items, more = await call.services.memory.recall(params.scope, terms, params.any_word, params.limit)
    return {"items": items, "more": more}


@handles(memory_methods.ListMemory)
async def list_memory(call: Call, params: memory_methods.ListMemory) -> Object:
    await call.services.memory.settle(params.scope)
    found = await call.services.memory.use(lambda engine: engine.latest(params.scope, params.cursor, params.limit + 1))
    items, more = bounded(found, PAGE_BYTES, params.limit)
    return {"items": items, "cursor": items[-1]["id"] if more else None}


@handles(memory_methods.Forget)
async def forget(call: Call, params: memory_methods.Forget) -> Object:
    if not await call.services.memory.forget(params.id):
        raise NotFound(f'id: memory has no item "{params.id}"')
    return {"id": params.id}


@handles(memory_methods.ReadNotes)
async def notes(call: Call, params: memory_methods.ReadNotes) -> Object:
    make_private_folder(folder := call.services.contexts.notes_folder)
    return {
        "path": str(agent_notes.path_of(folder, params.name)),
        "text": await asyncio.to_thread(agent_notes.read, folder, params.name),
    }
