"""What the methods of `methods.plugins` return."""

from typing import TypedDict


class Synced(TypedDict):
    """A conversation after it has been taken in.

    `session` is null while it has no messages, or if it was deleted. `is_duplicate` says that `turn` was known.
    """

    session: str | None
    added: int
    is_duplicate: bool


class Reply(TypedDict):
    """A stored reply, with enough to find it among the agent's own."""

    stored_at_ms: int
    opening: str
    call_id: str | None


class ClippedResult(TypedDict):
    """A tool's result, as far as a context has room for it."""

    call_id: str
    text: str


class Layout(TypedDict):
    """How to make a context of an agent's own messages.

    It is the texts `before`, the agent's messages that follow `last_dropped` and its results, and the texts `after`.
    """

    before: list[str]
    last_dropped: Reply | None
    clipped: list[ClippedResult]
    after: list[str]


class PluginContext(TypedDict):
    """What an agent's model should see before its next prompt.

    `brief` is there if the last turn was interrupted, and goes last.
    """

    layout: Layout
    brief: str | None


class Passage(TypedDict):
    """A message or a record as text, or a piece of a long one.

    `next_offset` is where the rest begins, or null at its end.
    """

    role: str
    timestamp: str
    text: str
    next_offset: int | None
