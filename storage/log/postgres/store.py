"""The log store on the database."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from ....protocol.errors import NotFound
from ....protocol.json_slices import rough_size
from ....protocol.jsontext import Object
from ....state.sessions.session import Session
from ...sessions import rows
from ...sessions.index_entries import IndexEntries
from ...sessions.rows import Snapshot
from .. import recovery
from ..lines import encode, encode_batch, encode_small_batch
from ..store import Area, Head, HeadMoved, LogId, LogReader, StoreUnreachable, session_log
from . import session_rows
from .appends import Append, Appender
from .batcher import Batcher
from .catalog import PostgresCatalog
from .cluster import Cluster
from .commits import note_change
from .database import Connection
from .whole_logs import check_leases, locked_row

if TYPE_CHECKING:
    from .backend import PostgresBackend

logger = logging.getLogger(__name__)
T = TypeVar("T")

# A larger batch is encoded and sent in a thread of its own, or it would hold up other clients.
_SMALL_LINES = 24
_SMALL_BYTES = 24_000

_STALE = """
    SELECT coalesce(logs.name, sessions.id)
    FROM (SELECT name, version FROM sessiond.logs WHERE area = 'sessions') AS logs
    FULL JOIN sessiond.sessions ON sessions.id = logs.name
    WHERE logs.version IS DISTINCT FROM sessions.version OR sessions.derived_by < $1
"""


class PostgresLogStore:
    """A `LogStore` on the database. A session's log is compressed when the session is archived."""

    def __init__(self, backend: "PostgresBackend") -> None:
        self._backend = backend
        self._database = backend.database
        self.cluster = Cluster(backend.database, backend.commits, backend.host_id, backend.home)
        self.catalog = PostgresCatalog(backend.database, backend.host_id)
        self._appender = Appender(backend.database, backend.commits, backend.host_id)
        self._group_commit = Batcher(backend.database, self._appender.together)
        self._finder = Batcher(backend.database, self._find_all)

    # Writing

    async def create(
        self, log: LogId, lines: Iterable[Object], session: Session | None = None, is_bulk: bool = False
    ) -> Head:
        entries = IndexEntries()
        head = await self._create(log, map(encode, entries.collect(lines)), session, entries, is_bulk, compressed=False)
        if session and session.is_archived:
            await self._compress(log)
        return head

    async def create_encoded(self, session: Session, raw_lines: Iterable[bytes], entries: IndexEntries) -> Head:
        log = session_log(session.id)
        return await self._create(log, raw_lines, session, entries, is_bulk=True, compressed=session.is_archived)

    async def _create(
        self,
        log: LogId,
        raw_lines: Iterable[bytes],
        session: Session | None,
        entries: IndexEntries,
        is_bulk: bool,
        compressed: bool,
    ) -> Head:
        leases = self.cluster.leases.of_this_task()

        def finish(connection: Connection, version: str) -> None:
            check_leases(connection, leases)
            if session:
                self._catalog(connection, session, version, entries, may_share_key=False)

        create = partial(self._backend.whole_logs.create, self._backend.stored(log), raw_lines, compressed)
        head = await self._writing(asyncio.to_thread(create, not is_bulk, finish))
        if session:
            self.catalog.recent.put(session, head.version, greatest_name=None)
        return replace(head, log=log)

    def _catalog(
        self, connection: Connection, session: Session, version: str, entries: IndexEntries, may_share_key: bool
    ) -> bool:
        """Put a whole session in the catalog, in place of any rows that it had. Say whether its key was taken."""
        connection.run("DELETE FROM sessiond.sessions WHERE id = $1", session.id)
        is_displaced = may_share_key and bool(
            connection.run("SELECT 1 FROM sessiond.sessions WHERE key = $1", session.key)
        )
        session_rows.insert(connection, session, self.catalog.policy, version, is_displaced)
        session_rows.add_lines(connection, session.id, entries.batches())
        return is_displaced

    async def append(
        self, expected: Head, lines: Sequence[Object], session: Session | None = None, is_urgent: bool = False
    ) -> Head:
        leases = self.cluster.leases.of_this_task()
        before = self.catalog.recent.at(expected.log.name, expected.version)
        snapshot = before.snapshot if before else None
        if session and snapshot is None:
            # If this is of another head, the append is refused.
            snapshot = await self.catalog.cached(session.id)
        is_small = len(lines) <= _SMALL_LINES and rough_size(lines, _SMALL_BYTES) <= _SMALL_BYTES

        def prepare() -> Append:
            data = encode_small_batch(lines) if is_small else encode_batch(lines)
            append = Append.of(replace(expected, log=self._backend.stored(expected.log)), data, leases)
            if session:
                append.add_session(session, snapshot.session if snapshot else None, lines, self.catalog.policy)
            return append

        append = prepare() if is_small else await asyncio.to_thread(prepare)
        if is_small and append.is_plain:
            version = await self._writing(self._group_commit.ask(append))
        elif is_small:
            version = await self._writing(self._database.call(partial(self._appender.alone, append)))
        else:
            version = await self._writing(asyncio.to_thread(self._appender.alone, append))
        if isinstance(version, Exception):
            raise version

        if session:
            new_names = (name for batch in append.entries.batches() for name, _ in batch.names)
            self.catalog.recent.put_appended(session, version, before, new_names)
            if session.is_archived:
                await self._compress(expected.log)
        return Head(expected.log, expected.seq + len(lines), version)

    async def move(self, log: LogId, to: Area, last_seq: int = 0) -> None:
        leases = self.cluster.leases.of_this_task()
        self.catalog.recent.drop(log.name)
        await self._writing(asyncio.to_thread(self._backend.whole_logs.move, log, to, last_seq, leases))

    async def _writing(self, write: Awaitable[T]) -> T:
        """A write that is given up may yet commit. Then the change feed must tell this daemon of it, too."""
        try:
            return await write
        except (StoreUnreachable, asyncio.CancelledError):
            self._backend.commits.disown()
            raise

    async def _compress(self, log: LogId) -> None:
        try:
            await asyncio.to_thread(self._backend.whole_logs.compress, log)
        except StoreUnreachable as error:
            logger.error("cannot compress the log of %s, which stays whole: %s", log.name, error)

    # Replaying

    async def replay(self, log: LogId, session: Session | None = None) -> Head:
        """Raises `HeadMoved` if another host has written a session's log meanwhile, and so has cataloged it."""
        head, is_displaced = await self._writing(asyncio.to_thread(self._replay, log, session))
        if is_displaced:
            # A log that came back claims a key that is taken. The rebuild settles who keeps it.
            self.catalog.mark_stale()
        if session:
            self.catalog.recent.put(session, head.version, greatest_name=None)
            if session.is_archived:
                await self._compress(log)
        return head

    def _replay(self, log: LogId, session: Session | None) -> tuple[Head, bool]:
        head = self._backend.head(log)
        if head is None:
            raise NotFound(f"the log of {log.name} is gone")
        entries = IndexEntries()
        for line in entries.collect(recovery.checked_lines(self._lines_through(head))):
            if session:
                session.apply(line)
        head = replace(head, seq=entries.last_seq)

        def catalog(connection: Connection, token: str) -> bool:
            assert session
            row = locked_row(connection, log)
            if row is None or row.version != head.version:
                raise HeadMoved(log)
            note_change(connection, token, "written", row.number, head.seq)
            return self._catalog(connection, session, head.version, entries, may_share_key=True)

        return head, session is not None and self._backend.commits.once(catalog)

    def _lines_through(self, head: Head) -> Iterator[bytes]:
        """The lines of the pieces that the log had at that head."""
        for _, piece in self._backend.reader(head.log).pieces():
            if piece.first > head.seq:
                return
            yield from piece.lines()

    # Looking

    def reader(self, log: LogId) -> LogReader:
        return self._backend.reader(log)

    async def is_current(self, head: Head) -> bool:
        now = await self._head(head.log)
        return now is not None and now.version == head.version

    async def grown_from(self, head: Head) -> Head | None:
        now = await self._head(head.log)
        is_same_log = now and now.version.partition(".")[0] == head.version.partition(".")[0]
        return now if now and is_same_log and (now.seq > head.seq or now.version == head.version) else None

    async def exists(self, log: LogId) -> bool:
        return await self._head(log) is not None

    async def _head(self, log: LogId) -> Head | None:
        return await self._database.call(partial(self._backend.head, log))

    async def find(self, name: str) -> str | None:
        await self.catalog.ready()
        return await self._finder.ask(name)

    def _find_all(self, names: list[str]) -> list[str | None]:
        return [session_id for (session_id,) in self._database.read("SELECT sessiond.find($1)", names)]

    async def current_snapshot(self, session_id: str) -> Snapshot | None:
        snapshot, is_current = await self.catalog.look_up(session_id)
        return snapshot if is_current else None

    def guess(self, name: str) -> Snapshot | None:
        session_id = self.catalog.recent.id_of(name)
        known = self.catalog.recent.get(session_id) if session_id else None
        is_likely = known and known.greatest_name is not None and not known.is_contended
        return known.copy_of_snapshot() if known and is_likely and self.catalog.is_current else None

    async def names(self, area: Area) -> list[str]:
        return await asyncio.to_thread(self._backend.names, area)

    async def stale_sessions(self) -> list[str]:
        """There are some only after a migration, an upgrade, or a change that was made to the tables by hand."""
        return [name for (name,) in await asyncio.to_thread(self._database.read, _STALE, rows.VERSION)]

    def close(self) -> None:
        """The backend has the connections."""
