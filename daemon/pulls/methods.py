"""The end of a pull that takes sessions in."""

from contextlib import suppress

from ...protocol.errors import NotFound, Unavailable
from ...protocol.methods.pulls import Compare, GetDigests, Plan, Store
from ...protocol.pulls import Changed, Digests, Offer, Stored, Want, Wants
from ...state.log.events import Tombstone
from ...state.pulls.digests import first_versions
from ...storage.cancellation import cancellable
from ...storage.log.history import StoredHistory
from ..retention.tombstones import hashed
from ..rpc.handler import Caller, handles
from ..rpc.parameters import absolute_path
from ..sessions.reader import SessionReader
from .arrivals import Arrivals
from .copies import Copies
from .marks import Marks

_CUT_SHORT = "the daemon is stopping; the sessions so far are stored whole, and pulling again adds the rest"


class PullMethods:
    """The handlers of `pull.digests`, `pull.compare`, `pull.plan` and `pull.store`."""

    def __init__(self, reader: SessionReader, copies: Copies, marks: Marks, arrivals: Arrivals) -> None:
        self._reader = reader
        self._copies = copies
        self._marks = marks
        self._arrivals = arrivals

    @handles(GetDigests)
    async def digests(self, params: GetDigests, caller: Caller) -> Digests:
        return {"digests": await self._marks.digests(params.host)}

    @handles(Compare)
    async def compare(self, params: Compare, caller: Caller) -> Changed:
        return {"sessions": await self._marks.compare(params.host, params.buckets)}

    @handles(Plan)
    async def plan(self, params: Plan, caller: Caller) -> Wants:
        wants: list[Want] = []
        deleted: list[tuple[Offer, Tombstone]] = []
        for offer in params.offers:
            if copy_ids := await self._copies.of(params.host, offer):
                wants.append(await self._want_beyond(copy_ids[0], params.host, offer))
            elif tombstone := await self._copies.tombstone_of(offer):
                deleted.append((offer, tombstone))
            else:
                wants.append(_want_of_all(offer))
        await self._marks.note_deleted(params.host, deleted)
        return {"wants": wants}

    async def _want_beyond(self, copy_id: str, host: str, offer: Offer) -> Want:
        """Ask for what that copy lacks."""
        want = _want_of_all(offer)
        # If its log cannot be used, `pull.store` says so, of this session alone.
        with suppress(NotFound, Unavailable):
            want["messages"] = await self._reader.read(copy_id, _count_messages)
        mark = await self._marks.get(host, offer["id"])
        if mark and mark.session == hashed(copy_id):
            want["after"] = mark.through
            want["tip"] = mark.tip
        return want

    @handles(Store)
    async def store(self, params: Store, caller: Caller) -> Stored:
        path = absolute_path("path", params.path)
        if not path.is_file():
            raise NotFound(f"there is no file at {path}")
        with cancellable(caller.has_left, _CUT_SHORT):
            return await self._arrivals.store(params, path)


def _want_of_all(offer: Offer) -> Want:
    return {"id": offer["id"], "messages": 0, "after": 0, "tip": ""}


def _count_messages(history: StoredHistory) -> int:
    """Rewound ones count too."""
    if not history.session.abandoned:
        return history.session.message_count
    return sum(1 for _ in first_versions(history))
