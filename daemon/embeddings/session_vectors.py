"""Keeping the vectors of all sessions, and finding the messages that are nearest to a query."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object
from ...state.log.messages import seq_of, text_of
from ...state.search.passages import passages_of
from ...state.sessions.session import Session
from ...storage.embeddings.index import Near, Pending, VectorIndex
from ...storage.embeddings.model import Model
from ...storage.index.cache import CacheLost
from ...storage.log.history import StoredHistory
from ...storage.log.store import StoreUnreachable
from ...storage.search.fulltext import Match, SearchFilter
from ...storage.sessions.catalog import Catalog
from ..index.indexer import Answer, Indexer, work_one_round
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.worker import wait_for_any
from ..search.hits import records_at
from ..sessions.reader import SessionReader
from .embedder import Embedder

_MESSAGES_AT_ONCE = 32


class SessionVectors:
    """The worker that has an `Indexer` note each message, and then gives the pending ones their vectors.

    Until a model has first been loaded it does nothing, but for erasing from an index that an earlier run has left.
    """

    def __init__(
        self, path: Path, embedder: Embedder, catalog: Catalog, reader: SessionReader, feed: ChangeFeed
    ) -> None:
        self._path = path
        self._embedder = embedder
        self._reader = reader
        # The indexer hears only what is passed on to this.
        self._own_feed = ChangeFeed()
        self._indexer = Indexer(VectorIndex(path), catalog, reader, self._own_feed)
        self._has_begun = asyncio.Event()
        self._has_work = asyncio.Event()
        # Whether no message is pending, as is known without asking the index.
        self._is_idle = False
        # The session that was last asked about while it had pending messages. Those go first.
        self._wanted_id: str | None = None
        embedder.on_ready(self._begin)
        feed.on_change(self._note_change)
        feed.on_erase(self._erase)

    async def nearest(self, query: str, only: SearchFilter, limit: int) -> Answer[dict[Match, Near]]:
        """The nearest of the messages that have their vectors by now, nearest first."""
        model = self._embedder.model
        embedding = model and await self._embedder.embed_query(model, query)
        if not (model and embedding):
            return Answer({}, is_partial=self._embedder.is_working)
        # First, since a message that is embedded after the search would be missing from an answer that seems whole.
        is_partial = await self.is_behind(only.session)
        try:
            found = await self._indexer.use(lambda index: index.nearest(model.digest, embedding, only, limit))
        except CacheLost:
            self._note_work()
            return Answer({}, is_partial=True)
        return Answer(found, is_partial)

    async def is_behind(self, session_id: str | None) -> bool:
        """Whether some vectors are still to come, for this session or for any."""
        model = self._embedder.model
        if model is None:
            return self._embedder.is_working
        if self._is_idle:
            return False
        is_behind = True
        with suppress(CacheLost):
            if self._indexer.has_caught_up(session_id):
                is_behind = bool(await self._indexer.use(lambda index: index.pending(model.digest, 1, session_id)))
        if is_behind and session_id:
            self._wanted_id = session_id
        return is_behind

    async def release_memory(self) -> None:
        if self._has_begun.is_set():
            await self._indexer.release_memory()

    async def run(self, stop: asyncio.Event) -> None:
        await wait_for_any(self._has_begun, stop)
        # The indexer goes on until the last batch is stored.
        stop_indexer = asyncio.Event()
        if stop.is_set():
            stop_indexer.set()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._indexer.run(stop_indexer))
            await self._embed_until(stop)
            stop_indexer.set()

    def problems(self) -> list[str]:
        return []

    def _begin(self) -> None:
        self._has_begun.set()
        self._note_work()

    def _note_change(self, session: Session, lines: list[Object]) -> None:
        if self._has_begun.is_set():
            self._own_feed.publish(session, lines)
            self._note_work()

    def _note_work(self) -> None:
        self._is_idle = False
        self._has_work.set()

    async def _erase(self, erasure: Erasure) -> None:
        if self._has_begun.is_set() or await asyncio.to_thread(self._path.exists):
            await self._own_feed.erase(erasure)
            self._note_work()

    async def _embed_until(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            await work_one_round(partial(self._work_off, stop), self._has_work, stop)

    async def _work_off(self, stop: asyncio.Event) -> None:
        while (model := self._embedder.model) and not stop.is_set():
            has_caught_up = self._indexer.has_caught_up()
            batch = await self._next_batch(model)
            if batch:
                await self._embed(model, batch)
                continue
            if not has_caught_up:
                self._has_work.set()
            self._is_idle = not self._has_work.is_set()
            return

    async def _next_batch(self, model: Model) -> list[Pending]:
        pending = partial(VectorIndex.pending, model=model.digest, limit=_MESSAGES_AT_ONCE)
        if self._wanted_id and (batch := await self._indexer.use(partial(pending, session_id=self._wanted_id))):
            return batch
        return await self._indexer.use(pending)

    async def _embed(self, model: Model, batch: list[Pending]) -> None:
        passages: dict[Pending, list[str]] = {}
        for session_id in {pending.session_id for pending in batch}:
            passages |= await self._read(session_id, [each for each in batch if each.session_id == session_id])
        embeddings = await self._embedder.embed(model, list(passages.values()))
        if embeddings and model == self._embedder.model:
            by_message = dict(zip(passages, embeddings, strict=True))
            await self._indexer.use(lambda index: index.keep(model.digest, by_message))

    async def _read(self, session_id: str, batch: list[Pending]) -> dict[Pending, list[str]]:
        """A log that is gone or cannot be read leaves the index, until it changes or the daemon starts again."""
        try:
            return await self._reader.read(session_id, partial(_passages_of_each, batch))
        except StoreUnreachable:
            raise
        except (SessiondError, OSError):
            await self._indexer.use(lambda index: index.forget(session_id))
            return {}


def _passages_of_each(batch: list[Pending], history: StoredHistory) -> dict[Pending, list[str]]:
    """A line that has been superseded has none, nor has one that turned out to be no person's."""
    seqs = {pending.seq for pending in batch}
    messages = list(history.with_all_branches().pick(seqs))
    messages += records_at(history, seqs - set(map(seq_of, messages)))
    passages = {seq_of(message): passages_of(text_of(message)) for message in messages if "origin" not in message}
    return {pending: passages.get(pending.seq, []) for pending in batch}
