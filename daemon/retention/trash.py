"""Deleting that can be undone."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import msgspec

from ...protocol.errors import Conflict, NotFound, SessiondError, Unavailable
from ...protocol.results.sessions import Entry
from ...state.log import events
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.log.admin import LogAdmin, spare_name
from ...storage.log.store import Area, LogStore, session_log, trashed_log
from ...storage.retention import Intent, PurgeIntent
from ..runtime.health import as_problems
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .subagents import DeletedSubagents, live_subagents
from .tombstones import Tombstones, hashed
from .trash_log import TrashLog

logger = logging.getLogger(__name__)


class _Move(msgspec.Struct):
    """A move of a session that has sub-agents. The session moves first, and once it has, they must follow."""

    session: str
    to: Area


class Trash:
    """The moves of sessions into the trash and out of it, each with its sub-agents."""

    def __init__(
        self,
        store: LogStore,
        admin: LogAdmin,
        reader: SessionReader,
        writer: SessionWriter,
        trash_log: TrashLog,
        tombstones: Tombstones,
    ) -> None:
        self._store = store
        self._admin = admin
        self._reader = reader
        self._writer = writer
        self._trash_log = trash_log
        self._tombstones = tombstones
        self._intent = Intent(admin.intent_file("moving.json"), _Move)
        self._purge_intent = PurgeIntent(admin)
        self._problem: str | None = None
        # Held while logs move between the areas or leave them, and while a backup needs them to stay.
        self.lock = writer.locks.shared("trash")

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def has(self, session_id: str) -> bool:
        return await self._trash_log.has(session_id)

    # Going

    async def delete(self, session_id: str) -> Entry:
        """Delete a session at its user's wish, and give its entry. The caller holds `lock`."""
        async with self._with_subagents(_Move(session_id, "trash")), self._writer.removing(session_id) as session:
            return await self._move_in(session, by_retention=False)

    async def delete_if(
        self, session_id: str, is_still_due: Callable[[Session], bool], by_retention: bool
    ) -> Entry | None:
        """Delete a session, unless it or a sub-agent is no longer due. The caller holds `lock`."""
        if not all(map(is_still_due, await live_subagents(self._store.catalog, session_id))):
            return None
        async with self._with_subagents(_Move(session_id, "trash")), self._writer.removing(session_id) as session:
            return await self._move_in(session, by_retention) if is_still_due(session) else None

    async def send_after_parent(self, subagent: Session) -> None:
        """Delete a sub-agent that was stored just as its parent was deleted."""
        async with self.lock:
            if subagent.parent_id and not await self._store.exists(session_log(subagent.parent_id)):
                await self._delete_subagents(subagent.parent_id)

    async def _delete_subagents(self, parent_id: str) -> None:
        """The innermost go first, so after a crash the rest can still be found from the parent."""
        description = await self._trash_log.description(parent_id)
        by_retention = bool(description and description.by_retention)
        for subagent in reversed(await live_subagents(self._store.catalog, parent_id)):
            with suppress(NotFound):
                async with self._writer.removing(subagent.id) as session:
                    await self._move_in(session, by_retention, is_with_parent=True)

    async def _move_in(self, session: Session, by_retention: bool, is_with_parent: bool = False) -> Entry:
        if await self.has(session.id):
            await asyncio.to_thread(self._rename_namesake, session.id)
        # Neither of these means anything until the log has moved.
        await self._tombstones.add(session, by_retention)
        entry = await self._trash_log.note_deletion(session, by_retention, is_with_parent)
        await self._store.move(session_log(session.id), "trash", session.last_seq)
        return entry

    def _rename_namesake(self, session_id: str) -> None:
        """A log that was copied back in has a namesake in the trash, which may have gone further."""
        namesake = trashed_log(session_id)
        self._admin.replace(trashed_log(spare_name(session_id)), self._admin.dump(namesake), compressed=True)
        self._admin.remove(namesake)

    # Coming back

    async def undelete(self, session_id: str) -> Session:
        """Bring a session back. It loses a key or a bound name that another has taken."""
        async with self.lock, self._with_subagents(_Move(session_id, "sessions")):
            if not await self.has(session_id):
                raise NotFound(f"{session_id} is not in the trash")
            if session_id in await asyncio.to_thread(self._purge_intent.sessions):
                raise Conflict(f"{session_id} is being purged, and cannot come back")
            return await self._move_out(session_id)

    async def undelete_under(self, tombstone: events.Tombstone) -> None:
        """Bring back the session that a tombstone is for, if it is still in the trash."""
        for session_id in await self._trash_log.ids():
            if hashed(session_id) == tombstone.session:
                await self.undelete(session_id)

    async def undelete_with_parents(self, tombstone: events.Tombstone) -> None:
        """As `undelete_under`. If that session went with its parent, so it comes back."""
        descriptions = {each.id: each for each in await self._trash_log.descriptions()}
        session_id = next((each for each in descriptions if hashed(each) == tombstone.session), "")
        while (description := descriptions.pop(session_id, None)) and description.is_with_parent:
            if await self.has(description.entry["parentId"]):
                session_id = description.entry["parentId"]
        if await self.has(session_id):
            await self.undelete(session_id)

    async def _undelete_subagents(self, parent_id: str) -> None:
        """One that was deleted by itself stays. One whose id is taken, or whose log is unusable, holds up no other."""
        for session_id in await self._went_with(parent_id):
            if await self.has(session_id):
                with suppress(Conflict, Unavailable):
                    await self._move_out(session_id)

    async def _went_with(self, parent_id: str) -> list[str]:
        descriptions = await self._trash_log.descriptions()
        return DeletedSubagents(each for each in descriptions if each.is_with_parent).under(parent_id)

    async def _move_out(self, session_id: str) -> Session:
        async with AsyncExitStack() as locks:
            description = await self._trash_log.description(session_id)
            if description and (key := description.entry["key"]):
                await locks.enter_async_context(self._writer.locks.key(key))
            await self._store.move(trashed_log(session_id), "sessions")
            await self._reader.get(session_id)
            await self._tombstones.undo(session_id)
            # Loading a session whose key is taken has the catalog rebuilt, and that takes the key from it.
            await self._store.catalog.ready()
            updated = await self._writer.update(session_id, self._unbind_if_taken)
        return updated.session

    async def _unbind_if_taken(self, change: Change) -> None:
        binding = change.session.binding
        if binding and len(await self._store.catalog.nowait.bindings.bound_to(binding.space, binding.name)) > 1:
            change.record(events.Unbound())
            change.keep_last_line_here()

    # Keeping sub-agents with their parent

    async def resume(self) -> None:
        """Finish a move that was cut short. The caller holds `lock`."""
        with suppress(Unavailable):
            await self._finish_move()

    @asynccontextmanager
    async def _with_subagents(self, move: _Move) -> AsyncGenerator[None]:
        """Have a session's sub-agents follow it, if the block moves it."""
        await self._finish_move()
        if move.to == "trash":
            has_subagents = bool(await self._store.catalog.count_subagents(move.session))
        else:
            has_subagents = await self.has(move.session) and bool(await self._went_with(move.session))
        if not has_subagents:
            yield
            return
        await asyncio.to_thread(self._intent.write, move)
        try:
            yield
        finally:
            await self._finish_move()

    async def _finish_move(self) -> None:
        try:
            if move := await asyncio.to_thread(self._intent.read):
                await self._move_subagents(move)
                await asyncio.to_thread(self._intent.remove)
        except (SessiondError, OSError) as error:
            self._problem = f"sub-agents have yet to follow their parent, at the next start or delete: {error}"
            logger.error("%s", self._problem)
            raise Unavailable(self._problem) from error
        self._problem = None

    async def _move_subagents(self, move: _Move) -> None:
        is_live = await self._store.exists(session_log(move.session))
        is_in_trash = await self.has(move.session)
        if move.to == "trash" and is_in_trash and not is_live:
            await self._delete_subagents(move.session)
        elif move.to == "sessions" and is_live and not is_in_trash:
            await self._undelete_subagents(move.session)
