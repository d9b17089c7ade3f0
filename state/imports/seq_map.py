"""Translating the seqs of an export to those of the log that it extends."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from ..log.spans import Span, spans_of
from .sizes import seqs_within

# How a summary cites a line, at the start of an item of a list.
_CITATION = re.compile(r"^(- [^\[\n]{0,30}\[)(\d{1,18})(?=\] )", re.MULTILINE)


class SeqMap:
    """For each line of an export so far: its seq in our log, if it is there.

    The two differ, since each log has transitions and other events of its own.
    """

    def __init__(self) -> None:
        self._ours: dict[int, int] = {}
        # The export's seqs, rising: of all its lines that our log has, and of its messages.
        self._lines: list[int] = []
        self.messages: list[int] = []
        # Our seqs of the same messages, and then of any that our log has after those.
        self.our_messages: list[int] = []

    def add(self, theirs: int, ours: int, is_message: bool = False) -> None:
        self._ours[theirs] = ours
        self._lines.append(theirs)
        if is_message:
            self.messages.append(theirs)

    def line(self, seq: int) -> int:
        """Our seq of this line, or 0."""
        return self._ours.get(seq, 0)

    def line_up_to(self, seq: int) -> int:
        """Our seq of this line, or else of the nearest before it that we have."""
        return self._last_up_to(self._lines, seq)

    def message_up_to(self, seq: int) -> int:
        """Our seq of the last message up to this line, or 0."""
        return self._last_up_to(self.messages, seq)

    def messages_before(self, seq: int) -> int:
        """How many messages come before this line."""
        return bisect_left(self.messages, seq)

    def messages_in(self, spans: Iterable[tuple[int, int]]) -> set[int]:
        """Our seqs of the messages in these spans."""
        return {self._ours[seq] for seq in seqs_within(self.messages, spans)}

    def spans(self, spans: Iterable[tuple[int, int]]) -> tuple[Span, ...]:
        """The spans of our log that hold the same lines."""
        return spans_of(self._ours[seq] for seq in seqs_within(self._lines, spans))

    def citations(self, summary: str) -> str:
        """The summary, with our seqs where it cites a line."""
        return _CITATION.sub(lambda match: f"{match[1]}{self.line(int(match[2])) or match[2]}", summary)

    def _last_up_to(self, seqs: list[int], seq: int) -> int:
        count = bisect_right(seqs, seq)
        return self._ours[seqs[count - 1]] if count else 0
