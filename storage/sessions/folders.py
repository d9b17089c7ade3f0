"""The catalog's answers about the folders that sessions work in.

A session with no folder of its own counts as being in that of its nearest ancestor which has one.
"""

from collections.abc import Collection

from .query_runner import QueryRunner

# Each step is one look into the index, however many sessions a folder has.
_FOLDERS_AFTER = """
    WITH RECURSIVE folders(cwd, number) AS (
        SELECT min(cwd), 1 FROM sessions WHERE cwd > ?
        UNION ALL
        SELECT (SELECT min(cwd) FROM sessions WHERE cwd > folders.cwd), number + 1 FROM folders
        WHERE cwd IS NOT NULL AND number < ?
    )
    SELECT cwd FROM folders WHERE cwd IS NOT NULL
"""

_SESSIONS_IN = """
    WITH RECURSIVE members(id) AS (
        SELECT id FROM sessions WHERE cwd IN ?
        UNION
        SELECT child.id FROM members CROSS JOIN sessions AS child WHERE child.parent = members.id AND child.cwd IS NULL
    )
    SELECT id FROM members
"""

_FOLDERS_OF = """
    WITH RECURSIVE ancestry(id, parent, cwd) AS (
        SELECT id, parent, cwd FROM sessions WHERE id IN ?
        UNION
        SELECT ancestry.id, above.parent, above.cwd
        FROM ancestry CROSS JOIN sessions AS above WHERE above.id = ancestry.parent AND ancestry.cwd IS NULL
    )
    SELECT id, max(cwd) FROM ancestry GROUP BY id
"""


class FolderQueries:
    """The catalog's answers about folders."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner = runner

    async def after(self, folder: str, limit: int) -> list[str]:
        """A page of the folders that have a session, in order."""
        rows = await self._runner.many_rows("cwd", _FOLDERS_AFTER, folder, limit)
        return sorted(cwd for (cwd,) in rows)

    async def sessions_in(self, folders: Collection[str]) -> list[str]:
        """The ids of the sessions in exactly these folders."""
        rows = await self._runner.many_rows("id", _SESSIONS_IN, list(folders))
        return [session_id for (session_id,) in rows]

    async def of(self, session_ids: Collection[str]) -> dict[str, str | None]:
        """The folder of each of these sessions, or None if it is in none. An unknown id is left out."""
        return dict(await self._runner.rows(_FOLDERS_OF, list(session_ids)))
