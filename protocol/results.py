"""What the methods return. A later version may add fields."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Status: TypeAlias = Literal["active", "compacting", "idle", "archived"]
# A message or an event, with whatever fields its writer gave it.
Line: TypeAlias = dict[str, Any]


class Entry(TypedDict):
    id: str
    startedAt: str
    lastMessageAt: str
    status: Status
    messageCount: int
    summary: str
    key: str | None
    title: str | None
    agent: str | None
    parentId: str | None


class Appended(TypedDict):
    id: str
    seq: int
    status: Status


class Rewound(TypedDict):
    id: str
    seq: int
    messages: list[Line]


class Transition(TypedDict):
    status: Status
    at: str


class ContextUse(TypedDict):
    tokens: int
    scale: float
    window: int
    trigger: int
    kept_from: int | None
    problem: str | None


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int


class Description(TypedDict):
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


class ListedEntry(Entry):
    cwd: NotRequired[str | None]
    relation: NotRequired[str | None]
    subagents: NotRequired[int]


class Entries(TypedDict):
    sessions: list[ListedEntry]
    cursor: str | None


class Messages(TypedDict):
    messages: list[Line]
    more: bool


class Lines(TypedDict):
    lines: list[Line]
    after: int
    more: bool


class OwnSettings(TypedDict):
    settings: dict[str, Any]


class Compacted(TypedDict):
    summary: str
    tokens_before: int
    tokens_after: int
    compacted: bool
    summarizer: NotRequired[str]
    fallback: NotRequired[str | None]


class Context(TypedDict):
    # Of any type, so that a provider's own client takes them as they are.
    messages: list[Any]
    tokens: int
    system: NotRequired[str]


class Recalled(TypedDict):
    messages: list[Line]
    partial: bool


class Hit(TypedDict):
    session: str
    seq: int
    snippet: str
    matches: list[list[int]]
    role: str
    timestamp: str
    title: str | None
    key: str | None


class Hits(TypedDict):
    hits: list[Hit]
    partial: bool


class ImportedEntry(Entry):
    outcome: Literal["created", "extended", "unchanged"]
    added: int
    file: str


class Remark(TypedDict):
    file: str
    line: int | None
    message: str


class Imported(TypedDict):
    sessions: list[ImportedEntry]
    problems: list[Remark]
    notes: list[Remark]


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


class Binding(TypedDict):
    name: str
    session: str
    revision: str
    since: int
    at: str
    value: Any


class Bindings(TypedDict):
    bindings: list[Binding]
    cursor: str | None


class Committed(TypedDict):
    session: str
    revision: str


class Located(TypedDict):
    session: str
    seq: int


class Subscribed(TypedDict):
    session: str | None


class Event(TypedDict):
    """What a subscriber is sent."""

    session: str
    line: Line


class Nothing(TypedDict):
    pass


class UnknownRecords(TypedDict):
    agent: str
    type: str
    count: int


class DaemonStatus(TypedDict):
    version: str
    pid: int
    started_at: str
    home: str
    socket: str
    systemd: bool
    sessions: dict[Status, int]
    next_deadline: str | None
    following: list[str]
    unknown_records: list[UnknownRecords]
    problems: list[str]


class Setting(TypedDict):
    name: str
    value: Any
    source: str


class DaemonConfig(TypedDict):
    path: str
    error: str | None
    settings: list[Setting]


class Reindexed(TypedDict):
    sessions: int


class Stopping(TypedDict):
    pid: int
    systemd: bool
