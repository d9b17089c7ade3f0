"""What the methods of `methods.memory` return."""

from typing import Literal, TypedDict


class MemorySource(TypedDict):
    how: Literal["told", "learned"]
    session: str | None
    seq: int | None
    client: str | None


class MemoryItem(TypedDict):
    id: str
    scope: str
    content: str
    at: str
    source: MemorySource


class Recollection(TypedDict):
    items: list[MemoryItem]
    more: bool


class MemoryItems(TypedDict):
    items: list[MemoryItem]
    cursor: str | None


class Notes(TypedDict):
    path: str
    text: str | None
