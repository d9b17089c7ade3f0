"""What the methods of `methods.memory` return."""

from typing import Literal, NotRequired, TypedDict


class MemorySource(TypedDict):
    """Where an item of memory came from."""

    how: Literal["told", "learned"]
    session: str | None
    seq: int | None
    client: str | None
    folder: NotRequired[str]


class MemoryItem(TypedDict):
    """Something that is kept across sessions."""

    id: str
    scope: str
    content: str
    at: str
    source: MemorySource


class Recollection(TypedDict):
    """The items of memory that match a query.

    `exact` is how many of them, from the first, are there because they have every word. `partial` says that the
    scope's embeddings have yet to catch up.
    """

    items: list[MemoryItem]
    more: bool
    exact: int
    partial: bool


class MemoryItems(TypedDict):
    """A page of memory's items."""

    items: list[MemoryItem]
    cursor: str | None


class Notes(TypedDict):
    """An agent's notes.

    `text` is null if there is no such file.
    """

    path: str
    text: str | None
