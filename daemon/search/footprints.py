"""Finding sessions by where they worked and by what they did, and saying what one did."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple, Protocol

from ...protocol.errors import Invalid
from ...protocol.methods.search import Footprint
from ...protocol.project import checkout_of
from ...protocol.results import search as results
from ...state.footprint.places import Place
from ...storage.search.footprints import Footprints
from ...storage.search.fulltext import FullTextIndex
from ...storage.sessions.catalog import Catalog
from ..index.indexer import Indexer
from ..rpc.handler import Caller, handles
from ..sessions.reader import SessionReader

_MOST_BRANCHES = 50


class WorkFilters(Protocol):
    """The parameters of a method that chooses sessions by their work."""

    @property
    def project(self) -> str | None: ...
    @property
    def branch(self) -> str | None: ...
    @property
    def file(self) -> str | None: ...
    @property
    def commit(self) -> str | None: ...


class Chosen(NamedTuple):
    """The ids of the sessions that some filters allow, or None for all, and whether a rebuild may have hidden some."""

    ids: list[str] | None
    is_partial: bool = False

    def among(self, ids: list[str] | None) -> list[str] | None:
        """Those that other filters allow too."""
        if ids is None or self.ids is None:
            return self.ids if ids is None else ids
        return list(set(self.ids).intersection(ids))


class WorkFinder:
    """What the filters `project`, `branch`, `file` and `commit` come to."""

    def __init__(self, catalog: Catalog, indexer: Indexer[FullTextIndex]) -> None:
        self._catalog = catalog
        self._indexer = indexer

    async def sessions(self, filters: WorkFilters) -> Chosen:
        """By all four."""
        chosen = await self.by_footprint(filters)
        projects = await self.projects(filters.project)
        in_projects = None if projects is None else await self._catalog.projects.sessions_in(projects)
        return Chosen(chosen.among(in_projects), chosen.is_partial)

    async def projects(self, folder_or_name: str | None) -> list[str] | None:
        """The projects that the filter `project` means, or None for all."""
        if folder_or_name is None:
            return None
        if not os.path.isabs(folder_or_name):
            return await self._catalog.projects.named(folder_or_name)
        folder = os.path.normpath(folder_or_name)
        if checkout := await asyncio.to_thread(checkout_of, folder, Path.home()):
            return await self._catalog.projects.known([checkout.repository, folder])
        # It may be a worktree that is gone, or on another machine.
        return await self._catalog.projects.known([folder, *await self._catalog.projects.of_folder(folder)])

    async def by_footprint(self, filters: WorkFilters) -> Chosen:
        """By `branch`, `file` and `commit`. What a sub-agent did counts for those above it too."""
        if filters.branch is None and filters.file is None and filters.commit is None:
            return Chosen(None)
        paths = [] if filters.file is None else await asyncio.to_thread(_paths_for, filters.file)
        hash_ = filters.commit and filters.commit.lower()

        def find(footprints: Footprints) -> list[set[str]]:
            found = [set[str]().union(*map(footprints.with_file, paths))] if paths else []
            if hash_:
                found.append(footprints.with_commit(hash_))
            if filters.branch is not None:
                found.append(footprints.on_branch(filters.branch))
            return found

        by_filter, is_partial = await self._indexer.query(lambda index: find(index.footprints))
        first, *others = [await self._catalog.projects.with_those_above(ids) for ids in by_filter]
        return Chosen(list(set(first).intersection(*others)), is_partial)


def _paths_for(file: str) -> list[str]:
    """A path as it was given, and as it is in its repository's main folder. It blocks."""
    path = os.path.normpath(file)
    if not os.path.isabs(path) and os.pardir in path.split(os.sep):
        raise Invalid("file: give the whole path, or the end of one")
    checkout = checkout_of(path, Path.home())
    if checkout is None:
        return [path]
    if path == checkout.worktree:
        return [checkout.repository]
    return list({path, Place(None, checkout.worktree, checkout.repository).main_path(path)})


class FootprintMethod:
    """The handler of `session.footprint`."""

    def __init__(self, catalog: Catalog, reader: SessionReader, indexer: Indexer[FullTextIndex]) -> None:
        self._catalog = catalog
        self._reader = reader
        self._indexer = indexer

    @handles(Footprint)
    async def footprint(self, params: Footprint, caller: Caller) -> results.Footprint:
        session = await self._reader.get(params.session)
        subagent_ids = await self._catalog.projects.subagents_below(session.id)
        session_ids = [session.id, *subagent_ids]

        def read(footprints: Footprints) -> results.Footprint:
            files = footprints.files_of(session_ids, params.limit + 1)
            commits = footprints.commits_of(session_ids, params.limit + 1)
            named = session.source.branches if session.source else ()
            committed_to = footprints.branches_of(session.id, _MOST_BRANCHES)
            return {
                "project": session.project,
                "branches": [*(branch for branch in committed_to if branch not in named), *named],
                "files": [{"path": path, "session": by, "seq": seq} for path, by, seq in files[: params.limit]],
                "commits": [
                    {"hash": hash_, "subject": subject, "branch": branch, "session": by, "seq": seq}
                    for (hash_, subject, branch), by, seq in commits[: params.limit]
                ],
                "more": max(len(files), len(commits)) > params.limit,
                "partial": False,
            }

        # A query about one session waits until the index has that one.
        answer = await self._indexer.query(lambda index: read(index.footprints), session.id)
        if subagent_ids:
            answer = await self._indexer.query(lambda index: read(index.footprints))
        return {**answer.result, "partial": answer.is_partial}
