"""A subscription's place in the logs, which outlasts its connections. Like `steps`, it does no I/O."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..protocol.errors import Conflict, Invalid, NotFound, SessiondError
from .steps import Steps
from .transport.connection import Disconnected
from .transport.timeouts import TimedOut

if TYPE_CHECKING:
    from ..protocol.results.events import Event, Subscribed
    from ..protocol.results.sessions import Line, Lines


class Feed(ABC):
    """What a subscription asks the daemon for, and makes of the answers."""

    def __init__(self) -> None:
        # There may be lines that were not announced, so `catch_up` is due.
        self.is_behind: bool = False
        # What is waiting to be delivered.
        self.ready: deque[Any] = deque()

    @abstractmethod
    def attach(self) -> Steps[None]:
        """Subscribe on a new connection."""

    @abstractmethod
    def announced(self, _method: str, event: Any) -> None:
        """Take a notification from the daemon."""

    def catch_up(self) -> Steps[None]:
        """Read one page of what was missed."""
        self.is_behind = False
        yield from ()


class SessionFeed(Feed):
    """The lines of one session. It misses and repeats nothing.

    If the session is deleted, a feed of a key goes on to the key's next session. One of an id raises `NotFound`.

    Args:
        session: An id or a key.
        after: The seq to begin after. The default is the session's last.
        events: Deliver every line, and not only messages.
        must_exist: `session` is an id, and `attach` raises `NotFound` without it. Otherwise the feed waits for it.
    """

    def __init__(self, session: str, after: int | None, events: bool, *, must_exist: bool = False) -> None:
        super().__init__()
        if after is not None and after < 0:
            raise Invalid("after: expected a seq, 0 or more")
        self._name = session
        self._events = events
        self._after: int | None = after
        self._id: str | None = session if must_exist else None
        # Whether the session has given up the key that it is followed by.
        self._has_lost_key = False
        # Whether it is subscribed to the changes of all sessions, to see one take the key.
        self._is_waiting = False
        # The last seq that was delivered of each session that gave up the key, in case it gets the key back.
        self._left_at: dict[str, int] = {}

    def resume_in(self, session_id: str) -> None:
        """Have `after` count in this session, which had the key then. Its remaining lines come first."""
        self._id = session_id
        # So the key is looked up at the end of that log. If the session still has it, the feed goes on from there.
        self._has_lost_key = self._name != session_id

    def attach(self) -> Steps[None]:
        """Subscribe on a new connection. What was missed is read afterwards, so that nothing falls in between."""
        self._is_waiting = False
        if self._id is None:
            yield from self._find_session()
        if self._id is None:
            yield from self._wait_for_session()
        else:
            yield from self._subscribe_to(self._id)

    def _wait_for_session(self) -> Steps[None]:
        """Look whether a session has the key by now. Any change may give it one, also an import or an undelete."""
        if not self._is_waiting:
            yield "events.subscribe", {"lines": False}
            self._is_waiting = True
        self._after = self._after or 0
        yield from self._find_session()
        if self._id is not None:
            yield from self._subscribe_to(self._id)

    def _subscribe_to(self, session_id: str) -> Steps[None]:
        self._is_waiting = False
        self.is_behind = True
        yield "events.unsubscribe", {}
        with self._leaving_if_deleted(session_id):
            yield "events.subscribe", {"session": session_id}

    @contextmanager
    def _leaving_if_deleted(self, session_id: str) -> Generator[None]:
        try:
            yield
        except NotFound:
            if self._name == session_id:
                # So that it is raised again, if the caller iterates on.
                self.is_behind = True
                raise
            self._leave_session(session_id)

    def _find_session(self) -> Steps[None]:
        """Set the id and the place to begin, if the name has a session."""
        try:
            description = yield "session.describe", {"session": self._name}
        except NotFound:
            return
        session_id: str = description["session"]["id"]
        self._id = session_id
        if session_id in self._left_at:
            self._after = self._left_at.pop(session_id)
        elif self._after is None:
            self._after = description["seq"]

    def catch_up(self) -> Steps[None]:
        self.is_behind = False
        try:
            yield from self._read_page()
        except SessiondError:
            # So that it is tried again, if the caller iterates on.
            self.is_behind = True
            raise

    def _read_page(self) -> Steps[None]:
        if self._id is None:
            yield from self._wait_for_session()
            return
        with self._leaving_if_deleted(self._id):
            # Announcements that come meanwhile are of later lines, or of ones that the page has.
            page: Lines = yield "session.log", {"session": self._id, "after": self._after}
            self.is_behind |= page["more"]
            for line in page["lines"]:
                self._take(line)
            if self._has_lost_key and not self.is_behind:
                self._leave_session(self._id)

    def _leave_session(self, session_id: str) -> None:
        """Go on to whichever session has the key next, from its first line."""
        self._left_at[session_id] = self._after or 0
        self._id = None
        self._after = 0
        self._has_lost_key = False
        self.is_behind = True

    def announced(self, _method: str, event: Any) -> None:
        line = event.get("line")
        if self._id is None:
            self.is_behind = True
        elif line and event["session"] == self._id:
            if "role" not in line and line["type"] == "deleted":
                # Reading the log shows whether it is still gone.
                self.is_behind = True
            else:
                self._take(line)

    def _take(self, line: Line) -> None:
        """Deliver the line if it is the next one. An earlier one is a repeat, and a later one shows a gap."""
        after = self._after or 0
        if line["seq"] != after + 1:
            self.is_behind |= line["seq"] > after
            return
        self._after = line["seq"]
        is_message = "role" in line
        is_followed_by_key = self._name != self._id
        if not is_message and line["type"] == "key" and is_followed_by_key:
            self._has_lost_key = line.get("key") != self._name
            self.is_behind = True
        if self._events or (is_message and not line.get("abandoned")):
            self._deliver(line)
        elif line.get("type") == "amend":
            self._deliver(line["message"] | {"seq": line["of"]})

    def _deliver(self, line: Line) -> None:
        self.ready.append(line)


class StoreFeed(Feed):
    """The lines of all sessions. Each comes once, and in its session's order."""

    def __init__(self) -> None:
        super().__init__()
        # The daemon's name for the moment at which the last connection subscribed.
        self._position: str | None = None
        # The last seq that was delivered of each session since then.
        self._delivered: dict[str, int] = {}
        # The sessions whose logs are still to be read, each with the seq to go on after.
        self._unread: OrderedDict[str, int] = OrderedDict()
        # Of those, the last seq that was announced meanwhile.
        self._announced: dict[str, int] = {}
        # The last seq that was read of each session, until announcements have passed it. They can lag behind a read:
        # over HTTP they come by another connection, and perhaps from another daemon.
        self._read_through: dict[str, int] = {}

    def attach(self) -> Steps[None]:
        """Subscribe, and learn which sessions were written since the last time. Raises `Conflict` if that is lost."""
        subscribed: Subscribed = yield "events.subscribe", {"resumable": True, "position": self._position}
        written = subscribed.get("written", {})
        for session_id, seq in (written or {}).items():
            delivered = max(self._delivered.get(session_id, 0), self._read_through.get(session_id, 0))
            self._unread.setdefault(session_id, max(seq, delivered))
        self._position = subscribed.get("position")
        self._delivered.clear()
        self._announced.clear()
        self.is_behind = bool(self._unread)
        if written is None:
            raise Conflict(
                "the daemon no longer knows where this subscription was, so lines may have been missed;"
                " iterate again to go on from now"
            )

    def announced(self, _method: str, event: Event) -> None:
        session_id = event["session"]
        if session_id in self._unread:
            self._announced[session_id] = event["line"]["seq"]
        elif event["line"]["seq"] > self._read_through.get(session_id, 0):
            self._read_through.pop(session_id, None)
            self._deliver(session_id, event["line"])

    def catch_up(self) -> Steps[None]:
        """Read one page of one session. If its log cannot be read, that is raised once, and the others go on."""
        session_id, after = next(iter(self._unread.items()))
        try:
            page: Lines = yield "session.log", {"session": session_id, "after": after}
        except (Disconnected, TimedOut):
            raise
        except NotFound:
            self._stop_reading(session_id)
            return
        except SessiondError:
            # If this raises too, the fault is not the log's, and its lines are still to come.
            yield "session.list", {"limit": 1}
            self._stop_reading(session_id)
            raise
        for line in page["lines"]:
            self._deliver(session_id, line)
        self._unread[session_id] = self._read_through[session_id] = page["after"]
        if not page["more"] and self._announced.get(session_id, 0) <= page["after"]:
            self._stop_reading(session_id)

    def _stop_reading(self, session_id: str) -> None:
        """Take a session's lines as they are announced from now on."""
        del self._unread[session_id]
        self._announced.pop(session_id, None)
        self.is_behind = bool(self._unread)

    def _deliver(self, session_id: str, line: Line) -> None:
        self._delivered[session_id] = line["seq"]
        self.ready.append({"session": session_id, "line": line})
