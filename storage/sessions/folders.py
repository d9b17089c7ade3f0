"""The catalog's answers about the folders that sessions work in.

A session with no folder of its own counts as being in that of its nearest ancestor which has one.
"""

from collections.abc import Collection

from ...protocol import jsontext
from ..sqlite_support import json_list
from .query_runner import QueryRunner

# Each step is one look into the index, however many sessions a folder has.
_FOLDERS_AFTER = """
    WITH RECURSIVE folders(cwd) AS (
        SELECT min(cwd) FROM sessions WHERE cwd > ?1
        UNION ALL
        SELECT (SELECT min(cwd) FROM sessions WHERE cwd > folders.cwd) FROM folders WHERE cwd IS NOT NULL LIMIT ?2
    )
    SELECT json_group_array(cwd) FROM folders WHERE cwd IS NOT NULL
"""
_SESSIONS_IN = """
    WITH RECURSIVE members(id) AS (
        SELECT sessions.id FROM json_each(?) CROSS JOIN sessions ON cwd = value
        UNION
        SELECT child.id FROM members CROSS JOIN sessions AS child ON child.parent = members.id WHERE child.cwd IS NULL
    )
    SELECT json_group_array(id) FROM members
"""
_FOLDERS_OF = """
    WITH RECURSIVE ancestry(id, parent, cwd) AS (
        SELECT sessions.id, sessions.parent, cwd FROM json_each(?) CROSS JOIN sessions ON sessions.id = value
        UNION
        SELECT ancestry.id, above.parent, above.cwd
        FROM ancestry CROSS JOIN sessions AS above ON above.id = ancestry.parent WHERE ancestry.cwd IS NULL
    )
    SELECT id, max(cwd) FROM ancestry GROUP BY id
"""


class FolderQueries:
    """The catalog's answers about folders."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def after(self, folder: str, limit: int) -> list[str]:
        """A page of the folders that have a session, in order."""
        ((folders,),) = await self._runner.rows(_FOLDERS_AFTER, folder, limit)
        return jsontext.loads(folders.encode())

    async def sessions_in(self, folders: Collection[str]) -> list[str]:
        """The ids of the sessions in exactly these folders."""
        ((ids,),) = await self._runner.rows(_SESSIONS_IN, json_list(folders))
        return jsontext.loads(ids.encode())

    async def of(self, session_ids: Collection[str]) -> dict[str, str | None]:
        """The folder of each of these sessions, or None if it is in none. An unknown id is left out."""
        return dict(await self._runner.rows(_FOLDERS_OF, json_list(session_ids)))
