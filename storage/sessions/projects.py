"""The catalog's answers about projects, and about the sub-agents whose work counts for a session."""

import posixpath
from collections.abc import Collection

from .query_runner import QueryRunner

# Each step is one look into the index, however many sessions a project has.
_PROJECTS = """
    WITH RECURSIVE projects(project) AS (
        SELECT min(project) FROM sessions WHERE project IS NOT NULL
        UNION ALL
        SELECT (SELECT min(project) FROM sessions WHERE project > projects.project) FROM projects
        WHERE project IS NOT NULL
    )
    SELECT project FROM projects WHERE project IS NOT NULL
"""

_WITH_THOSE_ABOVE = """
    WITH RECURSIVE chain(id, parent, relation) AS (
        SELECT id, parent, relation FROM sessions WHERE id IN ?
        UNION
        SELECT above.id, above.parent, above.relation
        FROM chain CROSS JOIN sessions AS above WHERE above.id = chain.parent AND chain.relation = 'subagent'
    )
    SELECT id FROM chain
"""

_SUBAGENTS_BELOW = """
    WITH RECURSIVE below(id, last_message_at) AS (
        SELECT id, last_message_at FROM sessions WHERE parent = ?1 AND relation = 'subagent'
        UNION
        SELECT child.id, child.last_message_at
        FROM below CROSS JOIN sessions AS child WHERE child.parent = below.id AND child.relation = 'subagent'
    )
    SELECT id, last_message_at FROM below WHERE id != ?1
"""


class ProjectQueries:
    """The catalog's answers about projects."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def named(self, name: str) -> list[str]:
        """The projects whose folders have this name, in any case."""
        rows = await self._runner.many_rows("project", _PROJECTS)
        return [project for (project,) in rows if posixpath.basename(project).casefold() == name.casefold()]

    async def known(self, folders: Collection[str]) -> list[str]:
        """Those of a few folders that are some session's project."""
        query = "SELECT 1 FROM sessions WHERE project = ? LIMIT 1"
        return [folder for folder in set(folders) if await self._runner.rows(query, folder)]

    async def of_folder(self, folder: str) -> list[str]:
        """The project of the latest session in exactly this folder, if there is one."""
        query = "SELECT project FROM sessions WHERE cwd = ? ORDER BY last_message_at DESC, id DESC LIMIT 1"
        return [project for (project,) in await self._runner.rows(query, folder)]

    async def sessions_in(self, projects: Collection[str]) -> list[str]:
        rows = await self._runner.many_rows("id", "SELECT id FROM sessions WHERE project IN ?", list(projects))
        return [session_id for (session_id,) in rows]

    async def with_those_above(self, session_ids: Collection[str]) -> list[str]:
        """These sessions, and those that they are sub-agents of. An unknown id is left out."""
        rows = await self._runner.many_rows("id", _WITH_THOSE_ABOVE, list(session_ids))
        return [session_id for (session_id,) in rows]

    async def subagents_below(self, session_id: str) -> list[str]:
        """Its sub-agents and theirs, the first to end first."""
        rows = await self._runner.many_rows("id, last_message_at", _SUBAGENTS_BELOW, session_id)
        return [subagent_id for subagent_id, _ in sorted(rows, key=lambda row: row[1])]
