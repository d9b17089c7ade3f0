"""The log store of a backend on this machine: its threads, and a catalog that is only a cache."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

from ....protocol.json_slices import rough_size
from ....protocol.jsontext import Object
from ....state.sessions.session import Session
from ...index.cache import CacheLost
from ...sessions.index_entries import IndexEntries
from ...sessions.rows import Snapshot
from ..lines import encode_batch, encode_small_batch
from ..store import Area, Head, HeadMoved, LogId, LogReader, session_log
from . import version_pages
from .backend import Append, LocalBackend
from .catalog import LocalCatalog
from .group_commit import GroupCommit
from .tables import CatalogTables

logger = logging.getLogger(__name__)

# A larger batch is written in a thread of its own, or it would hold up other clients.
_SMALL_LINES = 24
_SMALL_BYTES = 24_000
_VERSIONS_AT_ONCE = 2000
# Ids are ASCII.
_AFTER_ALL_IDS = "\x7f"


class LocalLogStore:
    """A `LogStore` on a `LocalBackend`.

    The catalog is updated after each write, and has each log's version. It is trusted only while that matches, so it
    may lag or be lost without harm. A session's log is kept compressed for as long as the session is archived.
    """

    def __init__(self, backend: LocalBackend, home: Path) -> None:
        self._backend = backend
        self._group_commit = GroupCommit(backend)
        self._tables = CatalogTables(home)
        self.catalog = LocalCatalog(self._tables)
        self.cluster = None

    async def create(
        self, log: LogId, lines: Iterable[Object], session: Session | None = None, is_bulk: bool = False
    ) -> Head:
        entries = IndexEntries()
        await asyncio.to_thread(self._backend.create, log, entries.collect(lines))
        if session and session.is_archived:
            await self._compress_if_archived(session)
        head = self._head(log, entries.last_seq)
        if session:
            await self._catalog(session, head, entries, self._tables.generation)
        return head

    async def create_encoded(self, session: Session, raw_lines: Iterable[bytes], entries: IndexEntries) -> Head:
        log = session_log(session.id)
        await asyncio.to_thread(self._backend.create_encoded, log, raw_lines, session.is_archived)
        head = self._head(log, entries.last_seq)
        await self._catalog(session, head, entries, self._tables.generation)
        return head

    async def append(
        self, expected: Head, lines: Sequence[Object], session: Session | None = None, is_urgent: bool = False
    ) -> Head:
        before = self._cataloged_at(expected) if session else None
        generation = self._tables.generation if before else None
        wakes = session is not None and not session.is_archived and self._backend.can_decompress(expected)
        may_be_small = is_urgent and len(lines) <= _SMALL_LINES and rough_size(lines, _SMALL_BYTES) <= _SMALL_BYTES
        data = encode_small_batch(lines) if may_be_small else None
        if data and len(data) <= _SMALL_BYTES and not wakes:
            version = await self._group_commit.write(Append(expected, data, is_urgent))
        else:
            version = await asyncio.to_thread(self._append_alone, expected, data or lines, wakes)

        head = Head(expected.log, expected.seq + len(lines), version)
        if session:
            if session.is_archived:
                await self._compress_if_archived(session)
                head = self._head(head.log, head.seq)
            is_long = len(lines) > _SMALL_LINES
            entries_of = partial(IndexEntries.of, lines, before)
            entries = await asyncio.to_thread(entries_of) if is_long else entries_of()
            await self._catalog(session, head, entries, generation)
        return head

    def _cataloged_at(self, head: Head) -> Session | None:
        """The session at that head, or None if the catalog was lost since it had that."""
        try:
            snapshot = self._tables.get(head.log.name)
        except CacheLost:
            return None
        return snapshot.session if snapshot and snapshot.head.version == head.version else None

    def _append_alone(self, expected: Head, batch: bytes | Sequence[Object], decompress_first: bool) -> str:
        if decompress_first:
            if not self._backend.is_current(expected):
                raise HeadMoved(expected.log)
            self._backend.decompress(expected.log)
            expected = self._head(expected.log, expected.seq)
        data = batch if isinstance(batch, bytes) else encode_batch(batch)
        (outcome,) = self._backend.append([Append(expected, data)])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def move(self, log: LogId, to: Area, last_seq: int = 0) -> None:
        await asyncio.to_thread(self._backend.move, log, to)
        if log.area == "sessions":
            await self.catalog.forget(log.name)

    async def replay(self, log: LogId, session: Session | None = None) -> Head:
        entries = IndexEntries()

        def fold() -> None:
            for line in entries.collect(self._backend.replay(log)):
                if session:
                    session.apply(line)

        await asyncio.to_thread(fold)
        if session is None:
            return self._head(log, entries.last_seq)

        await self._compress_if_archived(session)
        head = self._head(log, entries.last_seq)
        generation = self._tables.generation
        with suppress(CacheLost):
            self._tables.forget_lines(session.id)
        await self._catalog(session, head, entries, generation)
        with suppress(CacheLost):
            if session.key and len(self._tables.holders(session.key)) > 1:
                # A log that was copied in claims a key that is taken. The rebuild settles who keeps it.
                self.catalog.mark_stale()
        return head

    def _head(self, log: LogId, seq: int) -> Head:
        """The head of a log that was just written. If its version cannot be read, it is replayed when next used."""
        try:
            return Head(log, seq, self._backend.version(log) or "")
        except OSError:
            return Head(log, seq, "")

    async def _compress_if_archived(self, session: Session) -> None:
        """Compress a session's log if it is archived, or else decompress it. The log is whole either way."""
        change_form = self._backend.compress if session.is_archived else self._backend.decompress
        try:
            await asyncio.to_thread(change_form, session_log(session.id))
        except OSError as error:
            logger.error("cannot move the log of %s, which stays whole where it is: %s", session.id, error)

    async def _catalog(self, session: Session, head: Head, entries: IndexEntries, generation: int | None) -> None:
        """Put a session in the catalog. Its lines are on disk, so nothing that fails here may fail the write.

        `generation` is the catalog's when it last had the session's earlier lines.
        """
        try:
            for number, batch in enumerate(entries.batches()):
                if number > 0:
                    await asyncio.sleep(0)
                self._tables.add_lines(session.id, batch)
            if generation == self._tables.generation:
                self._tables.put(session, head.version)
            else:
                # The catalog was lost meanwhile, and the earlier lines with it. With no version, the log is replayed.
                self._tables.put(session, "")
                self.catalog.mark_stale()
        except CacheLost as error:
            logger.warning("%s", error)

    def reader(self, log: LogId) -> LogReader:
        return self._backend.reader(log)

    async def is_current(self, head: Head) -> bool:
        return self._backend.is_current(head)

    async def grown_from(self, head: Head) -> Head | None:
        """Only another program could have changed the log, and that in any way."""
        return head if self._backend.is_current(head) else None

    async def find(self, name: str) -> str | None:
        if session_id := self.catalog.recent_holder(name):
            return session_id
        if await self.catalog.get(name) or await self.exists(session_log(name)):
            return name
        return await self.catalog.holder(name)

    async def current_snapshot(self, session_id: str) -> Snapshot | None:
        cached = await self.catalog.cached(session_id)
        return cached if cached and self._backend.is_current(cached.head) else None

    def guess(self, name: str) -> Snapshot | None:
        return None

    async def exists(self, log: LogId) -> bool:
        return self._backend.version(log) is not None

    async def names(self, area: Area) -> list[str]:
        return await asyncio.to_thread(self._backend.names, area)

    async def stale_sessions(self) -> list[str]:
        """After a crash every request waits for this, so it does as little as it can for each log."""
        last_ids = self._tables.every_nth_id(_VERSIONS_AT_ONCE)
        pages = await asyncio.to_thread(version_pages.paged, self._backend.versions("sessions"), last_ids)
        stale: list[str] = []
        for page, (after_id, last_id) in zip(pages, pairwise(["", *last_ids, _AFTER_ALL_IDS]), strict=True):
            changed, unknown = version_pages.differences(page, self._tables.version_page(after_id, last_id))
            for session_id in changed:
                self._invalidate_if_overlooked(session_id)
                await asyncio.sleep(0)
            stale += [*changed, *unknown]
            await asyncio.sleep(0)
        return stale

    def _invalidate_if_overlooked(self, session_id: str) -> None:
        """Have a log replayed if it has changed in a way that `is_current` overlooks."""
        cataloged = self._tables.get(session_id)
        if cataloged is None or not self._backend.is_current(cataloged.head):
            return
        if cataloged.head.version != self._backend.version(cataloged.head.log):
            self._tables.invalidate(session_id)

    def close(self) -> None:
        self._tables.close()
