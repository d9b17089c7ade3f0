"""What the methods of `methods.events` return."""

from typing import TypedDict

from .sessions import Line


class Subscribed(TypedDict):
    session: str | None


class Event(TypedDict):
    """What a subscriber is sent."""

    session: str
    line: Line
