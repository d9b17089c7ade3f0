"""Erasing sessions for good. A file of their ids stands until every step is done, and a restart goes on from it."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ...protocol import jsontext
from ...protocol.errors import SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...state.log.lookups import brief_ref
from ...state.sessions.session import ANY_ID
from ...storage import home
from ...storage.log import durable
from ...storage.log.store import Backend, is_spare_of
from ...storage.log.system_log import SystemLog
from ...storage.memory.index import drawn_from
from ...storage.sessions.catalog import Selection
from ..admin.backups import Backups
from ..compaction.summaries import Summaries
from ..context.builder import Contexts
from ..index.indexer import Search
from ..memory.learner import Memory
from ..sessions.index_file import Index
from ..sessions.loader import Sessions
from .trash import Trash

log = logging.getLogger(__name__)


class Holders(NamedTuple):
    """The parts that keep something of a session outside its log."""

    memory: Memory
    search: Search
    summaries: Summaries
    contexts: Contexts
    entries: Index
    backups: Backups


class Purger:
    def __init__(self, sessions: Sessions, backend: Backend, trash: Trash, holders: Holders) -> None:
        self._sessions, self._backend, self._trash, self._holders = sessions, backend, trash, holders
        self._home = backend.place.parent
        self._intent = self._home / "purging.json"
        self.problem: str | None = None

    def _unfinished(self) -> list[str]:
        with suppress(FileNotFoundError):
            return [name for name in jsontext.loads(self._intent.read_bytes()) if ANY_ID.fullmatch(name)]
        return []

    async def purge(self, ids: list[str]) -> Object:
        async with self._trash.stillness:
            for session_id in ids:
                if self._sessions.store.stamp(session_id):
                    await asyncio.to_thread(self._trash.store.remove, session_id)
                    await self._trash.delete(session_id)
            left = await self._left(ids)
            await asyncio.to_thread(self._intend, list(dict.fromkeys(self._unfinished() + ids)))
            return {"purged": ids, "memories": await self._finish(), "left": left}

    def _intend(self, ids: list[str]) -> None:
        with durable.replacing(self._intent) as file:
            file.write(jsontext.dumps(ids))

    async def resume(self) -> None:
        """Before any request is served."""
        if self._intent.exists():
            with suppress(SessiondError):
                await self._finish()

    async def _finish(self) -> int:
        try:
            memories = await self._leave_no_trace(self._unfinished())
            await asyncio.to_thread(durable.remove, self._intent)
        except (SessiondError, OSError) as error:
            self.problem = f"a purge is unfinished, and goes on at the next start or purge: {error}"
            log.error("%s", self.problem)
            raise Unavailable(self.problem) from error
        self.problem = None
        return memories

    async def _leave_no_trace(self, ids: list[str]) -> int:
        holders, described = self._holders, await self._trash.register.latest()
        names = [*ids, *(file for one in ids if one in described for file in described[one][0].files)]
        memories = await holders.memory.erase(set(ids))
        await asyncio.to_thread(_cut_from_logs, self._home.glob("daemon.log*"), names)
        await asyncio.to_thread(_remove_those_with, self._home.glob("system/damaged/*"), ids)
        await self._from_the_store(set(ids))
        await holders.search.start_anew()
        (await self._sessions.ready()).scrub()
        await holders.entries.flush()
        await asyncio.to_thread(self._backend.scrub)
        await asyncio.to_thread(self._from_the_kept_copy, set(ids), thoroughly=True)
        return memories

    async def erase(self, ids: set[str]) -> None:
        """Only their logs, which are in the trash. The caller holds its `stillness`."""
        # First, or migrating back after a crash would bring them to life.
        await asyncio.to_thread(self._from_the_kept_copy, ids, thoroughly=False)
        await self._from_the_store(ids)

    async def _from_the_store(self, ids: set[str]) -> None:
        def from_disk() -> None:
            for session_id in ids:
                self._backend.area("sessions").remove_set_aside(session_id)
                self._holders.summaries.forget(session_id)
                self._holders.contexts.forget(session_id)
                self._trash.store.remove(session_id)

        await asyncio.to_thread(from_disk)
        await self._trash.register.erase(ids, _entries_of(ids))

    def _from_the_kept_copy(self, ids: set[str], thoroughly: bool) -> None:
        """That of a migration."""
        with closing(home.other_than(self._backend)) as other:
            if not other.place.exists():
                return
            try:
                other.prepare()
                for session_id in ids:
                    other.area("sessions").remove(session_id)
                    other.area("trash").remove(session_id)
                SystemLog(other.area("system"), "trash").erase(_entries_of(ids))
                if thoroughly:
                    SystemLog(other.area("system"), "memory").erase(drawn_from(ids))
                    other.scrub()
            except (Unavailable, OSError) as error:
                raise Unavailable(
                    f"{other.place}, which is not in use, cannot be changed ({error}); remove it"
                ) from error

    async def _left(self, ids: list[str]) -> Object:
        catalog, trashed = await self._sessions.ready(), await self._trash.entries()
        relatives: dict[str, str] = {}
        for entry in trashed:
            if entry["id"] in ids and entry["parentId"] and self._sessions.store.stamp(entry["parentId"]):
                relatives[entry["parentId"]] = "parent"
        waiting = list(ids)
        while waiting:
            parent = waiting.pop()
            found = {one.id: one.relation or "fork" for one in catalog.latest(-1, Selection(parent=parent))}
            found |= {entry["id"]: "in the trash" for entry in trashed if entry["parentId"] == parent}
            found |= dict.fromkeys(catalog.having_ref(brief_ref(parent)), "began with its brief")
            alike = [*(one.id for one in catalog.with_prefix(f"{parent[:70]}-", 100)), *(one["id"] for one in trashed)]
            found |= {one: "a second log of it" for one in alike if is_spare_of(one, parent)}
            waiting += [one for one in found if one not in relatives and one not in ids]
            relatives |= found
        described = await self._trash.register.latest()
        files = (file for one in ids if one in described for file in described[one][0].files)
        return {
            "sessions": [{"id": one, "relation": how} for one, how in relatives.items() if one not in ids],
            "backups": await self._holders.backups.holding(ids),
            "files": [file for file in dict.fromkeys(files) if os.path.exists(file)],
        }


def _entries_of(ids: set[str]) -> Callable[[Object], bool]:
    return lambda line: line.get("type") == "trashed" and line["id"] in ids


def _remove_those_with(paths: Iterable[Path], ids: list[str]) -> None:
    for path in paths:
        if any(one.encode() in path.read_bytes() for one in ids):
            durable.remove(path)


def _cut_from_logs(paths: Iterable[Path], names: list[str]) -> None:
    """In place, since the daemon has its own log open. A warning can quote a line of a transcript."""
    for path in paths:
        with path.open("r+b") as file:
            kept = [line for line in file if not any(name.encode() in line for name in names)]
            file.seek(0)
            file.writelines(kept)
            file.truncate()
