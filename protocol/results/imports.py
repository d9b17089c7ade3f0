"""What the methods of `methods.imports` return."""

from typing import Literal, TypedDict

from .sessions import Entry


class ImportedEntry(Entry):
    """A session's entry, with what an import did to it."""

    outcome: Literal["created", "extended", "unchanged"]
    added: int
    file: str


class Remark(TypedDict):
    """A problem or a note about an imported file."""

    file: str
    line: int | None
    message: str


class Imported(TypedDict):
    """The outcome of an import."""

    sessions: list[ImportedEntry]
    problems: list[Remark]
    notes: list[Remark]
