"""The sizes of a log's messages, from which the events that take some back or amend them are made."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable

from ..log import events
from ..log.messages import Message, seq_of
from ..log.spans import SpanBuilder
from ..sessions.change import Change
from ..sessions.rewind import rewind_event
from ..tokens.counter import ROUGH


def seqs_within(seqs: list[int], spans: Iterable[tuple[int, int]]) -> set[int]:
    """Those of the rising `seqs` that lie in the spans."""
    return {seq for first, last in spans for seq in seqs[bisect_left(seqs, first) : bisect_right(seqs, last)]}


class MessageSizes:
    """The seq and the tokens of each message of a log, whether it is live or not."""

    def __init__(self) -> None:
        self.seqs: list[int] = []
        self.tokens: dict[int, int] = {}
        self._total = 0

    def note(self, message: Message) -> None:
        """Take note of the log's next message."""
        self.seqs.append(seq_of(message))
        self._set_size(seq_of(message), message)

    def amend(self, change: Change, old: Message, new: Message, at: int | None = None) -> None:
        """Record a later version of a message."""
        seq = seq_of(old)
        change.record(events.Amended(seq, dict(new), self.tokens[seq], old.get("usage")), at)
        self._set_size(seq, new)

    def abandoned(self, change: Change) -> set[int]:
        """The seqs of the messages that are taken back."""
        return seqs_within(self.seqs, change.session.abandoned)

    def rewind(self, change: Change, abandoned: Collection[int]) -> events.Rewound:
        """Make the event after which exactly these messages are taken back."""
        spans = SpanBuilder()
        for seq in sorted(abandoned):
            index = bisect_left(self.seqs, seq)
            if index == 0 or self.seqs[index - 1] not in abandoned:
                spans.end_run()
            spans.add(seq)
        tokens = self._total - sum(self.tokens[seq] for seq in abandoned)
        return rewind_event(change.session, spans.spans, len(self.seqs) - len(abandoned), tokens)

    def _set_size(self, seq: int, message: Message) -> None:
        tokens = ROUGH.message(message)
        self._total += tokens - self.tokens.get(seq, 0)
        self.tokens[seq] = tokens
