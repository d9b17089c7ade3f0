"""Keeping the vectors of memory's items, and finding the items that are nearest to a query.

They are in memory's own index, so whatever erases an item's words erases them too.
"""

import asyncio
import logging
from collections.abc import Sequence

from ...protocol.errors import SessiondError
from ...protocol.results.memory import MemoryItem
from ...state.search.passages import passages_of
from ...storage.embeddings.model import Model
from ...storage.memory.index import NearItem
from ..index.indexer import Answer
from ..memory.engine import LoggedMemory
from ..runtime.worker import wait_for_any
from .embedder import Embed, Embedder

logger = logging.getLogger(__name__)

_ITEMS_AT_ONCE = 16


class MemoryVectors:
    """The worker that gives each of memory's items its vectors, the newest first."""

    def __init__(self, embedder: Embedder, memory: LoggedMemory) -> None:
        self._embedder = embedder
        self._memory = memory
        self._has_work = asyncio.Event()
        embedder.on_ready(self._has_work.set)
        memory.on_add(self._has_work.set)

    async def nearest(self, scope: str, query: str, limit: int) -> Answer[list[NearItem]]:
        """A scope's items, nearest first. A few that have just been added are embedded now."""
        model = self._embedder.model
        embedding = model and await self._embedder.embed_query(model, query)
        if not (model and embedding):
            return Answer([], is_partial=self._embedder.is_working)
        pending = await self._pending(model, scope)
        if 0 < len(pending) < _ITEMS_AT_ONCE:
            await self._embed(self._embedder.embed_now, model, pending)
            pending = await self._pending(model, scope)
        if pending:
            # Another host may have added them.
            self._has_work.set()
        found = await self._memory.use_index(lambda index: index.nearest(model.digest, scope, embedding, limit))
        return Answer(found, is_partial=bool(pending))

    async def run(self, stop: asyncio.Event) -> None:
        while await wait_for_any(self._has_work, stop) and not stop.is_set():
            self._has_work.clear()
            try:
                await self._work_off(stop)
            except (SessiondError, OSError) as error:
                # The next recall has it tried again.
                logger.warning("cannot embed memory: %s", error)

    def problems(self) -> list[str]:
        return []

    async def _work_off(self, stop: asyncio.Event) -> None:
        while (model := self._embedder.model) and not stop.is_set():
            pending = await self._pending(model, None)
            if not pending:
                return
            await self._embed(self._embedder.embed, model, pending)

    async def _pending(self, model: Model, scope: str | None) -> list[MemoryItem]:
        return await self._memory.use_index(lambda index: index.pending(model.digest, scope, _ITEMS_AT_ONCE))

    async def _embed(self, embed: Embed, model: Model, items: Sequence[MemoryItem]) -> None:
        passages = await asyncio.to_thread(lambda: [passages_of(item["content"]) for item in items])
        embeddings = await embed(model, passages)
        if embeddings and model == self._embedder.model:
            by_id = {item["id"]: embedding for item, embedding in zip(items, embeddings, strict=True)}
            await self._memory.use_index(lambda index: index.keep(model.digest, by_id))
