"""Choosing a session's summary only when it is read.

To quote a message takes longer than all the rest of an append, and the next message mostly replaces the quote.
"""

from typing import TypeAlias, cast

from msgspec import Struct

from ....protocol.json_slices import rough_size
from ...log.messages import Message, is_prompt
from .choice import Ending, Headlines, Rank, broken_ending, is_reply

# These bound the memory that waits.
_MOST_WAITING = 128
_LARGEST_WAITING_BYTES = 16_000

# What is kept of a message: itself if it may be quoted, how it leaves the turn, or None if it changes nothing.
_Waiting: TypeAlias = Message | Ending | None


class DeferredHeadlines(Struct, frozen=True, omit_defaults=True):
    """A session's headlines, and the messages that have yet to be applied to them."""

    current: Headlines = Headlines()
    # What they were before the last message, if that changed them. A new version of the message starts from there.
    earlier: Headlines | None = None
    # Always empty where it is stored.
    waiting: tuple[object, ...] = ()

    def after(self, message: Message) -> "DeferredHeadlines":
        """With this message added. Only a title that is settled lets it wait."""
        if self.current.rank >= Rank.REQUEST:
            kept = _kept_of(message)
            if kept is not message or rough_size(message, _LARGEST_WAITING_BYTES) <= _LARGEST_WAITING_BYTES:
                before = self if len(self.waiting) < _MOST_WAITING else self.applied()
                return DeferredHeadlines(before.current, before.earlier, (*before.waiting, kept))
        current = self.applied().current
        return _stepping(current, current.after(message))

    def applied(self) -> "DeferredHeadlines":
        """With nothing waiting. It is the same as if each message had been applied as it came."""
        if not self.waiting:
            return self
        *first, last = cast("tuple[_Waiting, ...]", self.waiting)
        before_last = _after_all(self.current, first)
        return _stepping(before_last, _after_one(before_last, last))


def _stepping(before: Headlines, after: Headlines) -> DeferredHeadlines:
    return DeferredHeadlines(after, None if after == before else before)


def _kept_of(message: Message) -> _Waiting:
    if is_prompt(message):
        return message
    if not is_reply(message):
        return broken_ending(message)
    return Ending.UNFINISHED if message.get("tool_calls") else message


def _after_one(headlines: Headlines, kept: _Waiting) -> Headlines:
    if kept is None:
        return headlines
    return headlines.ended(kept) if isinstance(kept, Ending) else headlines.after(kept)


def _after_all(headlines: Headlines, waiting: list[_Waiting]) -> Headlines:
    """Begin at the last message that decides the summary by itself."""
    start = 0
    for position in reversed(range(len(waiting))):
        kept = waiting[position]
        if isinstance(kept, dict) and (decided := headlines.decided_by(kept)):
            headlines = decided
            start = position + 1
            break
    for kept in waiting[start:]:
        headlines = _after_one(headlines, kept)
    return headlines
