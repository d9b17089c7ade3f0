"""Telling the rest of the daemon what has happened to sessions. All that follows a write starts here."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ...protocol.jsontext import Object
from ...state.sessions.session import Session


class Erasure(NamedTuple):
    """Sessions whose logs are gone for good. No byte of them may be left anywhere."""

    session_ids: set[str]


# It is given the session and its new lines. There are none where there could be any number, as for an import or
# another host's write, or where the session was removed. It runs before the reply goes, so it only takes note, and
# never fails.
ChangeListener = Callable[[Session, list[Object]], None]
# It is given a session that no longer has a log which can be used, as after a deletion. It never fails.
RemovalListener = Callable[[Session], None]
# It is given a session's id and its last seq, before lines that will be published are stored. It never fails.
WriteListener = Callable[[str, int], None]
# It drops what it holds of those sessions. If it raises, the purge is unfinished, and calls it again later.
EraseListener = Callable[[Erasure], Awaitable[None]]


async def _nothing_to_wait_for() -> None:
    pass


class ChangeFeed:
    """The listeners to changes of sessions. Whatever keeps something derived from a log registers here."""

    def __init__(self) -> None:
        self._change_listeners: list[ChangeListener] = []
        self._erase_listeners: list[EraseListener] = []
        self._write_listeners: list[WriteListener] = []
        self._removal_listeners: list[RemovalListener] = []
        # By the id of each session that is being written: its last seq that was published.
        self.under_way: dict[str, int] = {}
        # It returns once the listeners have heard of all that other hosts have written until now.
        self.catch_up: Callable[[], Awaitable[None]] = _nothing_to_wait_for

    def on_change(self, listener: ChangeListener) -> None:
        self._change_listeners.append(listener)

    def on_removal(self, listener: RemovalListener) -> None:
        self._removal_listeners.append(listener)

    def on_erase(self, listener: EraseListener) -> None:
        self._erase_listeners.append(listener)

    def before_write(self, listener: WriteListener) -> None:
        self._write_listeners.append(listener)

    def begin_write(self, session_id: str, last_seq: int) -> None:
        """Tell of a write after that seq, which is to be stored and published. The caller holds the session's lock."""
        for listener in self._write_listeners:
            listener(session_id, last_seq)
        self.under_way[session_id] = last_seq

    def end_write(self, session_id: str) -> None:
        """Note that the write was published, or has failed."""
        self.under_way.pop(session_id, None)

    def publish(self, session: Session, lines: list[Object]) -> None:
        """Tell of a change that is on disk and in the catalog."""
        for listener in self._change_listeners:
            listener(session, lines)

    def publish_removal(self, session: Session) -> None:
        """Tell of a session that has left the catalog. That is a change too."""
        self.publish(session, [])
        for listener in self._removal_listeners:
            listener(session)

    async def erase(self, erasure: Erasure) -> None:
        for listener in self._erase_listeners:
            await listener(erasure)
