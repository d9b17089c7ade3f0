"""The log lines that are not messages. A reader passes over types that it does not know."""

from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from ...protocol.jsontext import Object
from ...protocol.results.memory import MemorySource
from ...protocol.results.records import DelegationStatus, Kind, TaskStatus, ThreadStatus, Verdict
from ...protocol.results.sessions import Status
from ...protocol.settings import check_request
from ...protocol.times import parse_time
from .messages import Message
from .validation import BadField, parse

LOG_FORMAT = 1
Count = Annotated[int, Meta(ge=0, le=2**62)]
Spans = tuple[tuple[Count, Count], ...]
# How a session came of its parent. One that was moved to another agent holds only what was said there.
Relation = Literal["fork", "subagent", "move"]
_STATUSES = {"task": get_args(TaskStatus), "delegation": get_args(DelegationStatus), "flag": ("reviewed",)}


class Event(Struct, frozen=True, tag_field="type", omit_defaults=True):
    pass


class Header(Event, frozen=True, tag="session"):
    """A log's first line."""

    format: int
    id: str
    key: str | None = None
    agent: str | None = None
    parent_id: str | None = None
    relation: Relation | None = None
    # The parent's last line that it goes on from.
    parent_seq: Count | None = None
    cwd: str | None = None


class StateChanged(Event, frozen=True, tag="state", rename={"source": "from"}):
    source: str
    to: Status
    reason: str


class ArchiveRequested(Event, frozen=True, tag="archive_requested"):
    """Asked for during a compaction, and carried out when that ends."""

    reason: str


class Restored(Event, frozen=True, tag="restored"):
    """A `restore` of a session that was awake: it only restarts the idle clock."""


class Keyed(Event, frozen=True, tag="key"):
    key: str | None


class Titled(Event, frozen=True, tag="title"):
    title: str


class Summarized(Event, frozen=True, tag="summary"):
    """The one-line summary that an imported index gave. It stands until the next turn."""

    summary: str


class Pinned(Event, frozen=True, tag="pin"):
    pinned: bool


class MessagePinned(Event, frozen=True, tag="pin_message"):
    message: Count
    pinned: bool
    tokens: Count


class Configured(Event, frozen=True, tag="settings"):
    """All that the session sets from here on."""

    settings: dict[str, Any]

    def __post_init__(self) -> None:
        check_request(self.settings, "lifecycle", "compaction")
        if None in self.settings.values():
            raise ValueError("a setting is null")


class Compacted(Event, frozen=True, tag="compaction"):
    """The summary stands for the messages before `kept_from`. It saw the log up to `through`."""

    summary: str
    kept_from: Count
    through: Count
    tokens_before: Count
    tokens_after: Count
    summarizer: str
    summary_limit: str
    # The last exchange alone was too large to keep whole, so contexts cut it to this many tokens.
    clip: Count | None = None
    # Why the chosen summarizer did not write it.
    fallback: str | None = None


class CompactionFailed(Event, frozen=True, tag="compaction_failed"):
    error: str


class Rewound(Event, frozen=True, tag="rewind"):
    """From here on, exactly the messages in these spans of `seq` are taken back.

    `messages` and `tokens` are what the conversation then comes to.
    """

    spans: Spans
    messages: Count
    tokens: Count


class Gap(Event, frozen=True, tag="gap"):
    """Stands in for a line that damage destroyed. `set_aside` names the file with the bad bytes."""

    set_aside: str | None = None


class Imported(Event, frozen=True, tag="import"):
    """`sources` are the marks by which the same conversation is known if it is imported again."""

    format: str
    sources: tuple[str, ...]
    file: str | None = None


class SourceRecord(Event, frozen=True, tag="source_record"):
    """A record of an imported transcript that is no turn of the conversation, as it was written."""

    record: dict[str, Any]
    # Its type, if we do not know what that means.
    unknown: str | None = None


class AgentCompacted(Event, frozen=True, tag="agent_compaction"):
    """The agent compacted its own context. Ours are built from the whole log regardless. `id` is its record's."""

    id: str
    summary: str
    usage: dict[str, Any] | None = None


class Amended(Event, frozen=True, tag="amend"):
    """`message` supersedes the one with the seq `of`. `tokens` and `usage` are those of the version before."""

    of: Count
    message: dict[str, Any]
    tokens: Count
    usage: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        parse(self.message, Message)


class Sourced(Event, frozen=True, tag="source"):
    """What an agent's transcript says of itself. `id` is the agent's own, and `parent_id` is ours."""

    agent: str
    id: str
    cwd: str | None = None
    parent_id: str | None = None
    relation: Relation | None = None
    title: str | None = None
    key: str | None = None
    # When the file began, which for a fork is later than its first message.
    created: str | None = None

    def __post_init__(self) -> None:
        if self.created is not None:
            parse_time(self.created)


class Bookmark(Struct, frozen=True):
    """Where reading can begin again: at this byte or row, which is this line, with the reader in this state."""

    offset: Count
    line: Count
    # Of what comes before it.
    fingerprint: str
    state: dict[str, Any]
    # What is read from there on is compared with the log's lines after this `seq`.
    after: Count = 0


class Cursor(Event, frozen=True, tag="cursor"):
    """The log has all that was at this place when that had this stamp. It ends the batch that it covers."""

    place: str
    stamp: str
    bookmark: Bookmark | None = None


class WrittenOut(Event, frozen=True, tag="written"):
    """We wrote a transcript for the agent. Its messages are listed by the ids that they have there."""

    # The `seq` of each in this log, or 0.
    messages: dict[str, Count]
    # Of those from before a move: the session and the `seq`.
    earlier: dict[str, tuple[str, Count]] = msgspec.field(default_factory=dict[str, tuple[str, Count]])


class RewoundEarlier(Event, frozen=True, tag="rewind_earlier"):
    """A rewind reached behind a move, and took back all from this session's `seq` on. Null undoes that."""

    since: tuple[str, Count] | None


class Bound(Event, frozen=True, tag="binding"):
    """The session holds the conversation that a framework has this name for, and has since the `seq` `since`."""

    space: str
    name: str
    since: Count
    value: Any = None
    group: str | None = None
    # The time to order it by, where that is not the line's.
    at: str | None = None

    def __post_init__(self) -> None:
        if self.at is not None:
            parse_time(self.at)


class Unbound(Event, frozen=True, tag="unbound"):
    pass


class AgentRecord(Event, frozen=True, tag="agent_record"):
    """A line of an agent's transcript, kept to be given back. It is text, so that nothing in it can change."""

    text: str
    distinct: bool = False


class Recorded(Event, frozen=True, tag="record"):
    id: str
    kind: Kind
    content: str
    confidence: float | None = None
    tags: tuple[str, ...] = ()
    parent_id: str | None = None
    thread: str | None = None
    # The session whose brief this one began with, if it is a copy of a record that stood there.
    carried_from: str | None = None


class Delegated(Event, frozen=True, tag="delegation"):
    id: str
    by: str
    to: str
    task: str


class StatusSet(Event, frozen=True, tag="record_status"):
    """Of the task, flag or delegation at the `seq` `of`. `previous` is the line with the status before."""

    id: str
    kind: str
    of: Count
    previous: Count
    status: str
    # For a flag the verdict, and for a delegation what came back.
    note: str | None = None

    def __post_init__(self) -> None:
        if self.status not in _STATUSES.get(self.kind, ()):
            raise ValueError("that kind has no such status")


class Checkpointed(Event, frozen=True, tag="checkpoint"):
    task: str | None = None
    last_tool: str | None = None
    state: Any = None
    previous: Count = 0


class Ended(Event, frozen=True, tag="ended"):
    """It holds until the next message."""

    outcome: Literal["interrupted", "completed"]
    note: str | None = None


class Assembled(Event, frozen=True, tag="assembly"):
    id: str
    of: Literal["context", "brief"]
    budget: Count
    tokens: Count
    seqs: Spans
    agent: str | None = None
    recalled: tuple[Count, ...] = ()
    summarized: bool = False
    memories: tuple[str, ...] = ()
    notes: str | None = None


class Feedback(Event, frozen=True, tag="feedback"):
    id: str
    assembly: str
    verdict: Verdict
    note: str | None = None


class LearningDue(Event, frozen=True, tag="learning_due"):
    scope: str


class Learned(Event, frozen=True, tag="learned"):
    """Memory has these items of the log up to `through`."""

    through: Count
    items: tuple[str, ...]


class Remembered(Event, frozen=True, tag="remember"):
    """In memory's log."""

    id: str
    scope: str
    content: str
    source: MemorySource


class Forgotten(Event, frozen=True, tag="forget"):
    id: str


class ThreadSet(Event, frozen=True, tag="thread"):
    """In the threads' log."""

    name: str
    status: ThreadStatus
    note: str | None = None


class Generation(Event, frozen=True, tag="generation"):
    """In the settings' log."""

    hash: str
    settings: dict[str, Any]


class Trashed(Event, frozen=True, tag="trashed"):
    """In the trash's log: what is shown of a session there, and the files that it was read from."""

    id: str
    entry: dict[str, Any]
    files: tuple[str, ...] = ()
    by_retention: bool = False
    # Nobody deleted it, and its log is not in the trash: it was found to be gone.
    is_lost: bool = False


class Tombstone(Event, frozen=True, tag="tombstone"):
    """`mark` is a hash of something that a deleted session was known by."""

    mark: str
    cause: Literal["asked", "retention", "undone"]
    # A hash of its id.
    session: str


class BackedUp(Event, frozen=True, tag="backup"):
    """In the backups' log."""

    path: str


class Followed(Event, frozen=True, tag="follow"):
    """In the follow list's log. With `agent`, the path is one of that agent's folders."""

    path: str
    agent: str | None = None


class Unfollowed(Event, frozen=True, tag="unfollow"):
    path: str


_BY_TYPE = {kind.__struct_config__.tag: kind for kind in Event.__subclasses__()}


def fields_of(event: Event) -> Object:
    return msgspec.to_builtins(event)


def event_in(line: Object) -> Event | None:
    kind = _BY_TYPE.get(line["type"])
    return parse(line, kind) if kind else None


def amended(line: Object, amendment: Object) -> Object:
    """A message's line in the version that an `amend` event gives it. It keeps its place and its time."""
    if "role" not in line:
        return line
    message = amendment["message"]
    ours = {name: value for name, value in line.get("_sd", {}).items() if name == "at"} | message.get("_sd", {})
    return (
        {"seq": 0, **message} | {"seq": line["seq"], "timestamp": line["timestamp"]} | ({"_sd": ours} if ours else {})
    )


class _Ours(Struct):
    at: str | None = None


class _Envelope(Struct):
    seq: Annotated[int, Meta(ge=1)]
    timestamp: str
    type: str | None = None
    ours: _Ours | None = msgspec.field(name="_sd", default=None)


def check_line(line: Any) -> Object:
    """The line, if every rule that reads a log can rely on it. Raises `Invalid` otherwise."""
    envelope = parse(line, _Envelope)
    try:
        parse_time(envelope.timestamp)
        if envelope.ours and "at" in line["_sd"]:
            parse_time(envelope.ours.at or "")
    except ValueError as error:
        raise BadField("timestamp", str(error)) from None
    if "role" in line:
        parse(line, Message)
    elif envelope.type is None:
        raise BadField("", "has neither a role nor a type")
    else:
        event_in(line)
    return line


def counts_from(line: Object | Message) -> int:
    """The time that a line has for the timers: its arrival, where that differs from its timestamp."""
    ours: Object = line.get("_sd") or {}
    return parse_time(ours.get("at") or line.get("timestamp") or "")
