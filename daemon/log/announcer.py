"""Where subscribers' news comes from."""

from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from ...protocol import times
from ...protocol.jsontext import Object
from ...storage.log.positions import Positions
from .change_feed import ChangeFeed, Erasure


class Audience(Protocol):
    """The subscribers, taken together."""

    @property
    def is_empty(self) -> bool: ...

    def wants_lines_of(self, session_id: str) -> bool: ...

    def notify(self, session_id: str, lines: list[Object]) -> None:
        """Tell of a change. It has no lines if it is an import or a removal."""
        ...

    def notify_of_removal(self, session_id: str, last_seq: int) -> None: ...


class Announcer(Protocol):
    """The source of an audience's news. It announces each line once, and in its session's order."""

    def serve(self, audience: Audience) -> None: ...

    def paused(self) -> AbstractAsyncContextManager[None]:
        """All that was written before the block has been announced, and nothing is announced during it."""
        ...

    async def written_since(self, position: str) -> dict[str, int] | None:
        """The sessions that were written since a position, each with its last seq then. None if it is unknown."""
        ...

    def take_position(self) -> str:
        """Name the point that the announcements have come to."""
        ...

    def release(self, position: str) -> None:
        """Note that no connection holds a position any more."""
        ...

    def close(self) -> None: ...


class LocalAnnouncer:
    """The `Announcer` of a store that only this daemon writes. It announces each change as it is made."""

    def __init__(self, feed: ChangeFeed, home: Path) -> None:
        self._feed = feed
        self._positions = Positions(home, times.now())
        feed.before_write(self._positions.note_write)
        feed.on_erase(self._erase)

    def serve(self, audience: Audience) -> None:
        self._feed.on_change(lambda session, lines: audience.notify(session.id, lines))
        self._feed.on_removal(lambda session: audience.notify_of_removal(session.id, session.last_seq))

    def paused(self) -> AbstractAsyncContextManager[None]:
        """No call here gives way to another task, so nothing can be written meanwhile."""
        return nullcontext()

    async def written_since(self, position: str) -> dict[str, int] | None:
        return self._positions.written_since(position)

    def take_position(self) -> str:
        return self._positions.take(self._feed.under_way, times.now())

    def release(self, position: str) -> None:
        self._positions.release(position, times.now())

    def close(self) -> None:
        self._positions.close()

    async def _erase(self, erasure: Erasure) -> None:
        self._positions.forget(erasure.session_ids)
