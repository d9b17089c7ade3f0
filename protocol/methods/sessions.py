"""The methods that write, find, read and change sessions."""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, field

from ..limits import LIST_ITEMS, NAME_CHARACTERS, TITLE_CHARACTERS
from ..results import sessions as results
from ..results.sessions import Status
from .declaration import (
    BranchFilter,
    CommitFilter,
    Count,
    Cursor,
    Fields,
    FileFilter,
    Folders,
    Limit,
    LiveSpans,
    Name,
    Once,
    PageSize,
    Params,
    PathText,
    ProjectFilter,
    ShortText,
    at_most,
    declared,
    doc,
)

_Statuses = Annotated[list[Status], at_most(100)]
# The filters of the selector, which several methods take.
Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
_Roles = Annotated[list[Role], Meta(max_length=4)]
KeyFilter = Annotated[
    Annotated[str, Meta(min_length=1, max_length=NAME_CHARACTERS)] | None,
    doc("Only those whose key matches this glob, such as `cron:*`. A cleared one goes by the key that it had."),
]
AgentFilter = Annotated[ShortText | None, doc("Only this agent's.")]
StatusFilter = Annotated[Status | _Statuses | None, doc("Only sessions in this state, or in these.")]
CwdFilter = Annotated[PathText | None, doc("Only those whose agent worked in this folder.")]
SinceFilter = Annotated[ShortText | None, doc("Only those whose last message is at or after this time, age or day.")]
BeforeFilter = Annotated[ShortText | None, doc("Only those whose last message is before this time, age or day.")]
ExpectedSeq = Annotated[Count | None, doc("A conflict if a message or a rewind lies after it.")]


@declared("session.append")
class Append(Params[results.Appended], frozen=True):
    """Store messages, all or nothing, and reply when they are on disk. An unknown key starts a session."""

    session: Name
    messages: Annotated[
        list[Fields],
        Meta(min_length=1, max_length=LIST_ITEMS, description="Oldest first. Each has a `role` and `content`."),
    ]
    expected_seq: ExpectedSeq = None
    settings: Annotated[Fields, doc("As for `session.configure`.")] = field(default_factory=dict[str, Any])
    once: Once = None
    client: Annotated[
        ShortText | None, doc("Who sends it, for `session.provenance`. The default is its program's name.")
    ] = None
    brief_of: Annotated[Name | None, doc("If this starts a session, begin it with the brief of that one.")] = None
    wake: Annotated[
        bool | None,
        doc("If false, no session is woken or started and no timer moves. A cleared key means its last session."),
    ] = None


@declared("session.rewind")
class Rewind(Params[results.Rewound], frozen=True):
    """Take messages back, or bring them back. They stay in the log, but are left out of reads, contexts and search."""

    session: Name
    last: Annotated[Count | None, doc("This many, from the end.")] = None
    after: Annotated[Count | None, doc("All after this `seq`.")] = None
    keep: LiveSpans = None
    expected_seq: ExpectedSeq = None
    once: Once = None


@declared("session.get")
class Get(Params[results.Entry], frozen=True):
    """A session's entry."""

    session: Name


@declared("session.describe")
class Describe(Params[results.Description], frozen=True):
    """A session's entry, its next timed transition, how full its context is, its own settings, and where it is from."""

    session: Name


@declared("session.timeline")
class Timeline(Params[results.Timeline], frozen=True):
    """A session's changes of state, its compactions and how its context grew, without reading its log."""

    session: Name
    limit: Annotated[Limit, doc("Only the latest so many of each.")] = 100


@declared("session.resolve")
class Resolve(Params[results.Entry], frozen=True):
    """Find the session that a person means."""

    name: Annotated[Name, doc("An id, a key, a unique id prefix, a unique title, or a key that was cleared.")]
    to_append: Annotated[
        bool, doc("Leave a new key free: match only given titles, and id prefixes of 6 hex digits or more.")
    ] = False
    folders: Folders = None


@declared("session.list")
class List(Params[results.Entries], frozen=True):
    """Entries, latest message first, archived included."""

    status: StatusFilter = None
    since: Annotated[ShortText | None, doc("Only those with a message at or after this time, age or day.")] = None
    before: Annotated[
        ShortText | None,
        doc("Only those whose last message is before this. With `since`: those with any message between the two."),
    ] = None
    limit: Annotated[Count, doc("The size of a page. 0 asks for the largest, 10,000.")] = 100
    cursor: Cursor = None
    cwd: CwdFilter = None
    parent: Annotated[Name | None, doc("Only this session's forks, moves and sub-agents.")] = None
    top_level: Annotated[bool, doc("Leave out sub-agents whose parents are in the store.")] = False
    detail: Annotated[bool, doc("Add `cwd`, `relation` and `subagents`, their number, to each entry.")] = False
    agent: AgentFilter = None
    folders: Folders = None
    key: KeyFilter = None
    host: Annotated[ShortText | None, doc("Only those from this host.")] = None
    project: ProjectFilter = None
    branch: BranchFilter = None
    file: FileFilter = None
    commit: CommitFilter = None
    on: Annotated[ShortText | None, doc("Only those with a message on this day, such as `yesterday` or a date.")] = None
    by_last_message: Annotated[
        bool, doc("With `on`, or both `since` and `before`: only those whose last message is in that period.")
    ] = False


@declared("folder.list")
class ListFolders(Params[results.FolderPage], frozen=True):
    """The folders that sessions work in, in order."""

    limit: PageSize = 1000
    cursor: Annotated[PathText | None, doc("From the page before.")] = None


@declared("session.read")
class Read(Params[results.Messages], frozen=True):
    """Messages, oldest first."""

    session: Name
    last: Annotated[Count | None, doc("Only this many, from the end.")] = None
    after: Annotated[Count | None, doc("Only those after this `seq`.")] = None
    limit: Annotated[Count | None, doc("At most this many.")] = None
    around: Annotated[Count | None, doc("The message with this `seq`, and `limit` (3) on each side.")] = None
    before: Annotated[Count | None, doc("With `last`: count back from just before this `seq`.")] = None
    branch: Annotated[
        bool, doc("With `around`: if a rewind took that message back, read its branch, marked `abandoned`.")
    ] = False
    role: Annotated[Role | _Roles | None, doc("Only messages with this role, or these. Counts are of those.")] = None
    tools: Annotated[bool, doc("If false, leave out tools' calls and results.")] = True


@declared("session.log")
class Log(Params[results.Lines], frozen=True):
    """A page of the log. Each message is in its latest version, and marked `abandoned` if a rewind took it back."""

    session: Name
    after: Annotated[Count, doc("Only lines after this `seq`.")] = 0
    through: Annotated[Count | None, doc("Only lines up to this `seq`.")] = None
    only: Annotated[Literal["messages", "events"] | None, doc("Only one kind of line.")] = None


@declared("session.archive")
class Archive(Params[results.Entry], frozen=True):
    """Archive a session and compress its log. During a compaction, this happens when it ends."""

    session: Name


@declared("session.restore")
class Restore(Params[results.Entry], frozen=True):
    """Make a session active and restart its idle clock. A cleared one gets its key back if that is free."""

    session: Name


@declared("session.clear", repeatable=False)
class Clear(Params[results.Entry], frozen=True):
    """Archive a session and free its key, so that the next message under that key starts anew."""

    session: Name


@declared("session.title")
class Title(Params[results.Entry], frozen=True):
    """Give a session a title."""

    session: Name
    title: Annotated[str, Meta(min_length=1, max_length=TITLE_CHARACTERS, description="Kept as one line.")]


@declared("session.pin")
class Pin(Params[results.Entry], frozen=True):
    """Keep a session from being archived by its timer, or keep one message in every context."""

    session: Name
    pinned: Annotated[bool, doc("False unpins.")] = True
    seq: Annotated[Count | None, doc("The message to pin, in place of the session.")] = None


@declared("session.configure")
class Configure(Params[results.OwnSettings], frozen=True):
    """Set on one session any of the [settings](settings.md) that a session can have."""

    session: Name
    settings: Annotated[Fields, doc("By name, spelled as in config.toml. Null unsets one.")]


@declared("session.fork", repeatable=False)
class Fork(Params[results.Entry], frozen=True):
    """Copy a conversation into a new session, which takes appends, and give the copy's entry."""

    session: Name
    at: Annotated[Count | None, doc("The last `seq` to copy.")] = None
    key: Annotated[Name | None, doc("A key for the copy.")] = None


@declared("session.provenance")
class Provenance(Params[results.Provenance], frozen=True):
    """Turn by turn: the client that sent it, the model, and the settings in force. And who wrote each summary."""

    session: Name
    after: Annotated[Count, doc("Only after this `seq`.")] = 0
    limit: PageSize = 1000
