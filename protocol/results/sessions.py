"""What the methods of `methods.sessions` return."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Status: TypeAlias = Literal["active", "compacting", "idle", "archived"]
# A message or an event, with whatever fields its writer gave it.
Line: TypeAlias = dict[str, Any]


class Transition(TypedDict):
    """A timed change of state that is still to come."""

    status: Status
    at: str


class Entry(TypedDict):
    """A session, as lists show it."""

    id: str
    startedAt: str
    lastMessageAt: str
    status: Status
    messageCount: int
    summary: str
    key: str | None
    title: str | None
    agent: str | None
    host: str | None
    project: str | None
    branch: str | None
    parentId: str | None
    pinned: bool
    lastKey: str | None
    next: Transition | None


Effect = Literal["continued", "woken", "new", "reset"]


class Appended(TypedDict):
    """A session after an append.

    `seq` is the last message's. `effect` says whether the session was `continued`, `woken` from idle or archived,
    `new`, or `reset`: new because of `reset_at` or `after_archive`. With the last two, `previous` is the session that
    it took over from, if any.
    """

    id: str
    seq: int
    status: Status
    effect: Effect
    previous: str | None


class Rewound(TypedDict):
    """A session after a rewind.

    `messages` are those that `last` took back, up to a page.
    """

    id: str
    seq: int
    messages: list[Line]


class ContextUse(TypedDict):
    """How full a session's context is.

    `reported` lists which of `tokens` and `window` its agent has reported. The others are our estimate and setting.
    """

    tokens: int
    scale: float
    window: int
    reported: list[Literal["tokens", "window"]]
    trigger: int
    kept_from: int | None
    problem: str | None


class Usage(TypedDict):
    """The tokens that providers counted for a session."""

    input_tokens: int
    output_tokens: int


class Description(TypedDict):
    """A session in detail.

    `appendable` is false if it is followed, or kept for a framework. `owed_actions` says how many of each it is owed.
    """

    session: Entry
    seq: int
    since: str
    reason: str
    pinned: bool
    next: Transition | None
    context: ContextUse
    settings: dict[str, Any]
    relation: str | None
    cwd: str | None
    model: str | None
    usage: Usage
    source: str | None
    followed: bool
    appendable: bool
    owed_actions: dict[str, int]


# A change of state in a session's timeline. The class syntax cannot have a field called `from`.
# That of a timer has the timer's length as `after`, the source of that value, and the time at which it was recorded.
StateChange = TypedDict(
    "StateChange",
    {
        "seq": int,
        "at": str,
        "from": str,
        "to": Status,
        "reason": str,
        "after": NotRequired[str],
        "set_by": NotRequired[str],
        "fired_at": NotRequired[str],
    },
)


class KeyChange(TypedDict):
    """A change of a session's key. `key` is null where it was cleared, with a `reason` if a setting did that."""

    seq: int
    at: str
    key: str | None
    reason: NotRequired[str]


class Compaction(TypedDict):
    """A compaction in a session's timeline."""

    seq: int
    at: str
    tokens_before: int
    tokens_after: int
    kept_from: int
    summarizer: str


class Moment(TypedDict):
    """A line of a log, and its time."""

    seq: int
    at: str


class Timeline(TypedDict):
    """A session's changes of state and of key, its compactions and its growth.

    Each is oldest first. `sizes` are some `[seq, tokens]`.
    """

    transitions: list[StateChange]
    keys: list[KeyChange]
    compactions: list[Compaction]
    agent_compactions: list[Moment]
    sizes: list[list[int]]


class ListedEntry(Entry):
    """A session's entry, with the fields that `detail` adds."""

    cwd: NotRequired[str | None]
    relation: NotRequired[str | None]
    subagents: NotRequired[int]


class Entries(TypedDict):
    """A page of entries.

    `cursor` is null on the last page. With the filter `branch`, `file` or `commit`, `partial` says whether a rebuild of
    the index may have left some out.
    """

    sessions: list[ListedEntry]
    cursor: str | None
    partial: NotRequired[bool]


class FolderPage(TypedDict):
    """A page of folders."""

    folders: list[str]
    cursor: str | None


class Messages(TypedDict):
    """A page of messages.

    `more` says that the limit or the page size cut it short.
    """

    messages: list[Line]
    more: bool


class Lines(TypedDict):
    """A page of a log.

    Pass `after` back for the next page.
    """

    lines: list[Line]
    after: int
    more: bool


class OwnSettings(TypedDict):
    """A session's own settings.

    `settings` are all that the session sets.
    """

    settings: dict[str, Any]


class Nothing(TypedDict):
    """The result of a method that has nothing to say."""


class Turn(TypedDict):
    """A turn of a conversation, with the client, the model and the settings behind it."""

    seq: int
    through: int
    at: str
    role: str
    text: str
    client: str | None
    model: str | None
    settings: str | None


class Authorship(TypedDict):
    """Who wrote a summary."""

    seq: int
    at: str
    summarizer: str
    fallback: str | None
    kept_from: int | None


class Provenance(TypedDict):
    """A page of a session's turns and summaries, with their origins.

    `generations` has the settings by their hashes.
    """

    turns: list[Turn]
    summaries: list[Authorship]
    generations: dict[str, dict[str, Any] | None]
    after: int
    more: bool
