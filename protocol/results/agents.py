"""What the methods of `methods.agents` return."""

from typing import TypedDict

from .sessions import Entry


class WrittenFile(TypedDict):
    messages: int
    tokens: int
    summarized: bool


class Resumable(TypedDict):
    session: Entry
    agent: str | None
    commands: list[list[str]] | None
    cwd: str | None
    path: str | None
    written: WrittenFile | None
    followed: bool


class Place(TypedDict):
    agent: str | None
    path: str
    exists: bool
    sessions: int


class Followed(TypedDict):
    followed: list[Place]
    problems: list[str]


class Unfollowed(TypedDict):
    unfollowed: list[Place]
