"""What the methods of `methods.records` return."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from .sessions import Entry

Kind: TypeAlias = Literal["record", "log", "flag", "task"]
TaskStatus: TypeAlias = Literal["todo", "in_progress", "blocked", "done"]
# A decision that stands has no status.
DecisionStatus: TypeAlias = Literal["retracted", "superseded"]
ThreadStatus: TypeAlias = Literal["open", "blocked", "resolved"]
DelegationStatus: TypeAlias = Literal["pending", "running", "done", "failed"]
Verdict: TypeAlias = Literal["good", "stale_included", "missing_memory", "too_large", "irrelevant", "other"]


class Added(TypedDict):
    """The id of what a call added or acted on."""

    id: str


class Record(TypedDict):
    """A decision, an observation, a flag or a task.

    `status` is a task's or a flag's, and `note` is what was said with it: for a flag, the verdict.
    A decision has a status only once it no longer stands, and `superseded_by` is the id of the one in its place.
    A task with `todo_of` is an entry of that agent's own todo list, and only the agent changes it.
    """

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
    status: str | None
    note: str | None
    supersedes: str | None
    superseded_by: str | None
    todo_of: NotRequired[str]


class Step(TypedDict):
    """A status that a record has had."""

    seq: int
    at: str
    status: str
    note: str | None


class TracedRecord(Record):
    """A record with its history.

    `children` are ids.
    """

    history: list[Step]
    children: list[str]


class Records(TypedDict):
    """A page of records.

    `partial` is there while the index is being rebuilt, and so some agents' todo lists may be missing.
    """

    records: list[Record]
    cursor: str | None
    partial: NotRequired[bool]


class Flags(TypedDict):
    """A page of flags that await review."""

    flags: list[Record]
    cursor: str | None


class Thread(TypedDict):
    """A named group of records across sessions."""

    name: str
    status: ThreadStatus
    note: str | None
    at: str
    records: int
    open_flags: int
    sessions: int


class Threads(TypedDict):
    """A list of threads."""

    threads: list[Thread]


class Saved(TypedDict):
    """The place of a checkpoint in its log."""

    seq: int


class Checkpoint(TypedDict):
    """What an agent was doing at one moment."""

    seq: int
    at: str
    task: str | None
    last_tool: str | None
    state: Any


class Checkpoints(TypedDict):
    """A page of a session's checkpoints."""

    checkpoints: list[Checkpoint]
    cursor: str | None


class Delegation(TypedDict):
    """A task that one agent gave another.

    `child` is the sub-agent's own session, if it has one.
    """

    id: str
    session: str
    at: str
    by: str
    to: str
    task: str
    status: DelegationStatus
    result: str | None
    child: str | None


class Delegations(TypedDict):
    """A page of delegations."""

    delegations: list[Delegation]
    cursor: str | None


class Brief(TypedDict):
    """What someone who goes on with a session needs to know."""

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
    """A verdict on an assembly."""

    id: str
    at: str
    verdict: Verdict
    note: str | None


class Assembly(TypedDict):
    """A recorded context or brief.

    `seqs` are spans, `[first, last]`, of the lines that went in.
    """

    id: str
    session: str
    at: str
    of: Literal["context", "brief"]
    budget: int
    tokens: int
    agent: str | None
    seqs: list[list[int]]
    recalled: list[int]
    summarized: bool
    memories: list[str]
    notes: str | None
    feedback: list[Feedback]


class Assemblies(TypedDict):
    """A page of assemblies.

    `tally` counts all the feedback by verdict, not only the page's.
    """

    assemblies: list[Assembly]
    tally: dict[Verdict, int]
    cursor: str | None
