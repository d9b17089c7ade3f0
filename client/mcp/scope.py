"""Keeping the server's requests to its project."""

import asyncio
from typing import Any

from ...protocol.errors import NotFound
from ...protocol.methods.registry import METHODS
from ...protocol.project import Project
from .. import steps
from ..asynchronous import AsyncClient


class Scope:
    """The way to the daemon for all tools. It keeps each request to the project, unless it is for `all_projects`."""

    def __init__(self, client: AsyncClient, project: Project, all_projects: bool) -> None:
        self.project = project
        self._client = client
        self._all_projects = all_projects
        # By folder, whether it is the project's. So a worktree stays in the project if it is removed meanwhile.
        self._is_in_project = {str(project.folder): True}

    @property
    def how_to_widen(self) -> str:
        """What to say after a miss, if other projects were left out."""
        if self._all_projects:
            return ""
        return (
            f"This server keeps to the project in {self.project.folder}."
            " The user can widen it by starting it as `sessions mcp --all-projects`."
        )

    async def call(self, method: str, /, **params: Any) -> Any:
        """Call a method. Any `session` must be an id that came from `resolve` or from another result."""
        if not self._all_projects and "folders" in METHODS[method].params.__struct_fields__:
            params["folders"] = await self._folders()
        return await self._client.call(method, **params)

    async def resolve(self, name: str) -> Any:
        """Return the entry of the session that a model names."""
        try:
            return await self.call("session.resolve", name=name)
        except NotFound:
            # The daemon's message may offer a title that is spelled nearly so, and that may have a secret.
            raise NotFound(f'no session matches "{name[:100]}"; `session_list` gives those that there are') from None

    async def _folders(self) -> list[str]:
        in_store = await steps.run_async(steps.collected(steps.items("folder.list", "folders")), self._client.call)
        if new := [folder for folder in in_store if folder not in self._is_in_project]:
            self._is_in_project |= await asyncio.to_thread(lambda: {one: self.project.has(one) for one in new})
        return [folder for folder, is_ours in self._is_in_project.items() if is_ours]
