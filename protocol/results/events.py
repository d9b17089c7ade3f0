"""What the methods of `methods.events` return."""

from typing import TypedDict

from .sessions import Line


class Subscribed(TypedDict):
    """A new subscription.

    `session` is the id, or null for all sessions.
    """

    session: str | None


class Event(TypedDict):
    """A new log line, as a subscriber is sent it."""

    session: str
    line: Line
