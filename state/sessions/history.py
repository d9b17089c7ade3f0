"""How the rules read a conversation without knowing where it is kept."""

import hashlib
from collections.abc import Container, Iterable, Iterator
from typing import Protocol

from ...protocol.jsontext import Object, dumps
from ..log.messages import Message
from ..records.open_items import IN_SUMMARIES, Told, told
from .session import Session


class History(Protocol):
    """A log as it was at one moment. Messages that a rewind took back are left out."""

    @property
    def session(self) -> Session: ...

    def forward(self, after: int = 0, through: int | None = None) -> Iterator[Message]: ...

    def backward(self, through: int | None = None) -> Iterator[Message]: ...

    def pick(self, seqs: Iterable[int]) -> Iterator[Message]:
        """The messages that have these `seq`s, oldest first."""
        ...

    def line(self, seq: int) -> Object | None: ...

    def raw_lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]: ...

    def raw_line(self, seq: int) -> Object | None:
        """As it was written, whatever has amended it since."""
        ...


def stored_summary(history: History) -> str:
    compaction = history.session.compaction
    line = history.line(compaction.seq) if compaction else None
    return line["summary"] if line else ""


def open_items_in(history: History, kinds: Container[str] = IN_SUMMARIES) -> Iterator[Told]:
    for item in history.session.open_items:
        if item.kind in kinds and (added := history.raw_line(item.seq)):
            yield told(item, added, added if item.latest == item.seq else history.raw_line(item.latest) or {})


def delegations_in(history: History) -> dict[int, Object]:
    """The lines of those that stand, by their seqs."""
    seqs = (item.seq for item in history.session.open_items if item.kind == "delegation")
    return {seq: history.raw_line(seq) or {} for seq in seqs}


def fingerprint(history: History, seq: int) -> str:
    """Of one line. If it is as it was, the log up to there is the one that something was derived from."""
    return fingerprint_of(history.raw_line(seq))


def fingerprint_of(line: Object | None) -> str:
    return hashlib.blake2b(dumps(line), digest_size=8).hexdigest()
