"""Finding what this store has, or had, of another store's session."""

from collections.abc import Iterable, Sequence

from ...protocol.pulls import Ancestor, Offer
from ...state.log.events import Tombstone
from ...state.sessions.ids import ANY_ID
from ...storage.sessions.catalog import Catalog
from ..retention.tombstones import Tombstones, hashed
from ..sessions.reader import SessionReader
from .marks import Marks

# With a session's id, it makes the source id that its copies under other ids have.
COPY_PREFIX = "sessiond:"


class Copies:
    """The sessions here that began as the same conversation as one there. There are several if it went two ways."""

    def __init__(self, catalog: Catalog, reader: SessionReader, tombstones: Tombstones, marks: Marks) -> None:
        self._catalog = catalog
        self._reader = reader
        self._tombstones = tombstones
        self._marks = marks

    async def of(self, host: str, theirs: Offer | Ancestor) -> list[str]:
        """Their ids, the likeliest first: the one that the last pull brought it into, and then its namesake."""
        session_ids = [each for each in _ids_of(theirs) if await self._reader.exists(each)]
        for source_id in (COPY_PREFIX + theirs["id"], *theirs["sources"]):
            session_ids += [session.id for session in await self._catalog.sources.with_source(source_id)]
        mark = await self._marks.get(host, theirs["id"])
        marked = [session_id for session_id in session_ids if mark and mark.session == hashed(session_id)]
        return list(dict.fromkeys([*marked, *session_ids]))

    async def tombstone_of(self, offer: Offer, branch_ids: Sequence[str] = ()) -> Tombstone | None:
        """What keeps the session from being stored anew, if it or its parent was deleted here."""
        if tombstone := await self._first_tombstone([*_ids_of(offer), *offer["sources"], *branch_ids]):
            return tombstone
        return await self._tombstone_of_parent(offer)

    async def _first_tombstone(self, names: Iterable[str]) -> Tombstone | None:
        for name in names:
            if row := await self._tombstones.find(name):
                return row.event
        return None

    async def _tombstone_of_parent(self, offer: Offer) -> Tombstone | None:
        parent_id = offer["parent"]
        if not (offer["is_subagent"] and parent_id):
            return None
        row = await self._tombstones.find_for_subagents(parent_id)
        if row is None or await self._reader.exists(parent_id):
            return None
        await self._tombstones.pass_on(offer["id"], row.event)
        return row.event


def _ids_of(theirs: Offer | Ancestor) -> list[str]:
    """Its own id, and those of the sessions that it is a copy of."""
    originals = [source.removeprefix(COPY_PREFIX) for source in theirs["sources"] if source.startswith(COPY_PREFIX)]
    return [theirs["id"], *filter(ANY_ID.fullmatch, originals)]
