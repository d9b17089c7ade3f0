"""Methods that bound what a model sees."""

import asyncio

from ...protocol import methods
from ...protocol.jsontext import Object
from ...protocol.settings import check_request
from ...state.assembling import of_context
from ...state.providers import FORMATS
from . import assemblies
from .calls import Call, handles
from .ledger import new_item_id


@handles(methods.Compact)
async def compact(call: Call, params: methods.Compact) -> Object:
    check_request(params.settings, "compaction")
    given = {name: value for name, value in params.settings.items() if value is not None}
    return await call.services.compactor.compact(await call.sessions.id_of(params.session), given)


@handles(methods.BuildContext)
async def build_context(call: Call, params: methods.BuildContext) -> Object:
    session = await call.sessions.get(params.session)
    built = await call.services.contexts.build(session, params)
    context = await asyncio.to_thread(FORMATS[params.format].render, built.messages) | {"tokens": built.tokens}
    if not params.record:
        return context
    return context | await assemblies.record(
        call, session.id, of_context(new_item_id("assembly"), *built, params.agent)
    )
