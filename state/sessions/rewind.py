"""Rewinding: taking messages back. They stay in the log, and can be brought back."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from ...protocol.jsontext import Object
from ..context.bulk import BulkLimit
from ..log import events
from ..log.messages import Message, is_heartbeat, is_message, seq_of, text_of
from ..log.spans import Span, SpanBuilder, merge_overlapping
from ..tokens.counter import ESTIMATE
from .change import Change
from .session import Session
from .titles import SUMMARY_WIDTH, TITLE_WIDTH, headline, start_of

# How many of the messages that remain are looked at for a summary, when its own message is taken back.
_MESSAGES_FOR_LABELS = 20


def rewind_event(session: Session, abandoned: events.Spans, message_count: int, tokens: int) -> events.Rewound:
    """Make the event after which exactly these spans are taken back. It has none from before the first that changes."""
    before = session.abandoned
    after = merge_overlapping(abandoned + session.superseded) if session.superseded else abandoned
    pairs = enumerate(zip(before, after, strict=False))
    same_count = next((index for index, (old, new) in pairs if old != new), min(len(before), len(after)))
    since = after[same_count - 1][1] + 1 if same_count else 0
    return events.Rewound(after[same_count:], max(0, message_count), max(0, tokens), since)


class Labels:
    """The title and the summary that some messages would give a session."""

    def __init__(self) -> None:
        self._session = Session("")
        self._in_heartbeat = False

    def add(self, message: Message) -> None:
        self._in_heartbeat = is_heartbeat(message, self._in_heartbeat)
        if not self._in_heartbeat:
            self._session.update_title_and_summary(message)

    def added_to(self, event: events.Rewound, session: Session, has_first_message: bool) -> events.Rewound:
        """The event with those that are not the session's already. Only the conversation's start gives a title."""
        title = self._session.title if self._session.title_source else ""
        if has_first_message and session.title_source != "given" and title != (session.title or ""):
            event = replace(event, title=title)
        if self._session.summary != session.summary:
            event = replace(event, summary=self._session.summary)
        return event


def is_listed(message: Message, session: Session) -> bool:
    """Whether the session's title or summary quotes this message."""
    text = start_of(text_of(message))
    return bool(text) and (headline(text, SUMMARY_WIDTH) == session.summary or is_title(message, session))


def is_title(message: Message, session: Session) -> bool:
    return headline(start_of(text_of(message)), TITLE_WIDTH) == session.title


def take_back(change: Change, latest: Iterable[Message], backward: Callable[[int], Iterable[Message]]) -> None:
    """Take back the last live messages, which `latest` gives newest first. `backward` is as in `History`."""
    session = change.session
    first_seq = 0
    message_count = session.message_count
    tokens = session.total_tokens
    is_any_listed = False
    for message in latest:
        first_seq = seq_of(message)
        message_count -= 1
        tokens -= ESTIMATE.message(message)
        is_any_listed = is_any_listed or is_listed(message, session)
    if not first_seq:
        return
    # The new span reaches to the end of the log, so it covers any later ones.
    earlier_spans = tuple(span for span in session.abandoned if span[1] < first_seq)
    event = rewind_event(session, (*earlier_spans, (first_seq, session.last_seq)), message_count, tokens)
    if is_any_listed and event.messages:
        remaining = list(BulkLimit().apply(islice(backward(first_seq - 1), _MESSAGES_FOR_LABELS)))
        labels = Labels()
        for message in reversed(remaining):
            labels.add(message)
        event = labels.added_to(event, session, has_first_message=len(remaining) >= message_count)
    change.record(event)


def keep_only(change: Change, lines: Iterable[Object], kept: Sequence[tuple[int, int]]) -> None:
    """Make the messages in the `kept` spans of `seq` live, and take back all others. `lines` is the whole log.

    If that is how things are already, nothing is written.
    """
    session = change.session
    upcoming = deque(Span(first, last) for first, last in sorted(kept))
    abandoned = SpanBuilder()
    labels = Labels()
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
            labels.add(message)
            abandoned.end_run()
        else:
            abandoned.add(seq)
        if not has_changed:
            was_kept = not session.is_abandoned(seq)
            has_changed = is_kept != was_kept
    if has_changed:
        event = rewind_event(session, abandoned.spans, message_count, tokens)
        change.record(labels.added_to(event, session, has_first_message=True))
