"""`History`, through which the rules read a log without knowing where it is kept, and some lookups in one."""

from collections.abc import Container, Iterable, Iterator
from typing import Protocol

from ...protocol.jsontext import Object
from ..log.fingerprints import fingerprint_of
from ..log.messages import Message
from ..records.open_items import IN_SUMMARIES, ListedItem, listed_item, without_decisions_at
from .session import Session


class History(Protocol):
    """A log as it was at one moment.

    `forward`, `backward` and `pick` give messages in their latest version, without those that a rewind took back.
    """

    @property
    def session(self) -> Session: ...

    def lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """Every line, events and abandoned messages too. Each message is in its latest version."""
        ...

    def forward(self, after: int = 0, through: int | None = None) -> Iterator[Message]:
        """The messages after one `seq` and up to another, oldest first."""
        ...

    def backward(self, through: int | None = None) -> Iterator[Message]:
        """The messages up to this `seq`, newest first."""
        ...

    def pick(self, seqs: Iterable[int]) -> Iterator[Message]:
        """The messages that have these `seq`s, oldest first."""
        ...

    def line(self, seq: int) -> Object | None:
        """The message or event with this `seq`, in its latest version."""
        ...

    def raw_lines(self, after: int = 0, through: int | None = None) -> Iterator[Object]:
        """The lines after one `seq` and up to another, as they were written."""
        ...

    def raw_line(self, seq: int) -> Object | None:
        """The line with this `seq` as it was written, whatever has amended it since."""
        ...


def stored_summary(history: History) -> str:
    """The latest compaction's summary, less the decisions that were withdrawn since. "" if there is none."""
    compaction = history.session.compaction
    if compaction is None:
        return ""
    line = history.line(compaction.seq)
    summary = line["summary"] if line else ""
    withdrawn = history.session.withdrawn
    return without_decisions_at(summary, withdrawn) if withdrawn else summary


def conversation_lines(history: History, after: int, through: int) -> Iterator[Object]:
    """The messages that are not taken back, and between them the summaries that the session's agent wrote of them."""
    is_taken_back = False
    for line in history.lines(after, through):
        if "role" in line:
            is_taken_back = history.session.is_abandoned(line["seq"])
        if not is_taken_back and ("role" in line or line["type"] == "agent_compaction"):
            yield line


def open_items_in(history: History, kinds: Container[str] = IN_SUMMARIES) -> Iterator[ListedItem]:
    """The session's open items of these kinds, each with its text from the log."""
    for item in history.session.open_items:
        if item.kind not in kinds:
            continue
        added_line = history.raw_line(item.seq)
        if not added_line:
            continue
        status_line = added_line if item.latest == item.seq else history.raw_line(item.latest)
        yield listed_item(item, added_line, status_line or {})


def delegations_in(history: History) -> dict[int, Object]:
    """The lines of the delegations among the session's open items, by `seq`."""
    seqs = (item.seq for item in history.session.open_items if item.kind == "delegation")
    return {seq: history.raw_line(seq) or {} for seq in seqs}


def fingerprint(history: History, seq: int) -> str:
    """A hash of the line with this `seq`. While it is unchanged, what was derived from the log up to there holds."""
    return fingerprint_of(history.raw_line(seq))
