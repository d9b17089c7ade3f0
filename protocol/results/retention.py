"""What the methods of `methods.retention` return."""

from typing import TypedDict

from .sessions import Entry


class TrashedEntry(Entry):
    """The entry of a session in the trash."""

    deletedAt: str | None


class Trash(TypedDict):
    """A page of the trash."""

    sessions: list[TrashedEntry]
    cursor: str | None


class Relative(TypedDict):
    """A session that is related to a purged one."""

    id: str
    relation: str


class Left(TypedDict):
    """What may still hold the text of purged sessions."""

    sessions: list[Relative]
    backups: list[str]
    files: list[str]


class Purged(TypedDict):
    """The outcome of a purge.

    `left` is what may still hold their text.
    """

    purged: list[str]
    memories: int
    left: Left


class Retired(TypedDict):
    """A session that retention picked, and why."""

    id: str
    title: str | None
    bytes: int
    reason: str


class Cleaned(TypedDict):
    """The outcome of applying retention."""

    trashed: list[Retired]
    erased: list[Retired]
    spared: list[Retired]
    bytes_before: int
    bytes_after: int
