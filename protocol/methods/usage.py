"""The method that reports tokens and their cost."""

from typing import Annotated

from ..results import usage as results
from ..results.usage import Grouping
from .declaration import (
    BranchFilter,
    CommitFilter,
    FileFilter,
    Folders,
    Limit,
    Name,
    Params,
    ProjectFilter,
    ShortText,
    declared,
    doc,
)
from .sessions import AgentFilter


@declared("usage.report")
class ReportUsage(Params[results.UsageReport], frozen=True):
    """The tokens that were used, and what they cost at the API's list prices. Sub-agents count toward their parent."""

    by: Annotated[Grouping, doc("What each row is for. Days come in order, and the others dearest first.")] = "day"
    since: Annotated[ShortText | None, doc("Only what was used at or after this time.")] = None
    before: Annotated[ShortText | None, doc("Only what was used before this time.")] = None
    session: Annotated[Name | None, doc("Only this session, with its sub-agents.")] = None
    agent: AgentFilter = None
    host: Annotated[ShortText | None, doc("Only the sessions from this host.")] = None
    project: ProjectFilter = None
    branch: BranchFilter = None
    file: FileFilter = None
    commit: CommitFilter = None
    folders: Folders = None
    time_zone: Annotated[
        ShortText | None,
        doc("The zone of the days, such as `Europe/Berlin` or `+02:00`. The default is the daemon's."),
    ] = None
    limit: Annotated[Limit, doc("At most this many rows: the latest days, or the dearest of the others.")] = 10_000
