"""Rewinding: taking messages back. They stay in the log, and can be brought back."""

from collections import deque
from collections.abc import Iterable, Sequence

from ...protocol.jsontext import Object
from ..log import events
from ..log.messages import Message, is_message, seq_of
from ..log.spans import Span, SpanBuilder
from ..tokens.counter import ESTIMATE
from .change import Change


def take_back(change: Change, latest: Iterable[Message]) -> None:
    """Take back the last live messages, which `latest` gives newest first."""
    session = change.session
    first_seq = 0
    message_count = session.message_count
    tokens = session.total_tokens
    for message in latest:
        first_seq = seq_of(message)
        message_count -= 1
        tokens -= ESTIMATE.message(message)
    if not first_seq:
        return
    # The new span reaches to the end of the log, so it covers any later ones.
    spans = [(first, last) for first, last in session.abandoned if last < first_seq]
    spans.append((first_seq, session.last_seq))
    change.record(events.Rewound(tuple(spans), max(0, message_count), max(0, tokens)))


def keep_only(change: Change, lines: Iterable[Object], kept: Sequence[tuple[int, int]]) -> None:
    """Make the messages in the `kept` spans of `seq` live, and take back all others. `lines` is the whole log.

    If that is how things are already, nothing is written.
    """
    upcoming = deque(Span(first, last) for first, last in sorted(kept))
    abandoned = SpanBuilder()
    message_count = 0
    tokens = 0
    has_changed = False
    for message in filter(is_message, lines):
        seq = seq_of(message)
        while upcoming and upcoming[0].last < seq:
            upcoming.popleft()
        is_kept = bool(upcoming) and upcoming[0].first <= seq

        if is_kept:
            message_count += 1
            tokens += ESTIMATE.message(message)
            abandoned.end_run()
        else:
            abandoned.add(seq)

        if not has_changed:
            was_kept = not change.session.is_abandoned(seq)
            has_changed = is_kept != was_kept
    if has_changed:
        change.record(events.Rewound(abandoned.spans, message_count, tokens))
