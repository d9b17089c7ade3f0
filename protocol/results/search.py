"""What the methods of `methods.search` return."""

from typing import NotRequired, TypedDict

from .sessions import Line


class Recalled(TypedDict):
    messages: list[Line]
    partial: bool


class Hit(TypedDict):
    session: str
    seq: int
    snippet: str
    matches: list[list[int]]
    role: str
    timestamp: str
    title: str | None
    key: str | None
    # Its id, if the hit is a record.
    record: NotRequired[str]


class Hits(TypedDict):
    hits: list[Hit]
    partial: bool
