"""Taking messages back. They stay in the log, and can be brought back."""

from collections.abc import Iterable, Sequence

from ...protocol.jsontext import Object
from ..log import events
from ..log.messages import Message, is_message, seq_of
from ..tokens.counter import ESTIMATE
from .change import Change


def take_back(change: Change, latest: Iterable[Message]) -> None:
    """`latest` are the last live messages, newest first."""
    session = change.session
    first, messages, tokens = 0, session.message_count, session.total_tokens
    for message in latest:
        first, messages, tokens = seq_of(message), messages - 1, tokens - ESTIMATE.message(message)
    if first:
        earlier = tuple(span for span in session.abandoned if span[1] < first)
        change.record(events.Rewound((*earlier, (first, session.last_seq)), max(0, messages), max(0, tokens)))


def keep_only(change: Change, lines: Iterable[Object], kept: Sequence[tuple[int, int]]) -> None:
    """Of the whole log's messages, those in these spans of `seq` are live from here on, and no others."""
    waiting = sorted(kept, reverse=True)
    spans: list[tuple[int, int]] = []
    messages = tokens = 0
    follows_one = is_news = False
    for message in filter(is_message, lines):
        seq = seq_of(message)
        while waiting and waiting[-1][1] < seq:
            waiting.pop()
        if is_abandoned := not waiting or seq < waiting[-1][0]:
            spans.append((spans.pop()[0] if follows_one else seq, seq))
        else:
            messages, tokens = messages + 1, tokens + ESTIMATE.message(message)
        follows_one, is_news = is_abandoned, is_news or is_abandoned != change.session.is_abandoned(seq)
    if is_news:
        change.record(events.Rewound(tuple(spans), messages, tokens))
