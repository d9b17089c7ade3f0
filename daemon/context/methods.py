"""`context.build`."""

import asyncio
from typing import cast

from ...protocol.methods.context import BuildContext
from ...protocol.results.context import Context
from ...state.context.assembly import context_assembly
from ...state.context.providers.formats import FORMATS
from ..records.items import new_item_id
from ..rpc.handler import Caller, handles
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .builder import ContextBuilder
from .sent import SentContexts


class ContextMethod:
    """The handler of `context.build`."""

    def __init__(
        self, reader: SessionReader, writer: SessionWriter, builder: ContextBuilder, sent: SentContexts
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._builder = builder
        self._sent = sent

    @handles(BuildContext)
    async def build(self, params: BuildContext, caller: Caller) -> Context:
        session = await self._reader.get(params.session)
        built = await self._builder.build(session, params)
        rendered = await asyncio.to_thread(FORMATS[params.format].render, built.messages)
        if params.format == "anthropic":
            await asyncio.to_thread(self._sent.remember, session.id, params.agent, built.messages)
        context = cast("Context", {**rendered, "tokens": built.tokens})
        if params.record:
            assembly = context_assembly(
                new_item_id("assembly"), built.messages, built.budget, built.tokens, params.agent
            )
            await self._writer.record(session.id, assembly)
            context["assembly"] = assembly.id
        return context
