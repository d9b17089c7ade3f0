"""How the rules read a conversation without knowing where it is kept."""

from collections.abc import Iterator
from typing import Protocol

from ..protocol.jsontext import Object
from .messages import Message
from .session import Session


class History(Protocol):
    """A log as it was at one moment. Messages that a rewind took back are left out."""

    @property
    def session(self) -> Session: ...

    def forward(self, after: int = 0, through: int | None = None) -> Iterator[Message]: ...

    def backward(self, through: int | None = None) -> Iterator[Message]: ...

    def line(self, seq: int) -> Object | None: ...


def stored_summary(history: History) -> str:
    compaction = history.session.compaction
    line = history.line(compaction.seq) if compaction else None
    return line["summary"] if line else ""
