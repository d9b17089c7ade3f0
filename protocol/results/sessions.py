"""What the methods of `methods.sessions` return."""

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


class Nothing(TypedDict):
    pass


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
