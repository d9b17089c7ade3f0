"""What the methods of `methods.imports` return."""

from typing import Literal, TypedDict

from .sessions import Entry


class ImportedEntry(Entry):
    outcome: Literal["created", "extended", "unchanged"]
    added: int
    file: str


class Remark(TypedDict):
    file: str
    line: int | None
    message: str


class Imported(TypedDict):
    sessions: list[ImportedEntry]
    problems: list[Remark]
    notes: list[Remark]
