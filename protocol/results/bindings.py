"""What the methods of `methods.bindings` return."""

from typing import Any, TypedDict


class Binding(TypedDict):
    """A framework's name for a conversation, with its session and its value.

    Its records are in the log after `since`.
    """

    name: str
    session: str
    revision: str
    since: int
    at: str
    value: Any


class Bindings(TypedDict):
    """A page of bindings."""

    bindings: list[Binding]
    cursor: str | None


class Committed(TypedDict):
    """A binding's session and revision after a write."""

    session: str
    revision: str


class Located(TypedDict):
    """The place of a message."""

    session: str
    seq: int
