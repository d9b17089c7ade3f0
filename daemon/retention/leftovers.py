"""Finding what may still hold the text of sessions after they are purged."""

import asyncio
import os
from collections import defaultdict

from ...protocol import times
from ...protocol.results.retention import Left
from ...state.log.lookups import brief_ref, previous_ref
from ...storage.log.admin import is_spare_of, spare_prefix
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ...storage.sessions.query_runner import NO_LIMIT
from ..admin.backups import Backups
from ..sessions.reader import SessionReader
from .trash_log import TrashLog, files_of_session

_MOST_SPARES = 100


class _Trashed:
    """The ids in the trash, by their parents, and by all of them up to the last hyphen, as a spare name has it."""

    def __init__(self) -> None:
        self.by_parent: defaultdict[str | None, list[str]] = defaultdict(list)
        self.by_stem: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, session_id: str, parent_id: str | None) -> None:
        self.by_parent[parent_id].append(session_id)
        self.by_stem[session_id[: session_id.rfind("-") + 1]].append(session_id)


class Leftovers:
    """The lookup of the related sessions, the backups and the source files that a purge leaves alone."""

    def __init__(self, catalog: Catalog, reader: SessionReader, trash_log: TrashLog, backups: Backups) -> None:
        self._catalog = catalog
        self._reader = reader
        self._trash_log = trash_log
        self._backups = backups

    async def of(self, session_ids: list[str]) -> Left:
        """Ask while the sessions are in the trash."""
        relations = await self._relations(session_ids)
        descendants = [session_id for session_id, relation in relations.items() if relation != "parent"]
        files = await self._trash_log.files_of(session_ids) + await self._files_written_for(descendants)
        return {
            "sessions": [{"id": session_id, "relation": relation} for session_id, relation in relations.items()],
            "backups": await self._backups.holding(session_ids),
            "files": [file for file in dict.fromkeys(files) if os.path.exists(file)],
        }

    async def _files_written_for(self, session_ids: list[str]) -> list[str]:
        """The transcripts that `resume` wrote for these sessions. A move's has all that was said before it."""
        files: list[str] = []
        for session_id in session_ids:
            cataloged = await self._catalog.get(session_id)
            if cataloged is None:
                # It is in the trash, which does not say which of its files are ours.
                files += await self._trash_log.files_of([session_id])
            elif cataloged.session.written_files:
                files += files_of_session(cataloged.session)
        return files

    async def _relations(self, session_ids: list[str]) -> dict[str, str]:
        """By id, how each of their parents and descendants is related."""
        purged_ids = set(session_ids)
        relations: dict[str, str] = {}
        trashed = _Trashed()
        first_start_by_key: dict[str, int] = {}
        for entry in await self._trash_log.entries():
            parent_id = entry["parentId"]
            trashed.add(entry["id"], parent_id)
            if entry["id"] in purged_ids and parent_id and await self._reader.exists(parent_id):
                relations[parent_id] = "parent"
            if entry["id"] in purged_ids and (key := entry["key"] or entry["lastKey"]):
                started_at = times.parse_time(entry["startedAt"])
                first_start_by_key[key] = min(started_at, first_start_by_key.get(key, started_at))
        # A brief hands on what it carries, also where retention has since taken the sessions in between.
        for key, started_at in first_start_by_key.items():
            for heir_id in await self._catalog.heirs_under(key, started_at):
                relations.setdefault(heir_id, "came later under its key")
        waiting = [*session_ids, *(heir_id for heir_id, relation in relations.items() if relation != "parent")]
        while waiting:
            children = await self._children(waiting.pop(), trashed)
            waiting += [child_id for child_id in children if child_id not in relations and child_id not in purged_ids]
            relations |= children
            await asyncio.sleep(0)
        return {session_id: relation for session_id, relation in relations.items() if session_id not in purged_ids}

    async def _children(self, parent_id: str, trashed: _Trashed) -> dict[str, str]:
        """By id, how each session that came from this one did."""
        children: dict[str, str] = {}
        for child in await self._catalog.latest(NO_LIMIT, SessionFilter(parent=parent_id)):
            children[child.id] = child.relation or "fork"
        for session_id in trashed.by_parent[parent_id]:
            children[session_id] = "in the trash"
        for session_id in await self._catalog.with_ref(previous_ref(parent_id)):
            children[session_id] = "came next under its key"
        for session_id in await self._catalog.with_ref(brief_ref(parent_id)):
            children[session_id] = "began with its brief"
        named_alike = await self._catalog.with_prefix(spare_prefix(parent_id), _MOST_SPARES)
        for session_id in [session.id for session in named_alike] + trashed.by_stem[spare_prefix(parent_id)]:
            if is_spare_of(session_id, parent_id):
                children[session_id] = "a second log of it"
        return children
