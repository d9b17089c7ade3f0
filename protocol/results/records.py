"""What the methods of `methods.records` return."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from .sessions import Entry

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
