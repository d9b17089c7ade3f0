"""What a host's own disk has of sessions and memory that are erased: in caches, its log, and a migration's copy."""

import asyncio
from pathlib import Path

import msgspec

from ...protocol.jsontext import Object
from ...state.sessions.session import Session
from ...storage.log.admin import LogAdmin
from ...storage.log.store import LogStore, session_log, trashed_log
from ...storage.memory.index import is_from, is_one_of
from ...storage.retention import erase_from_other_backends, erase_mentions
from ..log.change_feed import ChangeFeed, Erasure
from ..memory import engine as memory_engine
from ..runtime.config import LiveConfig
from . import trash_log


class Traces(msgspec.Struct, frozen=True):
    """What is to be erased. Its lines have left the logs."""

    session_ids: frozenset[str] = frozenset()
    # The files that they were read from.
    files: tuple[str, ...] = ()
    # Those of the sessions whose items memory loses too.
    memory_session_ids: frozenset[str] = frozenset()
    item_ids: frozenset[str] = frozenset()

    @classmethod
    def decode(cls, data: bytes) -> "Traces":
        return msgspec.json.decode(data, type=cls)


class TraceEraser:
    """The steps of erasing that each host takes for itself. Each can be done again."""

    def __init__(
        self,
        home: Path,
        config: LiveConfig,
        store: LogStore,
        admin: LogAdmin,
        memory: memory_engine.MemoryEngine,
        feed: ChangeFeed,
    ) -> None:
        self._home = home
        self._config = config
        self._store = store
        self._admin = admin
        self._memory = memory
        self._feed = feed

    async def announce_last_changes(self) -> None:
        """Call it while the logs are there, since a shared store's subscribers are served from those."""
        await self._feed.catch_up()

    async def tell_other_hosts(self, traces: Traces) -> None:
        if self._store.cluster:
            await self._store.cluster.order_erasure(msgspec.json.encode(traces))

    async def erase_mentions(self, traces: Traces) -> None:
        await asyncio.to_thread(erase_mentions, self._home, traces.session_ids | traces.item_ids, traces.files)

    async def erase_copies(self, traces: Traces) -> None:
        if traces.session_ids:
            await self._store.catalog.scrub()
            await self._feed.erase(Erasure(set(traces.session_ids)))
        await asyncio.to_thread(self._admin.scrub)
        await asyncio.to_thread(self._erase_from_other_backends, traces)

    async def erase_for_other_host(self, traces: Traces) -> None:
        for session_id in traces.session_ids:
            if not await self._store.catalog.cached(session_id):
                # The change feed cannot name a log that is gone.
                self._feed.publish_removal(Session(session_id))
        # This has its index follow the log, and be scrubbed.
        await self._memory.erase(())
        await asyncio.to_thread(self._remove_quarantined, traces)
        await self.erase_mentions(traces)
        await self.erase_copies(traces)

    def _remove_quarantined(self, traces: Traces) -> None:
        for session_id in traces.session_ids:
            self._admin.remove_quarantined(session_log(session_id))
            self._admin.remove_quarantined(trashed_log(session_id))

    def _erase_from_other_backends(self, traces: Traces) -> None:
        def describes_one(line: Object) -> bool:
            return line.get("type") == "trashed" and line["id"] in traces.session_ids

        def is_erased_item(line: Object) -> bool:
            return is_from(traces.memory_session_ids)(line) or is_one_of(traces.item_ids)(line)

        system_lines = {trash_log.LOG_NAME: describes_one, memory_engine.LOG_NAME: is_erased_item}
        erase_from_other_backends(
            self._home, self._admin.kind, self._config.defaults.postgres_url, traces.session_ids, system_lines
        )
