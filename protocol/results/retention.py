"""What the methods of `methods.retention` return."""

from typing import TypedDict

from .sessions import Entry


class TrashedEntry(Entry):
    deletedAt: str | None


class Trash(TypedDict):
    sessions: list[TrashedEntry]
    cursor: str | None


class Relative(TypedDict):
    id: str
    relation: str


class Left(TypedDict):
    sessions: list[Relative]
    backups: list[str]
    files: list[str]


class Purged(TypedDict):
    purged: list[str]
    memories: int
    left: Left


class Retired(TypedDict):
    id: str
    title: str | None
    bytes: int
    reason: str


class Cleaned(TypedDict):
    trashed: list[Retired]
    erased: list[Retired]
    spared: list[Retired]
    bytes_before: int
    bytes_after: int
