"""What a model sees: system and pinned messages, a summary, recalled messages, then the recent ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...protocol.errors import TooLarge
from ..compaction.summary import WRAPPER_TOKENS, Limit, as_messages
from ..log.messages import Message, seq_of
from ..sessions.history import History, stored_summary
from ..sessions.session import Compaction
from ..tokens.counter import ESTIMATE, TokenCounter
from .exchanges import Exchange, anchored, exchanges
from .recall import Recall, quote
from .truncation import clip_message, fit

# Shares of the room, which is what the system and pinned messages leave of the budget.
_SUMMARY_SHARE = 0.3
_LARGEST_OUTPUT_SHARE = 0.25
_WELL_FILLED = 0.8
# What a compaction's context is topped up to, leaving the rest for the conversation to grow into.
_TOPPED_UP_SHARE = 0.875
# When the conversation overflows, the front of the context moves only each time that it grows by this much.
_STEP_SHARE = 0.125
# Recall takes a quarter of a large room. Of a small one it takes most, or it would find too little.
_RECALL_SHARES, _ENOUGH_RECALL_TOKENS = (0.25, 0.85), 3500
# Tool output is old once this many steps lie after it, and is then cut to this size.
_OLD_AFTER_STEPS, _OLD_OUTPUT_TOKENS = 3, 300
# Less than this of a message or a summary says nothing.
_LEAST_TOKENS = 40


class Request(NamedTuple):
    budget: int
    counter: TokenCounter
    # How many of the provider's tokens one of the meter's is.
    scale: float
    summary_tokens: int
    # Whether a compaction that leaves most of the budget unused is topped up with older messages.
    top_up: bool
    # Tells of the messages before a `seq`.
    summarize: Callable[[int, Limit], str]
    # Strips what the format cannot carry.
    prepare: Callable[[Message], Message]


@dataclass
class _Body:
    """A summary, and exchanges gathered from the newest back. `tokens` is for both, without the anchors."""

    summary: list[Message] = field(default_factory=list[Message])
    groups: list[list[Message]] = field(default_factory=list[list[Message]])
    tokens: int = 0
    first_seq: int = 2**62
    # It reaches back to the first message.
    is_all: bool = False

    def take(self, seq: int, messages: list[Message], tokens: int) -> None:
        self.groups.append(messages)
        self.tokens += tokens
        self.first_seq = seq


class Builder:
    def __init__(self, history: History, request: Request) -> None:
        self._history, self._session, self._request = history, history.session, request
        self._counter, self._cost = request.counter, request.counter.messages
        self._anchors = {seq: self._prepared(exchange) for seq, exchange in anchored(history).items()}
        fixed = sum(map(self._cost, self._anchors.values()))
        # In the meter's tokens. A caller that adds to the context takes its share of this first.
        self.room = self._whole_room = int(request.budget / request.scale) - fixed
        if self.room < 0:
            raise TooLarge(
                f"the system and pinned messages of {self._session.id} alone take {fixed * request.scale:.0f}"
                f" tokens, and the budget leaves {request.budget}; raise the budget, or let one go with"
                " `sessions unpin SESSION --seq SEQ`"
            )

    def build(self, recall: Recall | None = None) -> list[Message]:
        body = self._body(self.room)
        recalled: list[Message] = []
        if recall and any(seq_of(message) < body.first_seq for message in recall.best_first):
            body, recalled = self._with_recall(recall)
        earlier = [messages for seq, messages in sorted(self._anchors.items()) if seq < body.first_seq]
        earlier.sort(key=lambda messages: messages[0]["role"] != "system")
        return [message for group in (*earlier, body.summary, recalled, *reversed(body.groups)) for message in group]

    def _quote(self, recall: Recall, body: _Body, room: int) -> list[Message]:
        anchors = [seq_of(message) for messages in self._anchors.values() for message in messages]
        return quote(self._counter, recall, body.first_seq, room, anchors)

    def _with_recall(self, recall: Recall) -> tuple[_Body, list[Message]]:
        least, most = (int(self.room * share) for share in _RECALL_SHARES)
        newest = next(exchanges(self._history.backward()))
        # Recall never costs the newest exchange its place, unless that would take most of the room.
        needed = min(int(self._cost(self._prepared(newest)) / (1 - _SUMMARY_SHARE)) + 1, self.room - least)
        share = min(max(least, min(most, _ENOUGH_RECALL_TOKENS)), self.room - needed)
        body = self._body(self.room - share)
        used = self._cost(self._quote(recall, body, share))
        if used < share * 0.9:
            body, share = self._body(self.room - used), used
        return body, self._quote(recall, body, min(self.room - body.tokens, max(share, most)))

    def _prepared(self, exchange: Exchange) -> list[Message]:
        return [self._request.prepare(message) for message in exchange.messages]

    def _body(self, room: int) -> _Body:
        return self._whole(room) or self._overflowing(room)

    def _whole(self, room: int) -> _Body | None:
        """The last compaction's summary and everything since, if that fits."""
        compaction = self._session.compaction
        summary = as_messages(stored_summary(self._history))
        body = _Body(summary, tokens=self._cost(summary))
        since = 0
        for exchange in exchanges(self._history.backward()):
            if body.tokens > room:
                return None
            if compaction and exchange.seq < compaction.kept_from:
                self._top_up(body, compaction, self._whole_room - room + body.tokens - since)
                break
            messages = self._prepared(exchange)
            is_anchor = exchange.seq in self._anchors
            if compaction and compaction.clip is not None and exchange.seq == compaction.kept_from and not is_anchor:
                messages = fit(self._counter, messages, compaction.clip)
            body.take(exchange.seq, messages, 0 if is_anchor else self._cost(messages))
            # The exchange that was last at the compaction may have got its results since.
            if compaction and max(map(seq_of, exchange.stored)) >= compaction.through:
                since = body.tokens - self._cost(summary)
        return body if body.tokens <= room else None

    def _top_up(self, body: _Body, compaction: Compaction, taken: int) -> None:
        """It goes only by how things stood at the compaction, so that it adds the same each time."""
        budget = int(self._request.budget / (compaction.scale if self._counter is ESTIMATE else 1))
        if not self._request.top_up or compaction.total_tokens <= budget:
            return
        fixed = sum(self._cost(messages) for seq, messages in self._anchors.items() if seq <= compaction.through)
        room = budget - fixed
        left = int(room * _TOPPED_UP_SHARE) - taken
        for exchange in exchanges(self._history.backward(compaction.through)):
            if exchange.seq < compaction.kept_from:
                before = body.tokens
                if not self._gather(body, exchange, left, room, room // 30):
                    return
                left -= body.tokens - before

    def _gather(self, body: _Body, exchange: Exchange, left: int, output_tokens: int, least: int) -> bool:
        """Take an exchange, with its tool output cut. If it does not fit, take a part if `least` does, and say no."""
        messages = self._prepared(exchange)
        if exchange.seq in self._anchors:
            body.take(exchange.seq, messages, 0)
            return True
        cap = max(output_tokens, _LEAST_TOKENS)
        messages = [clip_message(self._counter, one, cap) if one["role"] == "tool" else one for one in messages]
        if (tokens := self._cost(messages)) <= left:
            body.take(exchange.seq, messages, tokens)
            return True
        if (left >= max(least, _LEAST_TOKENS) or not body.groups) and (part := fit(self._counter, messages, left)):
            body.take(exchange.seq, part, self._cost(part))
        return False

    def _overflowing(self, room: int) -> _Body:
        """As many recent messages as fit, behind a summary of the rest that is made for the occasion."""
        share = min(int(room * _SUMMARY_SHARE), self._request.summary_tokens + WRAPPER_TOKENS)
        # Where cutting tool output would leave the room mostly unused, it is cut less.
        lenience = 1
        while (planned := self._recent(room, share, lenience)).is_all and planned.tokens - share < room * _WELL_FILLED:
            if lenience * _OLD_OUTPUT_TOKENS > room:
                break
            lenience *= 2
        summary: list[Message] = []
        if share >= WRAPPER_TOKENS + _LEAST_TOKENS:
            cut = planned.first_seq
            compaction = self._session.compaction
            if compaction and cut <= compaction.kept_from:
                summary = as_messages(stored_summary(self._history))
            if not summary or self._cost(summary) > share:
                limit = Limit(share - WRAPPER_TOKENS, "tokens", self._counter)
                summary = as_messages(self._request.summarize(cut, limit))
        # What the summary leaves of its share goes to more messages, though it tells of them too.
        body = self._recent(room, self._cost(summary), lenience)
        body.summary = summary
        return body

    def _recent(self, room: int, taken: int, lenience: int) -> _Body:
        """Marks a step apart divide the conversation. What precedes the last mark stays put until the next."""
        body = _Body(tokens=taken)
        step = max(1, int(room * _STEP_SHARE))
        total, compaction = self._session.total_tokens, self._session.compaction
        mark = total - (total - (compaction.total_tokens if compaction else 0)) % step
        largest, fresh = int(room * _LARGEST_OUTPUT_SHARE) * lenience, 0
        for exchange, start, end in self._positioned():
            left = room - body.tokens - (max(0, step - fresh) if body.groups and start < mark else 0)
            output_tokens = largest if body.groups else left
            if end < mark - _OLD_AFTER_STEPS * step:
                output_tokens = min(largest, _OLD_OUTPUT_TOKENS * lenience)
            if not self._gather(body, exchange, left, output_tokens, step // 4):
                return body
            if start >= mark:
                fresh = body.tokens - taken
        body.is_all = True
        return body

    def _positioned(self) -> Iterator[tuple[Exchange, int, int]]:
        """Each exchange, newest first, with the tokens that the conversation had before it and after it."""
        start = self._session.total_tokens
        for exchange in exchanges(self._history.backward()):
            start, end = start - ESTIMATE.messages(exchange.stored), start
            yield exchange, start, end
