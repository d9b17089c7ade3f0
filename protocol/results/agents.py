"""What the methods of `methods.agents` return."""

from typing import NotRequired, TypedDict

from .sessions import Entry


class WrittenFile(TypedDict):
    """What went into a transcript that was written for an agent. `in_place_of` is its own, which lacks messages."""

    messages: int
    tokens: int
    summarized: bool
    in_place_of: NotRequired[str]


class Resumable(TypedDict):
    """A conversation that an agent can resume.

    `commands` are lists of arguments, to run in order in `cwd`; the last opens the agent. `written` is null if the
    file was there.
    """

    session: Entry
    agent: str | None
    commands: list[list[str]] | None
    cwd: str | None
    path: str | None
    written: WrittenFile | None
    followed: bool


class Place(TypedDict):
    """A folder or file that is followed."""

    agent: str | None
    path: str
    exists: bool
    sessions: int


class Followed(TypedDict):
    """The places that are followed, and their problems."""

    followed: list[Place]
    problems: list[str]


class Unfollowed(TypedDict):
    """The places that a call stopped following."""

    unfollowed: list[Place]
