"""The methods that delete sessions, and bring them back."""

import asyncio
from contextlib import suppress
from pathlib import Path

from ...protocol.errors import NotFound
from ...protocol.methods.retention import Cleanup, Delete, ListTrash, Purge, Undelete
from ...protocol.results import retention as results
from ...protocol.results.sessions import Entry
from ...state.sessions.ids import ANY_ID
from ...storage.retention import has_quarantined
from ..agents.follow_list import FollowList
from ..agents.follower import Follower
from ..agents.sync import TranscriptSync
from ..memory.learner import Learner
from ..rpc.handler import Caller, handles
from ..rpc.parameters import bad_cursor, cursor_number, format_cursor
from ..sessions.reader import SessionReader
from .cleanup import Cleaner
from .purge import Purger
from .tombstones import Tombstones
from .trash import Trash
from .trash_log import TrashLog


class TrashMethods:
    """The handlers that move sessions to the trash and back, and list it."""

    def __init__(
        self,
        reader: SessionReader,
        trash: Trash,
        trash_log: TrashLog,
        follow_list: FollowList,
        follower: Follower,
        sync: TranscriptSync,
    ) -> None:
        self._reader = reader
        self._trash = trash
        self._trash_log = trash_log
        self._follow_list = follow_list
        self._follower = follower
        self._sync = sync

    @handles(Delete)
    async def delete(self, params: Delete, caller: Caller) -> Entry:
        async with self._trash.lock:
            return await self._trash.delete(await self._reader.id_of(params.session))

    @handles(Undelete)
    async def undelete(self, params: Undelete, caller: Caller) -> Entry:
        session_id = await self._trash_log.find(params.session)
        if session_id is None:
            raise NotFound(f'no session in the trash has the id or key "{params.session[:100]}"')
        session = await self._trash.undelete(session_id)
        if self._follow_list.follows(session):
            await self._sync.refresh(session)
            # For the transcripts of its sub-agents, which were passed over while it was deleted.
            self._follower.rescan()
        session = await self._reader.get(session_id)
        return self._reader.entry(session)

    @handles(ListTrash)
    async def list_trash(self, params: ListTrash, caller: Caller) -> results.Trash:
        start = cursor_number(params.cursor or "0")
        if start < 0:
            raise bad_cursor()
        end = start + params.limit
        entries = await self._trash_log.entries()
        return {"sessions": entries[start:end], "cursor": format_cursor(end) if end < len(entries) else None}


class PurgeMethod:
    """The handler of `store.purge`."""

    def __init__(
        self, reader: SessionReader, trash_log: TrashLog, tombstones: Tombstones, purger: Purger, home: Path
    ) -> None:
        self._reader = reader
        self._trash_log = trash_log
        self._tombstones = tombstones
        self._purger = purger
        self._home = home

    @handles(Purge)
    async def purge(self, params: Purge, caller: Caller) -> results.Purged:
        session_ids: list[str] = []
        for name in params.sessions:
            session_ids.append(await self._id_of(name))
            await asyncio.sleep(0)
        return await self._purger.purge(list(dict.fromkeys(session_ids)))

    async def _id_of(self, name: str) -> str:
        with suppress(NotFound):
            return await self._reader.id_of(name)
        if session_id := await self._trash_log.find(name):
            return session_id
        if await self._may_have_traces(name):
            return name
        raise await self._reader.not_found(name)

    async def _may_have_traces(self, name: str) -> bool:
        """Whether this is the id of a session of which something may be left, though it has no log."""
        if not ANY_ID.fullmatch(name):
            return False
        is_noted = await self._trash_log.description(name) or await self._tombstones.find(name)
        return bool(is_noted) or has_quarantined(self._home, name)


class CleanupMethod:
    """The handler of `store.cleanup`."""

    def __init__(self, learner: Learner, cleaner: Cleaner) -> None:
        self._learner = learner
        self._cleaner = cleaner

    @handles(Cleanup)
    async def cleanup(self, params: Cleanup, caller: Caller) -> results.Cleaned:
        given = {
            "delete_after": params.delete_after,
            "empty_trash_after": params.empty_trash_after,
            "disk_budget": params.disk_budget,
        }
        settings = {name: value for name, value in given.items() if value is not None}
        # A session that memory has yet to learn from would be spared.
        await self._learner.settle(None)
        return await self._cleaner.clean(settings, params.dry_run, params.erase_only)
