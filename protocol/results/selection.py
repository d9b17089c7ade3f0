"""What the methods of `methods.selection` return."""

from typing import Literal, TypeAlias, TypedDict

from .sessions import Entry

Verb: TypeAlias = Literal["archive", "restore", "clear", "delete"]


class Choice(TypedDict):
    """A session that a selector chose.

    `spared` is the reason to leave it as it is, if there is one. `subagents` is how many would be deleted with it.
    """

    session: Entry
    spared: str | None
    subagents: int
    stamp: str


class Choices(TypedDict):
    """A page of the sessions that a selector chose.

    `already` counts those that are left out since they need no change. So a page may be empty, and have a `cursor`.
    """

    choices: list[Choice]
    already: int
    cursor: str | None


class Applied(TypedDict):
    """A chosen session afterwards.

    `spared` is the reason if it was left as it was.
    """

    session: Entry
    spared: str | None
