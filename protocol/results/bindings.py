"""What the methods of `methods.bindings` return."""

from typing import Any, TypedDict


class Binding(TypedDict):
    name: str
    session: str
    revision: str
    since: int
    at: str
    value: Any


class Bindings(TypedDict):
    bindings: list[Binding]
    cursor: str | None


class Committed(TypedDict):
    session: str
    revision: str


class Located(TypedDict):
    session: str
    seq: int
