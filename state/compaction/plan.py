"""When to compact, and where to cut. A compaction only appends an event that points into the log."""

from collections.abc import Collection
from typing import NamedTuple

from ...protocol.settings import Settings
from ..context.exchanges import anchored, exchanges
from ..context.truncation import fit
from ..log.events import Compacted
from ..log.messages import Message, is_prompt, seq_of
from ..sessions.history import History
from ..sessions.session import Session
from ..tokens.counter import ESTIMATE
from .summary import WRAPPER_TOKENS, Limit, Written, as_messages

# Typical of code. It only sets room aside for a summary: the real size is what is recorded.
_TOKENS_PER_CHARACTER = 0.4
# However small the window, enough for a line of summary and the ends of one message.
_LEAST_ROOM = 80


class Plan(NamedTuple):
    kept_from: int
    clip: int | None
    limit: Limit
    # The system, pinned and recent messages.
    kept_tokens: int


def obstacle(session: Session, settings: Settings) -> str | None:
    """Why compacting would not bring the context under its trigger, or did not the last time."""
    if (fixed := session.calibrated(session.anchor_tokens)) >= settings.trigger_tokens:
        return (
            f"system and pinned messages alone take {fixed} tokens, and the trigger is"
            f" {settings.trigger_tokens}; unpin some, or raise context_window"
        )
    return session.compaction_error


def wanted(session: Session, settings: Settings, latest: Message) -> str | None:
    """The reason to compact now that `latest` has arrived, if there is one."""
    if settings.compact_mode == "never" or session.status != "active":
        return None
    trigger = int(settings.trigger_tokens / session.calibration.scale)
    # After an attempt that left the context large, only real growth earns another. That bounds them.
    grown = session.context_tokens - session.tokens_after_attempt >= trigger // 4
    if session.context_tokens >= trigger and grown and session.anchor_tokens < trigger:
        return "trigger"
    ends_turn = latest["role"] == "assistant" and not latest.get("tool_calls")
    return "turn" if settings.compact_mode == "always" and ends_turn else None


def plan(history: History, settings: Settings, given: Collection[str] = ()) -> Plan | None:
    """None if there is nothing new to do. Sizes that are not `given` shrink to end under half the trigger."""
    session = history.session
    sized_tail = "keep_messages" in given or "keep_turns" in given
    sized_summary = "summary_tokens" in given or "summary_characters" in given
    anchors = anchored(history)
    fixed = sum(ESTIMATE.messages(exchange.messages) for exchange in anchors.values())
    target = int((settings.trigger_tokens - 1) // 2 / session.calibration.scale)
    room = max(max(target - fixed, target // 4) - WRAPPER_TOKENS, _LEAST_ROOM)
    limit, summary_tokens = _summary_limit(settings, None if sized_summary else max(1, room // 2))
    tail_room = max(room - summary_tokens, room // 2)

    previous = session.compaction
    earliest = previous.kept_from if previous and not sized_tail else 0
    kept_from, clip, tail_tokens = session.last_turn_seq + 1, None, 0
    left = settings.keep_turns if settings.keep_messages is None else settings.keep_messages
    for exchange in exchanges(history.backward()):
        if (left or 0) <= 0 or exchange.seq < earliest:
            break
        tokens = 0 if exchange.seq in anchors else ESTIMATE.messages(exchange.messages)
        if not sized_tail and tail_tokens + tokens > tail_room:
            if not tail_tokens:
                kept_from, clip, tail_tokens = (
                    exchange.seq,
                    tail_room,
                    ESTIMATE.messages(fit(ESTIMATE, exchange.messages, tail_room)),
                )
            break
        kept_from, tail_tokens = exchange.seq, tail_tokens + tokens
        left = (left or 0) - (is_prompt(exchange.stored[0]) if settings.keep_messages is None else len(exchange.stored))

    if previous and kept_from == previous.kept_from:
        same_clip = previous.clip is not None if clip else previous.clip is None
        if (
            same_clip
            and session.open_items_seq < previous.seq
            and (not sized_summary or str(limit) == previous.summary_limit)
        ):
            return None
    elif not previous and clip is None and all(seq_of(older) in anchors for older in history.backward(kept_from - 1)):
        return None
    return Plan(kept_from, clip, limit, fixed + tail_tokens)


def _summary_limit(settings: Settings, most_tokens: int | None) -> tuple[Limit, int]:
    """The limit, and the tokens to set aside for it."""
    if settings.summary_characters is None:
        wanted_limit, tokens = Limit(settings.summary_tokens or 1, "tokens"), settings.summary_tokens or 1
    else:
        wanted_limit = Limit(settings.summary_characters, "characters")
        tokens = round(settings.summary_characters * _TOKENS_PER_CHARACTER)
    if most_tokens is not None and tokens > most_tokens:
        return Limit(most_tokens, "tokens"), most_tokens
    return wanted_limit, tokens


def outcome(planned: Plan, written: Written, before: Session, now: Session) -> Compacted:
    """The event, for a plan made of `before`. Messages may have arrived since."""
    arrived = now.total_tokens - before.total_tokens
    return Compacted(
        summary=written.text,
        kept_from=planned.kept_from,
        through=before.last_turn_seq,
        tokens_before=now.context_tokens,
        tokens_after=max(0, planned.kept_tokens + ESTIMATE.messages(as_messages(written.text)) + arrived),
        summarizer=written.summarizer,
        fallback=written.fallback,
        summary_limit=str(planned.limit),
        clip=planned.clip,
    )
