"""Reads an adapter's bindings and their sessions' logs, however many pages that takes."""

from collections.abc import AsyncIterator

from ...protocol.errors import NotFound
from ...protocol.results.bindings import Binding
from ...protocol.results.sessions import Line
from ..asynchronous import AsyncClient

_PAGE = 500


class Space:
    """A namespace of bindings, each of which ties a framework's name for a conversation to a session."""

    def __init__(self, client: AsyncClient, name: str) -> None:
        self.client = client
        self.name = name

    async def get(self, name: str) -> Binding | None:
        try:
            return await self.client.binding_get(self.name, name)
        except NotFound:
            return None

    async def latest(self, group: str | None, limit: int | None = None) -> list[Binding]:
        """List the bindings of a group, or of all, latest first."""
        found: list[Binding] = []
        cursor = None
        while limit is None or len(found) < limit:
            page_size = _PAGE if limit is None else min(_PAGE, limit - len(found))
            page = await self.client.binding_list(self.name, group, page_size, cursor)
            found += page["bindings"]
            cursor = page["cursor"]
            if not cursor:
                break
        return found

    async def lines(self, session: str, after: int = 0, through: int | None = None) -> AsyncIterator[Line]:
        while True:
            page = await self.client.session_log(session, after, through)
            for line in page["lines"]:
                yield line
            if not page["more"]:
                return
            after = page["after"]
