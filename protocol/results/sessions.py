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
    # False if it is followed, or kept for a framework.
    appendable: bool


StateChange = TypedDict("StateChange", {"seq": int, "at": str, "from": str, "to": Status, "reason": str})


class Compaction(TypedDict):
    seq: int
    at: str
    tokens_before: int
    tokens_after: int
    kept_from: int
    summarizer: str


class Moment(TypedDict):
    seq: int
    at: str


class Timeline(TypedDict):
    transitions: list[StateChange]
    compactions: list[Compaction]
    agent_compactions: list[Moment]
    # Each is `[seq, tokens]`.
    sizes: list[list[int]]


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
    assembly: NotRequired[str]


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
    # Its id, if the hit is a record.
    record: NotRequired[str]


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
    store: str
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


Kind: TypeAlias = Literal["record", "log", "flag", "task"]
TaskStatus: TypeAlias = Literal["todo", "in_progress", "blocked", "done"]
ThreadStatus: TypeAlias = Literal["open", "blocked", "resolved"]
DelegationStatus: TypeAlias = Literal["pending", "running", "done", "failed"]
Verdict: TypeAlias = Literal["good", "stale_included", "missing_memory", "too_large", "irrelevant", "other"]


class Added(TypedDict):
    id: str


class Record(TypedDict):
    id: str
    session: str
    seq: int
    at: str
    kind: Kind
    content: str
    confidence: float | None
    tags: list[str]
    parent_id: str | None
    thread: str | None
    # A task's or a flag's, and what was said with it: for a flag, the verdict.
    status: str | None
    note: str | None


class Step(TypedDict):
    seq: int
    at: str
    status: str
    note: str | None


class TracedRecord(Record):
    history: list[Step]
    children: list[str]


class Records(TypedDict):
    records: list[Record]
    cursor: str | None


class Flags(TypedDict):
    flags: list[Record]
    cursor: str | None


class Thread(TypedDict):
    name: str
    status: ThreadStatus
    note: str | None
    at: str
    records: int
    open_flags: int
    sessions: int


class Threads(TypedDict):
    threads: list[Thread]


class Saved(TypedDict):
    seq: int


class Checkpoint(TypedDict):
    seq: int
    at: str
    task: str | None
    last_tool: str | None
    state: Any


class Checkpoints(TypedDict):
    checkpoints: list[Checkpoint]


class Delegation(TypedDict):
    id: str
    session: str
    at: str
    by: str
    to: str
    task: str
    status: DelegationStatus
    result: str | None
    # The sub-agent's own session, if it has one.
    child: str | None


class Delegations(TypedDict):
    delegations: list[Delegation]
    cursor: str | None


class Brief(TypedDict):
    text: str
    tokens: int
    session: Entry
    summary: str
    checkpoint: Checkpoint | None
    decisions: list[Record]
    tasks: list[Record]
    flags: list[Record]
    delegations: list[Delegation]
    assembly: NotRequired[str]


class Feedback(TypedDict):
    id: str
    at: str
    verdict: Verdict
    note: str | None


class Assembly(TypedDict):
    id: str
    session: str
    at: str
    of: Literal["context", "brief"]
    budget: int
    tokens: int
    agent: str | None
    # Spans, `[first, last]`, of the lines that went in.
    seqs: list[list[int]]
    recalled: list[int]
    summarized: bool
    memories: list[str]
    notes: str | None
    feedback: list[Feedback]


class Assemblies(TypedDict):
    assemblies: list[Assembly]
    tally: dict[Verdict, int]
    cursor: str | None


class MemorySource(TypedDict):
    how: Literal["told", "learned"]
    session: str | None
    seq: int | None
    client: str | None


class MemoryItem(TypedDict):
    id: str
    scope: str
    content: str
    at: str
    source: MemorySource


class Recollection(TypedDict):
    items: list[MemoryItem]
    more: bool


class MemoryItems(TypedDict):
    items: list[MemoryItem]
    cursor: str | None


class Notes(TypedDict):
    path: str
    text: str | None


class Turn(TypedDict):
    seq: int
    through: int
    at: str
    role: str
    text: str
    client: str | None
    model: str | None
    settings: str | None


class Authorship(TypedDict):
    seq: int
    at: str
    summarizer: str
    fallback: str | None
    kept_from: int | None


class Provenance(TypedDict):
    turns: list[Turn]
    summaries: list[Authorship]
    generations: dict[str, dict[str, Any] | None]
    after: int
    more: bool


class TrashedEntry(Entry):
    deletedAt: str | None


class Trash(TypedDict):
    sessions: list[TrashedEntry]
    cursor: str | None


class Relative(TypedDict):
    id: str
    relation: str


class Left(TypedDict):
    sessions: list[Relative]
    backups: list[str]
    files: list[str]


class Purged(TypedDict):
    purged: list[str]
    memories: int
    left: Left


class Retired(TypedDict):
    id: str
    title: str | None
    bytes: int
    reason: str


class Cleaned(TypedDict):
    trashed: list[Retired]
    erased: list[Retired]
    spared: list[Retired]
    bytes_before: int
    bytes_after: int


class BackedUp(TypedDict):
    path: str
    sessions: int
    bytes: int
    problems: list[str]


class Day(TypedDict):
    start: str
    sessions: int


class Disk(TypedDict):
    logs: int
    archive: int
    trash: int
    cache: int
    other: int
    free: int


class Statistics(TypedDict):
    sessions: dict[Status, int]
    agents: dict[str, int]
    days: list[Day]
    disk: Disk
