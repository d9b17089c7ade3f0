"""Erasing sessions for good. A file of their ids stands until every step is done, and a restart goes on from it."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

from ...protocol.errors import SessiondError, Unavailable
from ...protocol.results.retention import Purged
from ...state.log.events import Trashed
from ...storage.log.admin import LogAdmin
from ...storage.log.store import LogStore, session_log, trashed_log
from ...storage.retention import PurgeIntent
from ..memory.learner import Learner
from ..runtime.health import as_problems
from .leftovers import Leftovers
from .subagents import live_subagents
from .traces import TraceEraser, Traces
from .trash import Trash
from .trash_log import TrashLog

logger = logging.getLogger(__name__)


class Purger:
    """The steps of erasing. Whatever keeps something derived from a session hears of it through the change feed."""

    def __init__(
        self,
        store: LogStore,
        admin: LogAdmin,
        trash: Trash,
        trash_log: TrashLog,
        learner: Learner,
        leftovers: Leftovers,
        eraser: TraceEraser,
    ) -> None:
        self._store = store
        self._admin = admin
        self._trash = trash
        self._trash_log = trash_log
        self._learner = learner
        self._leftovers = leftovers
        self._eraser = eraser
        self._intent = PurgeIntent(admin)
        self._problem: str | None = None

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def purge(self, named_ids: list[str]) -> Purged:
        """Leave no trace of these sessions and their sub-agents, in the trash or not."""
        async with self._trash.lock:
            session_ids = await self._with_subagents(named_ids)
            for session_id in session_ids:
                if await self._store.exists(session_log(session_id)) and await self._trash.has(session_id):
                    # Or else this namesake would be kept under another name.
                    await asyncio.to_thread(self._admin.remove, trashed_log(session_id))
            for session_id in session_ids:
                if await self._store.exists(session_log(session_id)):
                    await self._trash.delete(session_id)
            # Some may have arrived meanwhile.
            session_ids = await self._with_subagents(session_ids)
            left = await self._leftovers.of(session_ids)
            await self._resolve_to_erase(dict.fromkeys(session_ids, True))
            return {"purged": session_ids, "memories": await self._finish(), "left": left}

    async def erase_trashed(self, session_ids: set[str]) -> None:
        """Leave no trace of sessions in the trash. The caller holds the trash's lock.

        Memory is there to outlast sessions, so it keeps what it has learned from those that only retention took.
        """
        retired_ids = {each.id for each in await self._trash_log.descriptions() if each.by_retention}
        await self._resolve_to_erase({session_id: session_id not in retired_ids for session_id in session_ids})
        await self._finish()

    async def resume(self) -> None:
        """Finish a purge that was cut short. The caller holds the trash's lock."""
        with suppress(SessiondError):
            await self._finish()

    async def _resolve_to_erase(self, sessions: dict[str, bool]) -> None:
        """Write the intent, after which there is no way back."""
        if self._store.cluster:
            # If the trash's lock was lost, another host may have brought some of them back.
            await self._store.cluster.leases.confirm()
        await asyncio.to_thread(self._intent.add, sessions)

    async def _with_subagents(self, session_ids: list[str]) -> list[str]:
        """Those ids, and then those of their sub-agents, deleted or not."""
        deleted_children: defaultdict[str | None, list[Trashed]] = defaultdict(list)
        for description in await self._trash_log.descriptions():
            deleted_children[description.entry["parentId"]].append(description)
        found = dict.fromkeys(session_ids)
        waiting = list(found)
        while waiting:
            parent_id = waiting.pop()
            live_ids = [session.id for session in await live_subagents(self._store.catalog, parent_id)]
            deleted_ids = [each.id for each in deleted_children[parent_id] if await self._is_deleted_subagent(each)]
            new_ids = [each for each in (*live_ids, *deleted_ids) if each not in found]
            found |= dict.fromkeys(new_ids)
            waiting += new_ids
            await asyncio.sleep(0)
        return list(found)

    async def _is_deleted_subagent(self, description: Trashed) -> bool:
        # A description outlasts an undelete, and the session may have another parent by now.
        is_live = await self._store.exists(session_log(description.id))
        return not is_live and await self._trash_log.is_subagent(description)

    async def _finish(self) -> int:
        """Carry out the intent, if there is one, and say how many of memory's items that has erased."""
        memory_count = 0
        try:
            if sessions := await asyncio.to_thread(self._intent.sessions):
                memory_ids = {session_id for session_id, with_memory in sessions.items() if with_memory}
                memory_count = await self._leave_no_trace(set(sessions), memory_ids)
                await asyncio.to_thread(self._intent.remove)
        except (SessiondError, OSError) as error:
            self._problem = f"a purge is unfinished, and goes on at the next start or purge: {error}"
            logger.error("%s", self._problem)
            raise Unavailable(self._problem) from error
        self._problem = None
        return memory_count

    async def _leave_no_trace(self, session_ids: set[str], memory_ids: set[str]) -> int:
        """Each step can be done again. Memory loses its items from the sessions in `memory_ids`."""
        memory_count = await self._learner.erase(memory_ids)
        files = await self._trash_log.files_of(session_ids)
        traces = Traces(frozenset(session_ids), tuple(files), frozenset(memory_ids))
        await self._eraser.erase_mentions(traces)
        await self._eraser.announce_last_changes()
        await asyncio.to_thread(self._remove_logs, session_ids)
        # Before the descriptions go, which name the files.
        await self._eraser.tell_other_hosts(traces)
        await self._trash_log.erase(session_ids)
        await self._eraser.erase_copies(traces)
        return memory_count

    def _remove_logs(self, session_ids: set[str]) -> None:
        for session_id in session_ids:
            self._admin.remove_quarantined(session_log(session_id))
            self._admin.remove(trashed_log(session_id))
