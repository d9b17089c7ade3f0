"""When to compact, and where to cut. A compaction only appends an event that points into the log."""

from collections.abc import Collection, Container
from typing import NamedTuple

from ...protocol.settings import Settings
from ..context.exchanges import Exchange, anchor_exchanges, current_exchanges
from ..context.truncation import fit
from ..log.events import Compacted
from ..log.messages import Message, is_prompt, seq_of
from ..sessions.history import History
from ..sessions.session import Session
from ..tokens.counter import CAUTIOUS, ROUGH
from .summary import WRAPPER_TOKENS, Limit, Summary, as_messages

# Typical of code. It only reserves room for a summary: the real size is what is recorded.
_TOKENS_PER_CHARACTER = 0.4
# However small the window, enough for a line of summary and the ends of one message.
_MIN_ROOM = 80


class Plan(NamedTuple):
    """Where a compaction cuts the conversation, and how large its summary may be."""

    # The summary replaces the messages before this seq.
    kept_from: int
    # The tokens that the last exchange is cut to, if it alone is too large to keep whole.
    clip: int | None
    limit: Limit
    # Of the system, pinned and recent messages, as the session counts them.
    kept_tokens: int


class _Tail(NamedTuple):
    """The recent messages that a compaction keeps. Its sizes are without the anchors."""

    kept_from: int
    clip: int | None
    tokens: int
    rough_tokens: int


def obstacle(session: Session, settings: Settings) -> str | None:
    """Return why compacting would not bring the context under its trigger, or did not the last time."""
    anchor_tokens = session.calibrated(session.anchor_tokens)
    if anchor_tokens >= settings.trigger_tokens:
        return (
            f"system and pinned messages alone take {anchor_tokens} tokens, and the trigger is"
            f" {settings.trigger_tokens}; unpin some, or raise context_window"
        )
    return session.compaction_error


def compaction_reason(session: Session, settings: Settings, latest: Message) -> str | None:
    """Return the reason to compact now that `latest` has arrived: `trigger`, `turn`, or None for no reason."""
    if settings.compact_mode == "never" or session.status != "active":
        return None
    trigger = int(settings.trigger_tokens / session.calibration.scale)
    # After an attempt that left the context large, only real growth leads to another. That bounds their number.
    has_grown = session.context_tokens - session.tokens_after_attempt >= trigger // 4
    if session.context_tokens >= trigger and has_grown and session.anchor_tokens < trigger:
        return "trigger"
    ends_turn = latest["role"] == "assistant" and not latest.get("tool_calls")
    if settings.compact_mode == "always" and ends_turn:
        return "turn"
    return None


def plan(history: History, settings: Settings, given: Collection[str] = ()) -> Plan | None:
    """Plan a compaction, or return None if it would change nothing.

    `given` names the settings that the request itself sets. Other sizes shrink, to end under half the trigger.
    """
    is_tail_given = "keep_messages" in given or "keep_turns" in given
    is_summary_given = "summary_tokens" in given or "summary_characters" in given
    anchors = anchor_exchanges(history)
    anchor_tokens = sum(map(CAUTIOUS.messages, anchors.values()))
    room = _room(history.session, settings, anchor_tokens)

    max_summary_tokens = None if is_summary_given else max(1, room // 2)
    limit, summary_tokens = _summary_limit(settings, max_summary_tokens)
    max_tail_tokens = None if is_tail_given else max(room - summary_tokens, room // 2)
    tail = _choose_tail(history, settings, anchors, max_tail_tokens)

    if _changes_nothing(history, anchors, tail, limit if is_summary_given else None):
        return None
    return Plan(tail.kept_from, tail.clip, limit, sum(map(ROUGH.messages, anchors.values())) + tail.rough_tokens)


def _room(session: Session, settings: Settings, anchor_tokens: int) -> int:
    """Return the tokens that the summary's text and the tail share."""
    target = int((settings.trigger_tokens - 1) // 2 / session.calibration.scale)
    beside_anchors = max(target - anchor_tokens, target // 4)
    return max(beside_anchors - WRAPPER_TOKENS, _MIN_ROOM)


def _summary_limit(settings: Settings, max_tokens: int | None) -> tuple[Limit, int]:
    """Return the summary's limit, and the tokens to reserve for it."""
    if settings.summary_characters is None:
        tokens = settings.summary_tokens or 1
        limit = Limit(tokens, "tokens")
    else:
        tokens = round(settings.summary_characters * _TOKENS_PER_CHARACTER)
        limit = Limit(settings.summary_characters, "characters")
    if max_tokens is not None and tokens > max_tokens:
        return Limit(max_tokens, "tokens"), max_tokens
    return limit, tokens


def _choose_tail(history: History, settings: Settings, anchor_seqs: Container[int], max_tokens: int | None) -> _Tail:
    """Keep the newest exchanges, up to `keep_messages` or `keep_turns`, and up to `max_tokens`.

    Only a tail without `max_tokens`, whose size the request gave, may reach behind the last compaction's cut.
    """
    previous = history.session.compaction
    earliest_seq = previous.kept_from if previous and max_tokens is not None else 0
    counts_turns = settings.keep_messages is None
    count_to_keep = (settings.keep_turns if counts_turns else settings.keep_messages) or 0

    tail = _Tail(kept_from=history.session.last_turn_seq + 1, clip=None, tokens=0, rough_tokens=0)
    count_kept = 0
    for exchange in current_exchanges(history, anchor_seqs):
        if count_kept >= count_to_keep or exchange.seq < earliest_seq:
            break
        counted = [] if exchange.seq in anchor_seqs else exchange.messages
        tokens = CAUTIOUS.messages(counted)
        if max_tokens is not None and tail.tokens + tokens > max_tokens:
            return tail if tail.tokens else _clipped_tail(exchange, max_tokens)
        tail = _Tail(exchange.seq, None, tail.tokens + tokens, tail.rough_tokens + ROUGH.messages(counted))
        if not counts_turns:
            count_kept += len(exchange.stored)
        elif is_prompt(exchange.stored[0]):
            count_kept += 1
    return tail


def _clipped_tail(exchange: Exchange, max_tokens: int) -> _Tail:
    clipped = fit(CAUTIOUS, exchange.messages, max_tokens)
    return _Tail(exchange.seq, max_tokens, CAUTIOUS.messages(clipped), ROUGH.messages(clipped))


def _changes_nothing(history: History, anchor_seqs: Container[int], tail: _Tail, given_limit: Limit | None) -> bool:
    """Return whether the compaction would have nothing to summarize, or would repeat the last one."""
    session = history.session
    previous = session.compaction
    if previous is None:
        if tail.clip is not None:
            return False
        older = history.backward(tail.kept_from - 1)
        return all(message["role"] == "system" or seq_of(message) in anchor_seqs for message in older)
    same_cut = tail.kept_from == previous.kept_from
    same_clipping = (tail.clip is None) == (previous.clip is None)
    same_open_items = session.open_items_seq < previous.seq
    same_limit = given_limit is None or str(given_limit) == previous.summary_limit
    return same_cut and same_clipping and same_open_items and same_limit


def compacted_event(planned: Plan, written: Summary, before: Session, now: Session) -> Compacted:
    """Return the event that records a compaction. It was planned on `before`, and messages may have arrived since."""
    summary_tokens = ROUGH.messages(as_messages(written.text))
    arrived_tokens = now.conversation_tokens - before.conversation_tokens
    return Compacted(
        summary=written.text,
        kept_from=planned.kept_from,
        through=before.last_turn_seq,
        tokens_before=now.context_tokens,
        tokens_after=max(0, planned.kept_tokens + summary_tokens + arrived_tokens),
        summarizer=written.summarizer,
        fallback=written.fallback,
        summary_limit=str(planned.limit),
        clip=planned.clip,
    )
