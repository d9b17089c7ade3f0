"""What the methods of `methods.events` return."""

from typing import NotRequired, TypedDict

from .sessions import Line


class Subscribed(TypedDict):
    """A new subscription.

    `session` is the id, or null for all sessions. `written` has, by each session's id, its last `seq` at the position
    that was given. It is null if that position is unknown.
    """

    session: str | None
    position: NotRequired[str]
    written: NotRequired[dict[str, int] | None]


class Event(TypedDict):
    """A new log line, as a subscriber is sent it."""

    session: str
    line: Line
