"""Erasing sessions for good. A file of their ids stands until every step is done, and a restart goes on from it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...protocol.errors import SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...protocol.results.retention import Purged
from ...storage.log.admin import LogAdmin
from ...storage.log.store import LogStore, session_log, trashed_log
from ...storage.memory.index import is_from
from ...storage.retention import PurgeIntent, erase_from_other_backends, erase_mentions
from ..log.change_feed import ChangeFeed, Erasure
from ..memory import engine as memory_engine
from ..memory.learner import Learner
from ..runtime.health import as_problems
from .leftovers import Leftovers
from .trash import Trash
from .trash_log import LOG_NAME, TrashLog

logger = logging.getLogger(__name__)


class Purger:
    """The steps of erasing. Whatever keeps something derived from a session hears of it through the change feed."""

    def __init__(
        self,
        home: Path,
        store: LogStore,
        admin: LogAdmin,
        trash: Trash,
        trash_log: TrashLog,
        learner: Learner,
        leftovers: Leftovers,
        feed: ChangeFeed,
    ) -> None:
        self._home = home
        self._store = store
        self._admin = admin
        self._trash = trash
        self._trash_log = trash_log
        self._learner = learner
        self._leftovers = leftovers
        self._feed = feed
        self._intent = PurgeIntent(home)
        self._problem: str | None = None

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def purge(self, session_ids: list[str]) -> Purged:
        """Leave no trace of these sessions, in the trash or not."""
        async with self._trash.lock:
            for session_id in session_ids:
                if await self._store.exists(session_log(session_id)):
                    # Or else a namesake in the trash would be kept under another name.
                    await asyncio.to_thread(self._admin.remove, trashed_log(session_id))
                    await self._trash.delete(session_id)
            left = await self._leftovers.of(session_ids)
            await asyncio.to_thread(self._intent.add, session_ids)
            return {"purged": session_ids, "memories": await self._finish(), "left": left}

    async def resume(self) -> None:
        """Finish a purge that was cut short. The daemon does so before it serves."""
        if self._intent.exists():
            with suppress(SessiondError):
                await self._finish()

    async def erase_trashed(self, session_ids: set[str]) -> None:
        """Free the space of sessions in the trash. What memory has learned stays. The caller holds the trash's lock."""
        # First, or migrating back after a crash would bring them to life.
        await self._erase_from_other_backends(session_ids, is_purge=False)
        await self._feed.erase(Erasure(session_ids, is_purge=False))
        await self._remove_logs(session_ids)

    async def _finish(self) -> int:
        """Carry out the intent, and say how many of memory's items that has erased."""
        try:
            memory_count = await self._leave_no_trace(set(self._intent.session_ids()))
            await asyncio.to_thread(self._intent.remove)
        except (SessiondError, OSError) as error:
            self._problem = f"a purge is unfinished, and goes on at the next start or purge: {error}"
            logger.error("%s", self._problem)
            raise Unavailable(self._problem) from error
        self._problem = None
        return memory_count

    async def _leave_no_trace(self, session_ids: set[str]) -> int:
        """Each step can be done again."""
        memory_count = await self._learner.erase(session_ids)
        files = await self._trash_log.files_of(session_ids)
        await asyncio.to_thread(erase_mentions, self._home, session_ids, files)
        await self._remove_logs(session_ids)
        await self._store.catalog.scrub()
        await self._feed.erase(Erasure(session_ids, is_purge=True))
        await asyncio.to_thread(self._admin.scrub)
        await self._erase_from_other_backends(session_ids, is_purge=True)
        return memory_count

    async def _remove_logs(self, session_ids: set[str]) -> None:
        def remove() -> None:
            for session_id in session_ids:
                self._admin.remove_quarantined(session_log(session_id))
                self._admin.remove(trashed_log(session_id))

        await asyncio.to_thread(remove)
        await self._trash_log.erase(session_ids)

    async def _erase_from_other_backends(self, session_ids: set[str], is_purge: bool) -> None:
        def describes_one(line: Object) -> bool:
            return line.get("type") == "trashed" and line["id"] in session_ids

        system_lines: dict[str, Callable[[Object], bool]] = {LOG_NAME: describes_one}
        if is_purge:
            system_lines[memory_engine.LOG_NAME] = is_from(session_ids)
        await asyncio.to_thread(
            erase_from_other_backends, self._home, self._admin.kind, session_ids, system_lines, scrub=is_purge
        )
