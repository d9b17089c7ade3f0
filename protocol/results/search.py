"""What the methods of `methods.search` return."""

from typing import NotRequired, TypedDict

from .sessions import Line


class Recalled(TypedDict):
    """The messages of one session that bear on a question."""

    messages: list[Line]
    partial: bool


class Hit(TypedDict):
    """A message or a record that matches a query.

    `matches` are `[start, end]` in the snippet's characters. `record` is its id, if the hit is a record.
    `abandoned` marks a message that a rewind took back, and `status` a decision that no longer stands. Both come last.
    """

    session: str
    seq: int
    snippet: str
    matches: list[list[int]]
    role: str
    timestamp: str
    title: str | None
    key: str | None
    record: NotRequired[str]
    abandoned: NotRequired[bool]
    status: NotRequired[str]


class Hits(TypedDict):
    """The outcome of a search.

    `partial` says that the index is still being rebuilt.
    """

    hits: list[Hit]
    partial: bool
