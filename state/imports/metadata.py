"""What a source says of a conversation besides its lines."""

from dataclasses import dataclass
from enum import Enum, auto


class Shape(Enum):
    """The kind of a conversation's items, which decides how they are stored and how they are known again."""

    # Messages one after another.
    CHAT = auto()
    # Messages that have ids, with every branch. Those that are not on the live one are marked `abandoned`.
    TREE = auto()
    # The lines of one of our logs.
    LOG = auto()


@dataclass(frozen=True)
class SessionMetadata:
    """A conversation's names and times, as far as its source has them."""

    format: str
    shape: Shape = Shape.CHAT
    id: str | None = None
    key: str | None = None
    title: str | None = None
    summary: str | None = None
    agent: str | None = None
    parent_id: str | None = None
    started_at: int | None = None
    last_message_at: int | None = None
    # When a tree last changed, which tells a later copy of it from an earlier one.
    updated_at: int | None = None
    archived: bool = False


def id_prefix(source_format: str) -> str:
    """What the ids of a tree's messages begin with. It tells them from messages that were appended here."""
    return f"{source_format}:"
