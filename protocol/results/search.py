"""What the methods of `methods.search` return."""

from typing import Literal, NotRequired, TypedDict

from .sessions import Line

MatchKind = Literal["all", "some", "meaning"]


class Recalled(TypedDict):
    """The messages of one session that bear on a question.

    `partial` says that the session's embeddings have yet to catch up.
    """

    messages: list[Line]
    partial: bool


class Hit(TypedDict):
    """A message or a record that matches a query.

    `match` says whether it has `all` of the query's words, `some` of them, or is near in `meaning`.
    `matches` are `[start, end]` in the snippet's characters. `record` is its id, if the hit is a record.
    `abandoned` marks a message that a rewind took back, and `status` a decision that no longer stands. Both come last.
    """

    session: str
    seq: int
    match: MatchKind
    snippet: str
    matches: list[list[int]]
    role: str
    timestamp: str
    title: str | None
    key: str | None
    agent: str | None
    project: str | None
    record: NotRequired[str]
    abandoned: NotRequired[bool]
    status: NotRequired[str]


class Hits(TypedDict):
    """The outcome of a search.

    `partial` says that the index is still being rebuilt, or that embeddings have yet to catch up.
    """

    hits: list[Hit]
    partial: bool


class ChangedFile(TypedDict):
    """A file, by its path in the repository's main folder. `session` and `seq` name a result that changed it."""

    path: str
    session: str
    seq: int


class Commit(TypedDict):
    """A commit, and the result of the call that made it.

    `hash` is as long as the agent saw it, and null if it never did.
    """

    hash: str | None
    subject: str
    branch: str | None
    session: str
    seq: int


class Footprint(TypedDict):
    """What a session did.

    The latest branch is the last. `more` says that the limit has left some out, and `partial` that a rebuild of the
    index may have.
    """

    project: str | None
    branches: list[str]
    files: list[ChangedFile]
    commits: list[Commit]
    more: bool
    partial: bool
