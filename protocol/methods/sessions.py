"""The methods about sessions, contexts, search, agents and the daemon."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from . import continuity, results, upkeep
from .agents import AgentName, Target
from .declaring import METHODS, Count, Limit, Name, Once, Params, Query, declared, doc
from .limits import KEY_CHARACTERS, TITLE_CHARACTERS
from .results import Status

# Whoever lists the methods must find those too.
__all__ = ["METHODS", "Params", "continuity", "upkeep"]

Progress = Annotated[bool, Meta(description="Send `progress` notifications, `{done, total}` in bytes.")]
Environment = Annotated[
    dict[str, str] | None,
    Meta(description="`HOME`, and the variables that move agents' folders. The default is the daemon's."),
]
ExpectedSeq = Annotated[Count | None, Meta(description="A conflict if a message or a rewind lies after it.")]
Kept = Annotated[
    list[tuple[Count, Count]] | None,
    Meta(description="Spans of `seq`, `[first, last]`: exactly the messages in them are live from now on."),
]
Space = Annotated[str, Meta(min_length=1, max_length=200, description="The framework, or one use of it.")]
BoundName = Annotated[str, Meta(max_length=KEY_CHARACTERS, description="The framework's name for the conversation.")]
ExpectedRevision = Annotated[str | None, Meta(description='A conflict unless it has this one, or with "" none.')]
_ENTRY = "its entry"


@declared("session.append", "`{id, seq, status}`; `seq` is the last message's")
class Append(Params[results.Appended], frozen=True):
    """Store messages, all or nothing, and reply when they are on disk. An unknown key starts a session."""

    session: Name
    messages: Annotated[
        list[dict[str, Any]], Meta(min_length=1, description="Oldest first. Each has a `role` and `content`.")
    ]
    expected_seq: ExpectedSeq = None
    settings: Annotated[dict[str, Any], doc("As for `session.configure`.")] = field(default_factory=dict[str, Any])
    once: Once = None
    client: Annotated[
        str | None, Meta(description="Who sends it, for `session.provenance`. The default is its program's name.")
    ] = None
    brief_of: Annotated[Name | None, doc("If this starts a session, begin it with the brief of that one.")] = None


@declared("session.rewind", "`{id, seq, messages}`; `messages` are those that `last` took back, up to a page")
class Rewind(Params[results.Rewound], frozen=True):
    """Take messages back, or bring them back. They stay in the log, but are left out of reads, contexts and search."""

    session: Name
    last: Annotated[Count | None, doc("This many, from the end.")] = None
    after: Annotated[Count | None, doc("All after this `seq`.")] = None
    keep: Kept = None
    expected_seq: ExpectedSeq = None
    once: Once = None


@declared("session.get", _ENTRY)
class Get(Params[results.Entry], frozen=True):
    """A session's entry."""

    session: Name


@declared(
    "session.describe",
    "`{session, seq, since, reason, pinned, next, context, settings, relation, cwd, model, usage, source, followed,"
    " appendable}`",
)
class Describe(Params[results.Description], frozen=True):
    """A session's entry, its next timed transition, how full its context is, its own settings, and where it is from."""

    session: Name


@declared(
    "session.timeline",
    "`{transitions, compactions, agent_compactions, sizes}`, each oldest first; `sizes` are some `[seq, tokens]`",
)
class Timeline(Params[results.Timeline], frozen=True):
    """A session's changes of state, its compactions and how its context grew, without reading its log."""

    session: Name
    limit: Annotated[Limit, doc("Only the latest so many of each.")] = 100


@declared("session.resolve", _ENTRY)
class Resolve(Params[results.Entry], frozen=True):
    """Find the session that a person means."""

    name: Annotated[Name, doc("An id, a key, a unique id prefix, a unique title, or a key that was cleared.")]
    to_append: Annotated[
        bool, doc("Leave a new key free: match only given titles, and id prefixes of 6 hex digits or more.")
    ] = False


@declared("session.list", "`{sessions, cursor}`; `cursor` is null on the last page")
class List(Params[results.Entries], frozen=True):
    """Entries, latest message first, archived included."""

    status: Annotated[Status | list[Status] | None, doc("Only sessions in this state, or in these.")] = None
    since: Annotated[str | None, doc("Only those whose last message is at or after this time.")] = None
    before: Annotated[str | None, doc("Only those whose last message is before this time.")] = None
    limit: Annotated[Count, doc("The size of a page. 0 asks for the largest, 10,000.")] = 100
    cursor: Annotated[str | None, doc("From the page before.")] = None
    cwd: Annotated[str | None, doc("Only those whose agent worked in this folder.")] = None
    parent: Annotated[Name | None, doc("Only this session's forks, moves and sub-agents.")] = None
    top_level: Annotated[bool, doc("Leave out sub-agents whose parents are in the store.")] = False
    detail: Annotated[bool, doc("Add `cwd`, `relation` and `subagents`, their number, to each entry.")] = False
    agent: Annotated[str | None, doc("Only this agent's.")] = None


@declared("session.read", "`{messages, more}`; `more` says that the limit or the page size cut it short")
class Read(Params[results.Messages], frozen=True):
    """Messages, oldest first."""

    session: Name
    last: Annotated[Count | None, doc("Only this many, from the end.")] = None
    after: Annotated[Count | None, doc("Only those after this `seq`.")] = None
    limit: Annotated[Count | None, doc("At most this many.")] = None
    around: Annotated[Count | None, doc("The message with this `seq`, and `limit` (3) on each side.")] = None
    before: Annotated[Count | None, doc("With `last`: count back from just before this `seq`.")] = None


@declared("session.log", "`{lines, after, more}`; pass `after` back for the next page")
class Log(Params[results.Lines], frozen=True):
    """A page of the log. Each message is in its latest version, and marked `abandoned` if a rewind took it back."""

    session: Name
    after: Annotated[Count, doc("Only lines after this `seq`.")] = 0
    through: Annotated[Count | None, doc("Only lines up to this `seq`.")] = None
    only: Annotated[Literal["messages", "events"] | None, doc("Only one kind of line.")] = None


@declared("session.archive", _ENTRY)
class Archive(Params[results.Entry], frozen=True):
    """Archive a session and compress its log. During a compaction, this happens when it ends."""

    session: Name


@declared("session.restore", _ENTRY)
class Restore(Params[results.Entry], frozen=True):
    """Make a session active and restart its idle clock. A cleared one gets its key back if that is free."""

    session: Name


@declared("session.clear", _ENTRY, repeatable=False)
class Clear(Params[results.Entry], frozen=True):
    """Archive a session and free its key, so that the next message under that key starts anew."""

    session: Name


@declared("session.title", _ENTRY)
class Title(Params[results.Entry], frozen=True):
    """Give a session a title."""

    session: Name
    title: Annotated[str, Meta(min_length=1, max_length=TITLE_CHARACTERS, description="Kept as one line.")]


@declared("session.pin", _ENTRY)
class Pin(Params[results.Entry], frozen=True):
    """Keep a session from being archived by its timer, or keep one message in every context."""

    session: Name
    pinned: Annotated[bool, doc("False unpins.")] = True
    seq: Annotated[Count | None, doc("The message to pin, in place of the session.")] = None


@declared("session.configure", "`{settings}`, all that the session sets")
class Configure(Params[results.OwnSettings], frozen=True):
    """Set on one session any of the [settings](settings.md) that a session can have."""

    session: Name
    settings: Annotated[dict[str, Any], doc("By name, spelled as in config.toml. Null unsets one.")]


@declared(
    "session.compact",
    "`{summary, tokens_before, tokens_after, compacted}` when done; if it compacted, also `summarizer` and `fallback`",
)
class Compact(Params[results.Compacted], frozen=True):
    """Summarize all but the recent messages. With nothing new, `compacted` is false and nothing is written."""

    session: Name
    settings: Annotated[
        dict[str, Any], doc("Compaction settings for this call. Each can also be a parameter of its own.")
    ] = field(default_factory=dict[str, Any])


@declared("context.build", "`{messages, tokens}`, `system` in the `anthropic` format, and `assembly` if it is recorded")
class BuildContext(Params[results.Context], frozen=True):
    """What a model should see now, within a budget. It writes nothing, unless it is recorded."""

    session: Name
    budget: Annotated[Count | None, doc("In tokens. The default is `context_window`.")] = None
    query: Annotated[str | None, doc("What the model is about to be asked. Older messages are recalled for it.")] = None
    format: Annotated[Literal["sessiond", "openai", "anthropic"], doc("The messages' shape.")] = "sessiond"
    agent: Annotated[str | None, doc("Only this agent's messages, and those that name no agent.")] = None
    record: Annotated[bool, doc("Record it as an assembly.")] = False


@declared("session.recall", "`{messages, partial}`")
class Recall(Params[results.Recalled], frozen=True):
    """The messages of one session that bear most on a question, best first. No word is required to match."""

    session: Name
    query: Query
    limit: Annotated[Limit, doc("At most this many.")] = 20


@declared(
    "search",
    "`{hits, partial}`. A hit is `{session, seq, snippet, matches, role, timestamp, title, key, record?}`;"
    " `matches` are `[start, end]` in the snippet's characters."
    " `partial` says that the index is still being rebuilt",
)
class Search(Params[results.Hits], frozen=True):
    """The messages and records of all sessions, archived too, that have every word of a query, best first."""

    query: Query
    limit: Annotated[Limit, doc("At most this many.")] = 20
    session: Annotated[Name | None, doc("Only in this session.")] = None
    role: Annotated[
        Literal["system", "user", "assistant", "tool", "record"] | None, doc("Only with this role, or only records.")
    ] = None
    agent: Annotated[str | None, doc("Only of this agent: the message's, or else its session's.")] = None
    since: Annotated[str | None, doc("Only with a timestamp at or after this time.")] = None
    before: Annotated[str | None, doc("Only with a timestamp before this time.")] = None


@declared("session.import", "`{sessions, problems, notes}`", local=True)
class Import(Params[results.Imported], frozen=True):
    """Take in a file, or every file under a folder. Each of `sessions` is an entry with `outcome` and `added`."""

    path: Annotated[str, Meta(min_length=1, description="Absolute.")]
    date_order: Annotated[Literal["day", "month"] | None, doc("Which comes first in a date like 04/06/2026.")] = None
    progress: Progress = False


@declared("session.fork", "the copy's entry", repeatable=False)
class Fork(Params[results.Entry], frozen=True):
    """Copy a conversation into a new session, which takes appends."""

    session: Name
    at: Annotated[Count | None, doc("The last `seq` to copy.")] = None
    key: Annotated[Name | None, doc("A key for the copy.")] = None


@declared(
    "session.resume",
    "`{session, agent, commands, cwd, path, written, followed}`. `commands` are lists of arguments, to run in order in"
    " `cwd`; the last opens the agent. `written` is `{messages, tokens, summarized}`, or null if the file was there",
    local=True,
    repeatable=False,
)
class Resume(Params[results.Resumable], frozen=True):
    """Make a conversation ready for an agent, and give the command that resumes it. One of no agent's is woken."""

    session: Name
    agent: Annotated[Target | None, doc("Move it to this agent, as a new session.")] = None
    budget: Annotated[
        Count | None, doc("In tokens, for a file that is written. The default is half of `context_window`.")
    ] = None
    cwd: Annotated[str | None, doc("The folder to work in, in place of the session's.")] = None
    fallback_cwd: Annotated[
        str | None, doc("The folder for a move if the session has none. The default is `HOME`.")
    ] = None
    environment: Environment = None


@declared("follow.add", "`{followed, problems}`, as `follow.list` has them", local=True)
class Follow(Params[results.Followed], frozen=True):
    """Follow agents' transcripts from now on, and reply when what is there has been taken in."""

    agents: Annotated[tuple[AgentName, ...], doc("Each in its usual folders.")] = ()
    paths: Annotated[tuple[str, ...], doc("Other folders or files, absolute. They need not exist yet.")] = ()
    environment: Environment = None
    progress: Progress = False


@declared("follow.remove", "`{unfollowed}`", local=True, repeatable=False)
class Unfollow(Params[results.Unfollowed], frozen=True):
    """Stop following. The sessions stay."""

    agents: Annotated[tuple[AgentName, ...], doc("All the folders of each.")] = ()
    paths: Annotated[tuple[str, ...], doc("All that is followed at or under each.")] = ()


@declared("follow.list", "`{followed, problems}`; each of `followed` is `{agent, path, exists, sessions}`", local=True)
class ListFollowed(Params[results.Followed], frozen=True):
    """What is followed."""


class TranscriptRecord(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    distinct: bool = False


class Transcript(Struct, frozen=True, forbid_unknown_fields=True):
    agent: Literal["claude"]
    id: Name
    records: list[TranscriptRecord]


@declared("binding.write", "`{session, revision}`")
class WriteBinding(Params[results.Committed], frozen=True):
    """In one step, set a binding's value and change its session, which begins if there is none."""

    space: Space
    name: BoundName
    value: Annotated[Any, doc("Any JSON.")] = None
    expected_revision: ExpectedRevision = None
    group: Annotated[str | None, doc("To list it by.")] = None
    at: Annotated[str | None, doc("The time to order it by. The default is now.")] = None
    keep: Kept = None
    messages: Annotated[list[dict[str, Any]], doc("To append, after `keep`.")] = field(
        default_factory=list[dict[str, Any]]
    )
    transcript: Annotated[
        Transcript | None,
        doc(
            "`{agent, id, records}`: lines of an agent's transcript, each `{text, distinct?}`, to keep and to read as"
            " messages. One that is `distinct` is not kept twice."
        ),
    ] = None
    title: Annotated[str | None, doc("For the session.")] = None
    key: Annotated[Name | None, doc("For a new session, if it is free.")] = None
    parent: Annotated[BoundName | None, doc("For a new session: the name of the one that it is a fork of.")] = None
    once: Once = None


@declared("binding.get", "`{name, session, revision, since, at, value}`; its records are in the log after `since`")
class GetBinding(Params[results.Binding], frozen=True):
    """A binding."""

    space: Space
    name: BoundName


@declared("binding.list", "`{bindings, cursor}`")
class ListBindings(Params[results.Bindings], frozen=True):
    """Bindings, latest first."""

    space: Space
    group: Annotated[str | None, doc("Only those in this group.")] = None
    limit: Annotated[Limit, doc("The size of a page, which holds at most 500.")] = 100
    cursor: Annotated[str | None, doc("From the page before.")] = None


@declared("binding.locate", "`{session, seq}`")
class Locate(Params[results.Located], frozen=True):
    """Find a message in any of a space's sessions, also one that was taken back."""

    space: Space
    ref: Annotated[str, doc("What the message has in its field `ref`.")]


@declared("binding.remove", "`{}`")
class RemoveBinding(Params[results.Nothing], frozen=True):
    """Free a name, if it is bound, and clear its session. The log stays."""

    space: Space
    name: BoundName
    expected_revision: ExpectedRevision = None


@declared("events.subscribe", "`{session}`, the id or null", own_connection=True)
class Subscribe(Params[results.Subscribed], frozen=True):
    """From now on, send each new log line as an `event` notification, `{session, line}`."""

    session: Annotated[Name | None, doc("One session's id or key. The default is all sessions.")] = None
    lines: Annotated[
        bool, doc("If false, send only `change`, `{session}`, and also when one is imported or deleted.")
    ] = True


@declared("events.unsubscribe", "`{}`", own_connection=True)
class Unsubscribe(Params[results.Nothing], frozen=True):
    """End this connection's subscriptions."""


@declared(
    "daemon.status",
    "`{version, pid, started_at, home, store, socket, systemd, sessions, next_deadline, following,"
    " unknown_records, problems}`",
)
class DaemonStatus(Params[results.DaemonStatus], frozen=True):
    """The daemon, its sessions by state, and anything that needs attention."""


@declared("daemon.config", "`{path, error, settings}`; each setting is `{name, value, source}`")
class DaemonConfig(Params[results.DaemonConfig], frozen=True):
    """Each setting in force, and where it came from."""

    session: Annotated[Name | None, doc("Show them as this session has them.")] = None


@declared("daemon.reindex", "`{sessions}`, their number", local=True)
class Reindex(Params[results.Reindexed], frozen=True):
    """Take in logs that were copied into the store, changed or removed while the daemon ran."""


@declared("daemon.stop", "`{pid, systemd}`", local=True, repeatable=False)
class Stop(Params[results.Stopping], frozen=True):
    """Finish the requests under way, and exit."""
