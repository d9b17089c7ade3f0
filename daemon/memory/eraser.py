"""Erasing the text of what memory has forgotten. A file of the items' ids stands until every step is done."""

import asyncio
import logging
from contextlib import suppress

from ...protocol.errors import SessiondError, Unavailable
from ...storage.log.admin import LogAdmin
from ...storage.retention import Intent
from ..retention.traces import TraceEraser, Traces
from ..runtime.health import as_problems
from ..runtime.worker import wait_for_any
from ..sessions.locks import Lock
from .engine import MemoryEngine

logger = logging.getLogger(__name__)


class MemoryEraser:
    """The steps of forgetting. As a worker, it erases the decisions that memory has withdrawn."""

    def __init__(
        self, admin: LogAdmin, engine: MemoryEngine, eraser: TraceEraser, trash_lock: Lock, has_withdrawn: asyncio.Event
    ) -> None:
        """With `trash_lock` it keeps clear of purges and backups."""
        self._eraser = eraser
        self._engine = engine
        self._trash_lock = trash_lock
        self._has_withdrawn = has_withdrawn
        self._intent = Intent(admin.intent_file("forgetting.json"), list[str])
        self._problem: str | None = None

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            await wait_for_any(self._has_withdrawn, stop)
            if self._has_withdrawn.is_set():
                self._has_withdrawn.clear()
                await self.resume()

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def forget(self, item_id: str) -> bool:
        """Forget an item and leave no trace of its text. Say whether there ever was one with that id."""
        if not await self._engine.forget(item_id):
            return False
        await self._erase_forgotten()
        return True

    async def resume(self) -> None:
        """Erase what is forgotten and still on disk, as after a crash or an upgrade."""
        with suppress(Unavailable):
            await self._erase_forgotten()

    async def _erase_forgotten(self) -> None:
        try:
            async with self._trash_lock:
                unfinished = await asyncio.to_thread(self._intent.read)
                item_ids = {*await self._engine.forgotten_with_text(), *(unfinished or ())}
                if item_ids:
                    await asyncio.to_thread(self._intent.write, sorted(item_ids))
                    await self._leave_no_trace(item_ids)
                    await asyncio.to_thread(self._intent.remove)
        except (SessiondError, OSError) as error:
            self._problem = f"forgotten memory may still be on disk, until the next start or forget: {error}"
            logger.error("%s", self._problem)
            raise Unavailable(self._problem) from error
        self._problem = None

    async def _leave_no_trace(self, item_ids: set[str]) -> None:
        """Each step can be done again."""
        await self._engine.erase_forgotten(item_ids)
        traces = Traces(item_ids=frozenset(item_ids))
        await self._eraser.tell_other_hosts(traces)
        await self._eraser.erase_mentions(traces)
        await self._eraser.erase_copies(traces)
