"""Rewinding: taking messages back. They stay in the log, and can be brought back."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from ...protocol.jsontext import Object
from ..context.bulk import BulkLimit
from ..log import events
from ..log.messages import Message, is_heartbeat, is_message, seq_of
from ..log.spans import Span, SpanBuilder, covers, merge_overlapping
from ..tokens.counter import ROUGH
from .change import Change
from .headlines.choice import Headlines, is_request
from .headlines.deferral import DeferredHeadlines
from .session import Session

# How far back a rewind looks for the request from which the summary follows.
_MESSAGES_FOR_HEADLINES = 500


def rewind_event(session: Session, abandoned: events.Spans, message_count: int, tokens: int) -> events.Rewound:
    """Make the event after which exactly these spans are taken back. It has none from before the first that changes."""
    before = session.abandoned
    after = merge_overlapping(abandoned + session.superseded) if session.superseded else abandoned
    pairs = enumerate(zip(before, after, strict=False))
    same_count = next((index for index, (old, new) in pairs if old != new), min(len(before), len(after)))
    since = after[same_count - 1][1] + 1 if same_count else 0
    return events.Rewound(after[same_count:], max(0, message_count), max(0, tokens), since)


class LiveHeadlines:
    """The headlines of the messages that a rewind leaves, which are added oldest first."""

    def __init__(self) -> None:
        self._headlines = DeferredHeadlines()
        self._in_heartbeat = False

    def add(self, message: Message) -> None:
        self._in_heartbeat = is_heartbeat(message, self._in_heartbeat)
        if not self._in_heartbeat:
            self._headlines = self._headlines.after(message)

    def added_to(self, event: events.Rewound, session: Session, with_title: bool = True) -> events.Rewound:
        """The event with those that are not the session's already, or that it has from a message now taken back."""
        old, new = session.headlines, self._headlines.applied().current
        has_other_title = (new.title, new.rank) != (old.title, old.rank) or covers(event.spans, old.title_seq)
        if with_title and has_other_title and session.title_source != "given":
            event = replace(event, title=new.title or "", title_rank=new.rank.value)
        if new.summary != old.summary or covers(event.spans, old.summary_seq):
            event = replace(event, summary=new.summary)
        return event


def is_listed(message: Message, session: Session) -> bool:
    """Whether the session's title or summary quotes this message."""
    words = Headlines().after(message).summary_words
    return (bool(words) and session.headlines.summary_words.startswith(words)) or is_title(message, session)


def is_title(message: Message, session: Session) -> bool:
    return session.title is not None and Headlines().after(message).title == session.title


def _last_turns(latest_first: Iterable[Message]) -> list[Message]:
    """The messages from the last request on, or as many as are looked at, oldest first."""
    messages: list[Message] = []
    for message in BulkLimit().apply(islice(latest_first, _MESSAGES_FOR_HEADLINES)):
        messages.append(message)
        if is_request(message):
            break
    return messages[::-1]


def take_back(change: Change, latest: Iterable[Message], backward: Callable[[int], Iterable[Message]]) -> None:
    """Take back the last live messages, which `latest` gives newest first. `backward` is as in `History`."""
    session = change.session
    first_seq = 0
    message_count = session.message_count
    tokens = session.total_tokens
    is_title_taken_back = False
    for message in latest:
        first_seq = seq_of(message)
        message_count -= 1
        tokens -= ROUGH.message(message)
        is_title_taken_back = is_title_taken_back or is_title(message, session)
    if not first_seq:
        return
    # The new span reaches to the end of the log, so it covers any later ones.
    earlier_spans = tuple(span for span in session.abandoned if span[1] < first_seq)
    event = rewind_event(session, (*earlier_spans, (first_seq, session.last_seq)), message_count, tokens)
    if event.messages:
        remaining = _last_turns(backward(first_seq - 1))
        headlines = LiveHeadlines()
        for message in remaining:
            headlines.add(message)
        # While a request remains, the title is from that or from an earlier one.
        has_request = bool(remaining) and is_request(remaining[0])
        with_title = len(remaining) >= message_count or (is_title_taken_back and not has_request)
        event = headlines.added_to(event, session, with_title)
    change.record(event)


def keep_only(change: Change, lines: Iterable[Object], kept: Sequence[tuple[int, int]]) -> None:
    """Make the messages in the `kept` spans of `seq` live, and take back all others. `lines` is the whole log.

    If that is how things are already, nothing is written.
    """
    session = change.session
    upcoming = deque(Span(first, last) for first, last in sorted(kept))
    abandoned = SpanBuilder()
    headlines = LiveHeadlines()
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
            tokens += ROUGH.message(message)
            headlines.add(message)
            abandoned.end_run()
        else:
            abandoned.add(seq)
        if not has_changed:
            was_kept = not session.is_abandoned(seq)
            has_changed = is_kept != was_kept
    if has_changed:
        event = rewind_event(session, abandoned.spans, message_count, tokens)
        change.record(headlines.added_to(event, session))
