"""Reading what a space holds, however many pages that takes."""

from collections.abc import AsyncIterator

from ...protocol.errors import NotFound
from ...protocol.results.bindings import Binding
from ...protocol.results.sessions import Line
from ..asynchronous import AsyncClient
from .shared_client import default_client

_PAGE = 500


class Space:
    def __init__(self, client: AsyncClient | None, name: str) -> None:
        self.client, self.name = client or default_client(), name

    async def get(self, name: str) -> Binding | None:
        try:
            return await self.client.binding_get(self.name, name)
        except NotFound:
            return None

    async def latest(self, group: str | None, limit: int | None = None) -> list[Binding]:
        found: list[Binding] = []
        cursor = None
        while limit is None or len(found) < limit:
            page = await self.client.binding_list(self.name, group, min(_PAGE, (limit or 2**62) - len(found)), cursor)
            found += page["bindings"]
            if not (cursor := page["cursor"]):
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
