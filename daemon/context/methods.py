"""Methods that bound what a model sees."""

import asyncio

from ...protocol.jsontext import Object
from ...protocol.methods import compaction as compaction_methods
from ...protocol.methods import context as context_methods
from ...protocol.settings import check_request
from ...state.context.assembly import of_context
from ...state.context.providers import FORMATS
from ..records.items import new_item_id
from ..records.methods import assemblies
from ..rpc.handler import Call, handles


@handles(compaction_methods.Compact)
async def compact(call: Call, params: compaction_methods.Compact) -> Object:
    check_request(params.settings, "compaction")
    given = {name: value for name, value in params.settings.items() if value is not None}
    return await call.services.compactor.compact(await call.sessions.id_of(params.session), given)


@handles(context_methods.BuildContext)
async def build_context(call: Call, params: context_methods.BuildContext) -> Object:
    session = await call.sessions.get(params.session)
    built = await call.services.contexts.build(session, params)
    context = await asyncio.to_thread(FORMATS[params.format].render, built.messages) | {"tokens": built.tokens}
    if not params.record:
        return context
    return context | await assemblies.record(
        call, session.id, of_context(new_item_id("assembly"), *built, params.agent)
    )
