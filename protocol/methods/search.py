"""The methods that search all sessions, or one."""

from typing import Annotated, Literal

from ..results import search as results
from .declaration import (
    BranchFilter,
    CommitFilter,
    FileFilter,
    Folders,
    Limit,
    Name,
    Params,
    ProjectFilter,
    Query,
    ShortText,
    declared,
    doc,
)

Mode = Literal["words", "meaning", "best"]


@declared("session.recall")
class Recall(Params[results.Recalled], frozen=True):
    """The messages of one session that bear most on a question, best first. No word is required to match."""

    session: Name
    query: Query
    limit: Annotated[Limit, doc("At most this many.")] = 20


@declared("search")
class Search(Params[results.Hits], frozen=True):
    """The messages and records of all sessions, archived too, that match a query, best first."""

    query: Query
    limit: Annotated[Limit, doc("At most this many.")] = 20
    session: Annotated[Name | None, doc("Only in this session.")] = None
    role: Annotated[
        Literal["system", "user", "assistant", "tool", "record"] | None, doc("Only with this role, or only records.")
    ] = None
    agent: Annotated[ShortText | None, doc("Only of this agent: the message's, or else its session's.")] = None
    since: Annotated[ShortText | None, doc("Only with a timestamp at or after this time.")] = None
    before: Annotated[ShortText | None, doc("Only with a timestamp before this time.")] = None
    folders: Folders = None
    host: Annotated[ShortText | None, doc("Only in the sessions from this host.")] = None
    project: ProjectFilter = None
    branch: BranchFilter = None
    file: FileFilter = None
    commit: CommitFilter = None
    mode: Annotated[Mode, doc("`words` needs every word. See the [modes](search.md#modes).")] = "words"


@declared("session.footprint")
class Footprint(Params[results.Footprint], frozen=True):
    """The branches that a session was on, and the files and commits that it and its sub-agents changed and made."""

    session: Name
    limit: Annotated[Limit, doc("At most this many files, and as many commits.")] = 1000
