"""Events: the log lines that are not messages, and the functions that parse and write one.

Each class is one `type` of line, which is its `tag`, and its fields are the line's. docs/file-format.md lists them.
A reader skips types that it does not know.
"""

from bisect import bisect_left
from operator import itemgetter
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from ...protocol.jsontext import Object
from ...protocol.results.memory import MemorySource
from ...protocol.results.records import DecisionStatus, DelegationStatus, Kind, TaskStatus, ThreadStatus, Verdict
from ...protocol.results.sessions import Status
from ...protocol.settings import check_request, in_lower_case_units
from ...protocol.times import parse_time
from .messages import Message
from .validation import parse

LOG_FORMAT = 1
Count = Annotated[int, Meta(ge=0, le=2**62)]
# Runs of lines, each as its first and last `seq`.
Spans = tuple[tuple[Count, Count], ...]
TitleRank = Annotated[int, Meta(ge=0, le=5)]
# How a session came from its parent. One that was moved to another agent holds only what was said there.
Relation = Literal["fork", "subagent", "move"]
# The settings that clear a session when a user's message comes.
FreshStartSetting = Literal["reset_at", "after_archive"]
ActionName = Literal["on_idle", "on_archive", "on_problem"]
# "dropped": config.toml no longer had the action. "imported": it was owed in the store that exported the log.
ActionOutcome = Literal["delivered", "dropped", "imported"]
# By kind of record: the statuses that it can be given.
_STATUSES = {
    "task": get_args(TaskStatus),
    "delegation": get_args(DelegationStatus),
    "flag": ("reviewed",),
    "record": get_args(DecisionStatus),
}


class Event(Struct, frozen=True, tag_field="type", omit_defaults=True):
    """The base of all events. A subclass must be direct, since that is how its tag is found."""


# The session itself: its lifecycle, names and settings.


class Header(Event, frozen=True, tag="session"):
    """A log's first line, which says whose log it is and where the session came from."""

    format: int
    id: str
    key: str | None = None
    agent: str | None = None
    parent_id: str | None = None
    relation: Relation | None = None
    # The last line of the parent's log that this session continues from.
    parent_seq: Count | None = None
    cwd: str | None = None
    # The session that had the key before, from which this one took over.
    previous: str | None = None
    # After a fresh start: that session and the last few before it, in which a resend's first try may be.
    left_behind: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    # The time by which it is ordered among the key's sessions, where that is not the line's.
    key_since: str | None = None
    # As in `Sourced`.
    repository: str | None = None

    def __post_init__(self) -> None:
        if self.key_since is not None:
            parse_time(self.key_since)


class StateChanged(Event, frozen=True, tag="state", rename={"source": "from"}):
    """A transition of the lifecycle, from the status `source` to the status `to`."""

    source: str
    to: Status
    reason: str
    # Of a timer: its length, where that was set, and when it fired. The line's own time is the deadline.
    after: str | None = None
    set_by: str | None = None
    fired_at: str | None = None

    def __post_init__(self) -> None:
        if self.fired_at is not None:
            parse_time(self.fired_at)


class Retimed(Event, frozen=True, tag="retimed"):
    """The finding that a session's times lie in the future. They count from this line's time instead.

    With `undone`, the clock has reached them after all, and they hold again.
    """

    undone: bool = False


class ArchiveRequested(Event, frozen=True, tag="archive_requested"):
    """A request to archive that came during a compaction. It is carried out when that ends."""

    reason: str


class Restored(Event, frozen=True, tag="restored"):
    """A `restore` of a session that was awake. It only restarts the idle timer."""


class Keyed(Event, frozen=True, tag="key"):
    """A change of the session's key. None frees the key."""

    key: str | None
    # The setting that freed it, for a fresh start.
    reason: FreshStartSetting | None = None


class Succeeded(Event, frozen=True, tag="succeeded"):
    """A note that the next session under this one's key has begun. Nothing passes from this one to any other."""


class Titled(Event, frozen=True, tag="title"):
    """A title that was given to the session. It replaces the one taken from its messages."""

    title: str


class Summarized(Event, frozen=True, tag="summary"):
    """The one-line summary that an imported index gave. It holds until the next turn."""

    summary: str


class Pinned(Event, frozen=True, tag="pin"):
    """The pinning or unpinning of the session. No timer archives a pinned one, and retention spares it."""

    pinned: bool


class MessagePinned(Event, frozen=True, tag="pin_message"):
    """The pinning or unpinning of a message. A pinned one is in every context."""

    # The message's `seq`.
    message: Count
    pinned: bool
    tokens: Count


class Configured(Event, frozen=True, tag="settings"):
    """The session's own settings from here on: all of them, not only those that changed."""

    settings: dict[str, Any]

    def __post_init__(self) -> None:
        self.settings.update(in_lower_case_units(self.settings))
        check_request(self.settings, "lifecycle", "compaction")
        if None in self.settings.values():
            raise ValueError("a setting is null")


# What is in the conversation and its context.


class Compacted(Event, frozen=True, tag="compaction"):
    """A finished compaction. In contexts, its summary replaces the messages before the `seq` `kept_from`."""

    summary: str
    kept_from: Count
    # The last line that the compaction saw.
    through: Count
    # The size of the context.
    tokens_before: Count
    tokens_after: Count
    summarizer: str
    summary_limit: str
    # The last exchange alone was too large to keep whole, so contexts cut it to this many tokens.
    clip: Count | None = None
    # Why the chosen summarizer did not write it.
    fallback: str | None = None


class CompactionFailed(Event, frozen=True, tag="compaction_failed"):
    """An attempt to compact that made no summary."""

    error: str


class Rewound(Event, frozen=True, tag="rewind"):
    """A rewind: of the messages from the `seq` `since` on, exactly those in these spans are now taken back."""

    spans: Spans
    # The size of the conversation that remains.
    messages: Count
    tokens: Count
    # What was taken back before this stays so, and is not repeated.
    since: Count = 0
    # What lists are to show in place of text that is taken back. "" is nothing, and None is no change.
    title: str | None = None
    summary: str | None = None
    # How good that title is: a `Rank`.
    title_rank: TitleRank | None = None

    def applied_to(self, before: Spans) -> Spans:
        """All the spans that are taken back after it, in order, given those before it."""
        kept_count = bisect_left(before, self.since, key=itemgetter(0))
        return before[:kept_count] + tuple(sorted(span for span in self.spans if span[0] >= self.since))


class Gap(Event, frozen=True, tag="gap"):
    """A placeholder for a line that damage destroyed. `set_aside` names the quarantined file with the bad bytes."""

    set_aside: str | None = None


# Imports, and agents' transcripts.


class Imported(Event, frozen=True, tag="import"):
    """The origin of an imported conversation. `sources` are the ids by which it is known if it is imported again."""

    format: str
    sources: tuple[str, ...]
    file: str | None = None
    # What an account's export gave as its title, and as the time of its last change.
    title: str | None = None
    updated: str | None = None

    def __post_init__(self) -> None:
        if self.updated is not None:
            parse_time(self.updated)


class Pulled(Event, frozen=True, tag="pulled"):
    """A note that the lines so far were copied from the store of another machine, which is called `host` here."""

    host: str


class SourceRecord(Event, frozen=True, tag="source_record"):
    """A record of an imported transcript that is no turn of the conversation, as it was written."""

    record: dict[str, Any]
    # The record's type, if that is one that we do not understand.
    unknown: str | None = None
    # The tokens of a request to a model that left no reply in the conversation.
    usage: dict[str, Any] | None = None
    # With `unknown`, what a later reader needs besides: the record's line in the transcript, and the reader's state.
    line: Count | None = None
    state: dict[str, Any] | None = None


class AgentCompacted(Event, frozen=True, tag="agent_compaction"):
    """A compaction that the agent made of its own context. Ours are built from the whole log regardless."""

    # The id of its record in the agent's transcript.
    id: str
    summary: str
    usage: dict[str, Any] | None = None


class Amended(Event, frozen=True, tag="amend"):
    """A new version of an earlier message: `message` supersedes the one whose `seq` is `of`."""

    of: Count
    message: dict[str, Any]
    # These two are of the version before, so that the session's totals can be corrected.
    tokens: Count
    usage: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        parse(self.message, Message)


class Sourced(Event, frozen=True, tag="source"):
    """What an agent's transcript says about its session. `id` is the agent's own, and `parent_id` is ours."""

    agent: str
    id: str
    cwd: str | None = None
    parent_id: str | None = None
    relation: Relation | None = None
    title: str | None = None
    key: str | None = None
    # When the file began, which for a fork is later than its first message.
    created: str | None = None
    # If `cwd` was in a git repository when it was looked at: that one's main folder, and the top of the worktree.
    repository: str | None = None
    worktree: str | None = None
    # The git branches that the agent has named, the latest last.
    branches: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.created is not None:
            parse_time(self.created)


class Bookmark(Struct, frozen=True):
    """A position in an agent's transcript from which reading can resume. It is part of a `Cursor`."""

    # The byte of a file or the row of a database, and the number of the line there.
    offset: Count
    line: Count
    # A fingerprint of what comes before it.
    fingerprint: str
    # The reader's state there.
    state: dict[str, Any]
    # What is read from there on is compared with the log's lines after this `seq`.
    after: Count = 0


class Remainder(Struct, frozen=True):
    """What the lines that a `Reread` leaves add up to. The fields are `Session`'s."""

    title: str | None
    title_source: Literal["prompt", "given"] | None
    summary: str
    model: str | None
    usage: tuple[Count, Count]
    unknown: dict[str, Count]
    last_message_at: str
    title_rank: TitleRank | None = None

    def __post_init__(self) -> None:
        parse_time(self.last_message_at)


class Cursor(Event, frozen=True, tag="cursor"):
    """A record of how far an agent's transcript has been read. It is the last line of the batch that it covers.

    The log has all that was at `place` when that had the version `stamp`.
    """

    place: str
    stamp: str
    bookmark: Bookmark | None = None
    # The version of the agent's reader.
    reader: Count = 1
    # The place has turned out to hold another conversation, and is the session's no longer.
    disowned: bool = False
    # The place is on this other machine, so no file here is meant, whatever its path.
    host: str | None = None


class Reread(Event, frozen=True, tag="reread"):
    """A new reading of an agent's transcript, by the version `reader` of its reader.

    It withdraws the lines that were misread or are out of place. A `Rewound` event and their new versions follow.
    """

    reader: Count
    # The transcript was gone, so only the unknown records that the log has kept were read.
    from_log: bool = False
    # The messages and the transcript's events in these spans count no longer.
    superseded: Spans = ()
    # What the lines that stay add up to. None if nothing has changed.
    remainder: Remainder | None = None


class Superseded(Event, frozen=True, tag="superseded"):
    """What reads and exports show in place of a line that a `Reread` has withdrawn."""


class WrittenOut(Event, frozen=True, tag="written"):
    """A record of a transcript that we wrote for an agent. It lists the messages by the ids that they have there."""

    # By id: the message's `seq` in this log, or 0.
    messages: dict[str, Count]
    # By id, for messages from before a move: the session that holds it, and its `seq` there.
    earlier: dict[str, tuple[str, Count]] = msgspec.field(default_factory=dict[str, tuple[str, Count]])


class RewoundEarlier(Event, frozen=True, tag="rewind_earlier"):
    """A rewind that reached back past a move, into the log of an earlier session."""

    # That session's id, and the `seq` from which everything is taken back. None undoes the rewind.
    since: tuple[str, Count] | None


# Conversations that are kept for a framework.


class Bound(Event, frozen=True, tag="binding"):
    """A binding: the session holds the conversation that a framework calls `name` in the namespace `space`."""

    space: str
    name: str
    # The `seq` at which the binding began.
    since: Count
    value: Any = None
    group: str | None = None
    # The time to order it by, where that is not the line's.
    at: str | None = None

    def __post_init__(self) -> None:
        if self.at is not None:
            parse_time(self.at)


class Unbound(Event, frozen=True, tag="unbound"):
    """The end of the session's binding."""


class AgentRecord(Event, frozen=True, tag="agent_record"):
    """A line of an agent's transcript, kept to be given back. It is text, so that nothing in it can change."""

    text: str
    # Whether the same text must not be kept twice.
    distinct: bool = False


# Records of the work, and what memory has learned from it.


class Recorded(Event, frozen=True, tag="record"):
    """A record that a caller added to the session, such as a decision, a task or a flag."""

    id: str
    kind: Kind
    content: str
    confidence: float | None = None
    tags: tuple[str, ...] = ()
    parent_id: str | None = None
    thread: str | None = None
    # If this is a copy: the session that this one was forked from, or whose brief it began with.
    carried_from: str | None = None
    # The id of the decision that it replaces.
    supersedes: str | None = None


class Delegated(Event, frozen=True, tag="delegation"):
    """A task that the agent `by` handed to the agent `to`."""

    id: str
    by: str
    to: str
    task: str


class StatusSet(Event, frozen=True, tag="record_status"):
    """A new status of a decision, task, flag or delegation."""

    id: str
    kind: str
    # The `seq` of the line that added the item, and of the line with its status before.
    of: Count
    previous: Count
    status: str
    # For a flag the verdict, and for a delegation what came back.
    note: str | None = None
    superseded_by: str | None = None

    def __post_init__(self) -> None:
        if self.status not in _STATUSES.get(self.kind, ()):
            raise ValueError("that kind has no such status")


class Checkpointed(Event, frozen=True, tag="checkpoint"):
    """A snapshot of an agent's work in progress, from which it can resume."""

    task: str | None = None
    last_tool: str | None = None
    state: Any = None
    # The `seq` of the checkpoint before, or 0.
    previous: Count = 0


class Ended(Event, frozen=True, tag="ended"):
    """The outcome of the session's work. It holds until the next message."""

    outcome: Literal["interrupted", "completed"]
    note: str | None = None


class Assembled(Event, frozen=True, tag="assembly"):
    """A record of what went into one context or brief."""

    id: str
    of: Literal["context", "brief"]
    budget: Count
    tokens: Count
    # The lines that went in.
    seqs: Spans
    agent: str | None = None
    recalled: tuple[Count, ...] = ()
    summarized: bool = False
    memories: tuple[str, ...] = ()
    notes: str | None = None


class Feedback(Event, frozen=True, tag="feedback"):
    """A verdict on the context or brief whose `Assembled` event has the id `assembly`."""

    id: str
    assembly: str
    verdict: Verdict
    note: str | None = None


class LearningDue(Event, frozen=True, tag="learning_due"):
    """A note that the session was archived, and that memory has yet to learn from it for this scope."""

    scope: str
    # It was archived before memory first heard of it, as an old transcript is. Those can come by the thousand.
    is_backlog: bool = False


class Learned(Event, frozen=True, tag="learned"):
    """A note that memory has learned from the log up to the `seq` `through`. `items` are what it keeps of that."""

    through: Count
    items: tuple[str, ...]


# Actions.


class ActionDue(Event, frozen=True, tag="action_due", rename={"source": "from"}):
    """A note that an action is owed, with what its command is to be told. The problems' log has these too.

    The command itself is never in a log. `key`, `agent` and `project` choose it from config.toml, at each try.
    """

    # The id by which a command can tell a repeat.
    event: str
    action: ActionName
    reason: str
    key: str | None = None
    agent: str | None = None
    # Either the transition, or what went wrong.
    source: str | None = None
    to: str | None = None
    problem: str | None = None
    project: str | None = None


class ActionsSettled(Event, frozen=True, tag="actions_settled"):
    """A note that the actions which fell due up to the `seq` `through` are no longer owed."""

    through: Count
    outcome: ActionOutcome


# Events of the system logs, which belong to no session.


class Remembered(Event, frozen=True, tag="remember"):
    """A new item of memory, in memory's log."""

    id: str
    scope: str
    content: str
    source: MemorySource


class Forgotten(Event, frozen=True, tag="forget"):
    """The removal of an item of memory, in memory's log."""

    id: str
    # It was a decision that no longer stands. Unlike what a person has memory forget, it can be learned again.
    is_withdrawn: bool = False
    # Once the item is erased, this event stands in place of its `Remembered`, with a hash of its scope and text.
    digest: str | None = None


class ThreadSet(Event, frozen=True, tag="thread"):
    """A new status of a thread of records, in the threads' log."""

    name: str
    status: ThreadStatus
    note: str | None = None


class Generation(Event, frozen=True, tag="generation"):
    """One version of the daemon's settings, in the settings' log. A message names it by `hash`."""

    hash: str
    settings: dict[str, Any]


class Trashed(Event, frozen=True, tag="trashed"):
    """A deleted session, in the trash's log. `entry` is what lists show of it, and it was read from `files`."""

    id: str
    entry: dict[str, Any]
    files: tuple[str, ...] = ()
    by_retention: bool = False
    # Nobody deleted it, and its log is not in the trash: it was found to be gone.
    is_lost: bool = False
    # How it came from the `parentId` of its entry.
    relation: Relation | None = None
    # It is a sub-agent that went because its parent did, and so comes back with that.
    is_with_parent: bool = False


class Tombstone(Event, frozen=True, tag="tombstone"):
    """A marker that keeps a deleted session from being imported again, in the tombstones' log."""

    # A hash of something that the session was known by.
    mark: str
    # "undone" lifts an earlier tombstone.
    cause: Literal["asked", "retention", "undone"]
    # A hash of the session's id.
    session: str


class PullMark(Event, frozen=True, tag="pull_mark"):
    """How far one session of a host has been pulled, in the pulls' log."""

    host: str
    # A hash of its id there, and the version that it had. An empty one lifts the mark.
    of: str
    version: str
    # A hash of the id of the session here that it went into, or whose deletion kept it out.
    session: str
    # Its last line that was pulled, and that line's fingerprint.
    through: Count = 0
    tip: str = ""
    # It was kept out by a session that could still be brought back.
    is_in_trash: bool = False


class BackedUp(Event, frozen=True, tag="backup"):
    """A backup that was written to `path`, in the backups' log."""

    path: str


class ProblemNoted(Event, frozen=True, tag="problem"):
    """The start or the end of one of the daemon's problems, in the problems' log. `mark` is a hash of its text."""

    mark: str
    is_over: bool = False


class Followed(Event, frozen=True, tag="follow"):
    """A path to follow, in the follow list's log. With `agent`, it is one of that agent's folders."""

    path: str
    agent: str | None = None


class Unfollowed(Event, frozen=True, tag="unfollow"):
    """The removal of a path from the follow list, in that list's log."""

    path: str


# The events that come from an agent's transcript, as its messages do.
TRANSCRIPT_EVENTS = ("source_record", "agent_compaction")
_CLASS_BY_TYPE = {event_class.__struct_config__.tag: event_class for event_class in Event.__subclasses__()}


def fields_of(event: Event) -> Object:
    """The event as the fields of a line, without `seq` and `timestamp`."""
    return msgspec.to_builtins(event)


def event_in(line: Object) -> Event | None:
    """Parse a line that is no message. Returns None if its type is unknown."""
    event_class = _CLASS_BY_TYPE.get(line["type"])
    return parse(line, event_class) if event_class else None
