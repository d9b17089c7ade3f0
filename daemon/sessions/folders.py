"""The parameter `folders`, with which a request keeps to one project."""

from collections.abc import Collection, Sequence

from ...protocol.results.memory import MemoryItem
from ...storage.sessions.catalog import Catalog


class FolderFilter:
    """What a request may reach: everything, or with `folders` what belongs to the sessions in those.

    What is in no folder at all is reached only by a request that names it exactly. It is in no list.
    """

    def __init__(self, catalog: Catalog, folders: Collection[str] | None) -> None:
        self._catalog = catalog
        self._folders = None if folders is None else frozenset(folders)
        self._members: list[str] | None = None

    @property
    def allows_all(self) -> bool:
        return self._folders is None

    async def allows(self, session_id: str) -> bool:
        """Whether a request may reach a session that it names exactly."""
        if self._folders is None:
            return True
        folder_of = await self._catalog.folders.of([session_id])
        return session_id in folder_of and self._allows_folder(folder_of[session_id], is_named=True)

    async def session_ids(self, named_id: str | None = None) -> list[str] | None:
        """The sessions that a list may draw on, or None for all. `named_id` is the one that it is about, if any."""
        if self._folders is None:
            return None
        if named_id:
            return [named_id] if await self.allows(named_id) else []
        if self._members is None:
            self._members = await self._catalog.folders.sessions_in(self._folders)
        return self._members

    async def memory_items(self, items: Sequence[MemoryItem], is_named: bool) -> list[MemoryItem]:
        """Those of the items that may be reached. `is_named` says that the request gave their scope or their id.

        An item is in the folder that it was told from, or else in that of its session.
        """
        if self._folders is None:
            return list(items)
        folder_of = await self._catalog.folders.of({item["source"]["session"] or "" for item in items})

        def is_allowed(item: MemoryItem) -> bool:
            source = item["source"]
            if "folder" in source or source["session"] is None:
                return self._allows_folder(source.get("folder"), is_named)
            return source["session"] in folder_of and self._allows_folder(folder_of[source["session"]], is_named)

        return list(filter(is_allowed, items))

    def _allows_folder(self, folder: str | None, is_named: bool) -> bool:
        return is_named if folder is None else folder in (self._folders or ())
