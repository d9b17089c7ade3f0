"""Following what all hosts write, by asking the database's table of changes.

It asks often while anyone subscribes, and otherwise once a second. `NOTIFY` would have every commit wait for a lock,
and does not pass through a pooler.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING

from ...protocol.errors import NotFound, SessiondError
from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...state.sessions.session import Session
from ...storage.log.lines import decode_expecting
from ...storage.log.store import Damaged, LogReader, LogStore, session_log, trashed_log
from ..log.announcer import Audience
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.recent import RecentValues
from ..runtime.worker import wait_for_any

if TYPE_CHECKING:
    from ...storage.log.postgres.changes import Changes, LogChange

logger = logging.getLogger(__name__)

_SUBSCRIBED_SECONDS = 0.03
_QUIET_SECONDS = 1
_SESSIONS_AT_ONCE = 32
_PAGE_BYTES = MIB
_REMEMBERED_SESSIONS = 4096


class SharedFeed:
    """The worker that passes other hosts' changes to the `ChangeFeed`, and the `Announcer` of a shared store.

    Subscribers hear of this daemon's own writes through the database too. Told at once, they would get a line before an
    earlier one from another host.
    """

    def __init__(self, store: LogStore, changes: "Changes", feed: ChangeFeed) -> None:
        self._store = store
        self._changes = changes
        self._feed = feed
        self._audience: Audience | None = None
        self._position = ""
        # By session id: what is before the position, and has yet to be passed on.
        self._waiting: dict[str, LogChange] = {}
        self._lock = asyncio.Lock()
        self._has_subscriber = asyncio.Event()
        # By session id: whether the last that subscribers have heard of it is its removal.
        self._is_announced_gone = RecentValues[str, bool](_REMEMBERED_SESSIONS)
        feed.catch_up = self.catch_up
        feed.on_erase(self._announce_erasure)

    async def begin(self) -> None:
        """Call it before anything compares itself with the catalog, so that no change falls in between."""
        self._position = await self._changes.position_now()

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            self._has_subscriber.clear()
            is_quiet = self._audience is None or self._audience.is_empty
            await wait_for_any(stop, self._has_subscriber, timeout=_QUIET_SECONDS if is_quiet else _SUBSCRIBED_SECONDS)
            # `Membership` reports it. The position holds, so nothing is missed.
            with suppress(SessiondError, OSError):
                await self.catch_up()

    def problems(self) -> list[str]:
        return []

    async def catch_up(self) -> None:
        """Pass on all that has been committed until now."""
        async with self._lock:
            await self._catch_up()

    async def _catch_up(self) -> None:
        await self._pass_on_waiting()
        changes, self._position = await self._changes.since(self._position)
        # A session that was purged and imported again has two logs. The later one counts.
        self._waiting = {change.session_id: change for change in changes}
        await self._pass_on_waiting()

    async def _pass_on_waiting(self) -> None:
        while some := list(islice(self._waiting.values(), _SESSIONS_AT_ONCE)):
            for outcome in await asyncio.gather(*map(self._pass_on, some), return_exceptions=True):
                if outcome:
                    raise outcome

    async def _pass_on(self, change: "LogChange") -> None:
        if change.is_foreign:
            await self._publish(change)
        if self._audience and not self._audience.is_empty:
            await self._announce(change, self._audience)
        del self._waiting[change.session_id]

    async def _publish(self, change: "LogChange") -> None:
        snapshot = await self._store.catalog.cached(change.session_id)
        if snapshot:
            self._feed.publish(snapshot.session, [])
        else:
            self._feed.publish_removal(Session(change.session_id, last_seq=change.last_seq))

    async def _announce(self, change: "LogChange", audience: Audience) -> None:
        session_id = change.session_id
        if change.through_seq and audience.wants_lines_of(session_id):
            try:
                await self._announce_lines(change, audience)
            except Damaged as damage:
                logger.warning("cannot send the new lines of %s to its subscribers: %s", session_id, damage)
        else:
            audience.notify(session_id, [])
        if change.was_removed:
            audience.notify_of_removal(session_id, change.last_seq)
        self._is_announced_gone.put(session_id, not change.is_live)

    async def _announce_erasure(self, erasure: Erasure) -> None:
        """The table cannot name a log that is gone, so a purge between two looks at it would pass unseen."""
        async with self._lock:
            await self._catch_up()
            if self._audience is None or self._audience.is_empty:
                return
            unannounced = [each for each in erasure.session_ids if not self._is_announced_gone.get(each)]
            imported_again = await self._store.catalog.names_of(unannounced)
            for session_id in set(unannounced) - imported_again.keys():
                self._audience.notify(session_id, [])
                self._audience.notify_of_removal(session_id, last_seq=0)
                self._is_announced_gone.put(session_id, True)

    async def _announce_lines(self, change: "LogChange", audience: Audience) -> None:
        after, through = change.after_seq or 0, change.through_seq or 0
        reader = self._store.reader((session_log if change.is_live else trashed_log)(change.session_id))
        # It may have been deleted since.
        with suppress(NotFound):
            while after < through:
                lines = await asyncio.to_thread(_page, reader, after, through)
                after += len(lines)
                audience.notify(change.session_id, lines)
                # If the database fails next, these are not sent again.
                self._waiting[change.session_id] = change._replace(after_seq=after)

    # As an announcer

    def serve(self, audience: Audience) -> None:
        self._audience = audience

    @asynccontextmanager
    async def paused(self) -> AsyncGenerator[None]:
        async with self._lock:
            await self._catch_up()
            yield
        self._has_subscriber.set()

    async def written_since(self, position: str) -> dict[str, int] | None:
        if not await self._changes.is_known(position):
            return None
        changes, _ = await self._changes.since(position)
        return {change.session_id: change.after_seq for change in changes if change.after_seq is not None}

    def take_position(self) -> str:
        return self._position

    def release(self, position: str) -> None:
        """Nothing is kept for a position."""

    def close(self) -> None:
        """It has nothing open."""


def _page(reader: LogReader, after: int, through: int) -> list[Object]:
    lines: list[Object] = []
    size = 0
    for seq, raw in enumerate(reader.encoded(after, through), after + 1):
        lines.append(decode_expecting(raw, seq))
        size += len(raw)
        if size >= _PAGE_BYTES:
            break
    return lines
