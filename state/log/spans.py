"""Ranges of seqs, which name many messages of a log in little space."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple


class Span(NamedTuple):
    """The seqs from `first` to `last`, both included."""

    first: int
    last: int


class SpanBuilder:
    """A collector that joins rising seqs into spans, beginning a new span after each `end_run`.

    The caller says where a run ends, because events may lie between two messages of one run.
    """

    def __init__(self, spans: Iterable[Span] = (), in_run: bool = False) -> None:
        self._spans = list(spans)
        # Whether the next seq extends the last span.
        self.in_run = in_run

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple(self._spans)

    def add(self, seq: int) -> None:
        if self.in_run:
            self._spans[-1] = Span(self._spans[-1].first, seq)
        else:
            self._spans.append(Span(seq, seq))
        self.in_run = True

    def end_run(self) -> None:
        self.in_run = False


def covers(spans: Sequence[tuple[int, int]], seq: int) -> bool:
    """Whether the seq lies in one of the spans, which are in order."""
    spans_begun = bisect_right(spans, seq, key=itemgetter(0))
    if not spans_begun:
        return False
    _, last = spans[spans_begun - 1]
    return seq <= last


def spans_of(seqs: Iterable[int]) -> tuple[Span, ...]:
    """Return the runs of consecutive seqs: 1, 2, 5 gives (1, 2), (5, 5)."""
    unique = set(seqs)
    builder = SpanBuilder()
    for seq in sorted(unique):
        if seq - 1 not in unique:
            builder.end_run()
        builder.add(seq)
    return builder.spans


def merge_overlapping(spans: Iterable[tuple[int, int]]) -> tuple[Span, ...]:
    """Sort the spans and join those that share a seq. Spans that are only adjacent stay apart."""
    merged: list[Span] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1].last:
            previous = merged[-1]
            merged[-1] = Span(previous.first, max(previous.last, last))
        else:
            merged.append(Span(first, last))
    return tuple(merged)
