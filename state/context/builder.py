"""Building what a model sees: system and pinned messages, a summary, recalled messages, then the recent ones.

The system and pinned messages are the *anchors*, which every context has. The *room* is what they leave of the budget.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...protocol.errors import TooLarge
from ..compaction.summary import WRAPPER_TOKENS, Limit, as_messages
from ..log.messages import Message, is_prompt, seq_of, text_of
from ..sessions.anchors import Anchor
from ..sessions.history import History, stored_summary
from ..sessions.session_state import Compaction
from ..tokens.counter import CAUTIOUS, ESTIMATE, ROUGH, TokenCounter
from ..tokens.memo import RecentCounts
from .exchanges import Exchange, KeptExchanges, anchor_exchanges, anchors_in_force, current_exchanges
from .recall import Recall, quote
from .tags import is_summary
from .truncation import clip_message, fit

# Every share here is a share of the room.
_SUMMARY_SHARE = 0.3
_LARGEST_OUTPUT_SHARE = 0.25
_WELL_FILLED_SHARE = 0.8
# What a compaction's context is topped up to, leaving the rest for the conversation to grow into.
_TOPPED_UP_SHARE = 0.875
# When the conversation overflows, the front of the context moves only each time that it grows by this much.
_STEP_SHARE = 0.125
# Recall takes a quarter of a large room. Of a small one it takes most, or it would find too little.
_MIN_RECALL_SHARE = 0.25
_MAX_RECALL_SHARE = 0.85
_ENOUGH_RECALL_TOKENS = 3500
# Tool output is old once this many steps lie after it, and is then cut to this size.
_OLD_AFTER_STEPS = 3
_OLD_OUTPUT_TOKENS = 300
# Less than this of a message or a summary says nothing.
_MIN_USEFUL_TOKENS = 40
# Follows a question that stands in place of a summary. Without it, the recent messages would seem to come right after.
_GAP: Message = {"role": "user", "content": "[Steps left out]", "origin": "injected"}


class Request(NamedTuple):
    """The budget of a context, and the functions that it is built with."""

    budget: int
    counter: TokenCounter
    # How many of the provider's tokens one of the counter's is.
    scale: float
    summary_tokens: int
    # Whether a compaction that leaves most of the budget unused is topped up with older messages.
    top_up: bool
    # Summarizes the messages before a seq.
    summarize: Callable[[int, Limit], str]
    # Strips what the format cannot carry.
    prepare: Callable[[Message], Message]


@dataclass
class _Body:
    """A summary and the exchanges after it, which are gathered from the newest back."""

    summary: list[Message] = field(default_factory=list[Message])
    exchanges: list[list[Message]] = field(default_factory=list[list[Message]])
    # Of the summary and the exchanges, without the anchors.
    tokens: int = 0
    # Of the oldest exchange. While there is none, it is above every seq.
    first_seq: int = 2**62
    reaches_start: bool = False
    # Whether all its exchanges so far are anchors, so that the newest of the others is yet to come.
    has_only_anchors: bool = True

    def add(self, seq: int, messages: list[Message], tokens: int) -> None:
        """Add an exchange that is older than all so far."""
        self.exchanges.append(messages)
        self.tokens += tokens
        self.has_only_anchors = self.has_only_anchors and not tokens
        self.first_seq = seq


def _leading_seqs(anchors: dict[int, Anchor]) -> list[int]:
    """Return the seqs of the system messages that lead a context wherever the log has them, in their order.

    Those are the later versions of the session's prompt, and the system messages that stand before them.
    """
    system = sorted((anchor.versions.place, seq, anchor.versions) for seq, anchor in anchors.items() if anchor.versions)
    if all(seq == versions.first_seq for _, seq, versions in system if versions.is_prompt):
        return []
    last_place = max(place for place, _, versions in system if versions.is_prompt)
    return [seq for place, seq, _ in system if place <= last_place]


class Builder:
    """The builder of one context. It raises `TooLarge` if the anchors alone exceed the budget."""

    def __init__(self, history: History, request: Request) -> None:
        self._history = history
        self._session = history.session
        self._request = request
        self._counter = request.counter._replace(text=RecentCounts(request.counter.text))
        self._count = self._counter.messages
        # By the room that each was made for.
        self._bodies: dict[int, _Body] = {}
        in_force = anchors_in_force(history)
        self._anchors = {
            seq: list(map(request.prepare, messages)) for seq, messages in anchor_exchanges(history, in_force).items()
        }
        self._leading_seqs = _leading_seqs(in_force)
        self._current = KeptExchanges(history, self._anchors)
        anchor_tokens = sum(map(self._count, self._anchors.values()))
        self._initial_room = int(request.budget / request.scale) - anchor_tokens
        # In the counter's tokens. A caller that adds to the context subtracts its share before it calls `build`.
        self.room = self._initial_room
        if self.room < 0:
            raise TooLarge(
                f"the system and pinned messages of {self._session.id} alone take {anchor_tokens * request.scale:.0f}"
                f" tokens, and the budget leaves {request.budget}; raise the budget, or let one go with"
                " `sessions unpin SESSION --seq SEQ`"
            )

    def build(self, recall: Recall | None = None) -> list[Message]:
        """Return the context's messages, in the order in which the model reads them."""
        body = self._body(self.room)
        recalled: list[Message] = []
        if recall:
            # A system message is in the context already, or else outdated.
            recall = recall._replace(best_first=[one for one in recall.best_first if one["role"] != "system"])
        if recall and any(seq_of(message) < body.first_seq for message in recall.best_first):
            body, recalled = self._body_with_recall(recall)
        groups = [*self._anchors_before(body.first_seq), body.summary, recalled, *reversed(body.exchanges)]
        return [message for group in groups for message in group]

    def lacks_question(self, context: list[Message]) -> bool:
        """Return whether a model could not tell from this context what it is to answer."""
        given = {seq_of(message): message for message in context}
        newest = next(self._said_exchanges(), None)
        if newest is None or any(map(is_summary, context)):
            return False
        needed = (newest, self._prompt_in_hand() or newest)
        return not all(self._says_enough(given.get(exchange.seq), exchange.messages[0]) for exchange in needed)

    def _said_exchanges(self) -> Iterator[Exchange]:
        return (exchange for exchange in self._exchanges() if exchange.stored[0]["role"] != "system")

    def _prompt_in_hand(self) -> Exchange | None:
        """Return the prompt that the model is at work on, if the conversation ends in tool calls."""
        said = self._said_exchanges()
        newest = next(said, None)
        if newest is None or not newest.stored[0].get("tool_calls"):
            return None
        return next((exchange for exchange in said if is_prompt(exchange.stored[0])), None)

    def _says_enough(self, given: Message | None, whole: Message) -> bool:
        """Return whether what a context has of a message is more than the mark of a cut."""
        if given is None:
            return False
        has_all_text = text_of(whole) in text_of(given)
        is_clipped = given.get("_sd", {}).get("clipped")
        return not is_clipped or has_all_text or "tool_calls" in given or self._count([given]) >= _MIN_USEFUL_TOKENS

    def _exchanges(self, through: int | None = None) -> Iterator[Exchange]:
        """Yield the exchanges that a body can have, newest first."""
        current = self._current if through is None else current_exchanges(self._history, self._anchors, through)
        return (exchange for exchange in current if exchange.seq not in self._leading_seqs)

    def _prepared(self, exchange: Exchange) -> list[Message]:
        return [self._request.prepare(message) for message in exchange.messages]

    def _anchors_before(self, before: int) -> list[list[Message]]:
        """Return the anchors that precede a body which begins at this seq: system messages, then pinned ones."""
        leading = [self._anchors[seq] for seq in self._leading_seqs if seq in self._anchors]
        seqs = sorted(self._anchors.keys() - self._leading_seqs)
        others = [self._anchors[seq] for seq in seqs if seq < before]
        return leading + sorted(others, key=lambda messages: messages[0]["role"] != "system")

    def _body(self, room: int) -> _Body:
        if room not in self._bodies:
            self._bodies[room] = self._body_since_compaction(room) or self._overflow_body(room)
        return self._bodies[room]

    def _body_with_recall(self, recall: Recall) -> tuple[_Body, list[Message]]:
        """Divide the room between a body and a quotation of recalled messages, and return both."""
        min_tokens = int(self.room * _MIN_RECALL_SHARE)
        max_tokens = int(self.room * _MAX_RECALL_SHARE)
        preferred_tokens = max(min_tokens, min(max_tokens, _ENOUGH_RECALL_TOKENS))
        # Recall never costs the newest exchange its place, unless that would take most of the room.
        reserved_for_body = min(self._room_for_newest_exchange(), self.room - min_tokens)
        recall_tokens = min(preferred_tokens, self.room - reserved_for_body)

        body = self._body(self.room - recall_tokens)
        used_tokens = self._count(self._quote(recall, body, recall_tokens))
        if used_tokens < recall_tokens * 0.9:
            # The body gets back what recall has no use for.
            recall_tokens = used_tokens
            body = self._body(self.room - recall_tokens)
        quote_room = min(self.room - body.tokens, max(recall_tokens, max_tokens))
        return body, self._quote(recall, body, quote_room)

    def _room_for_newest_exchange(self) -> int:
        """Return the room that a body needs to hold the newest exchange whole, behind a summary."""
        return int(self._count(self._newest_exchange()) / (1 - _SUMMARY_SHARE)) + 1

    def _newest_exchange(self) -> list[Message]:
        """Return the messages of the newest exchange that is no anchor, if there is one."""
        newest = next((exchange for exchange in self._exchanges() if exchange.seq not in self._anchors), None)
        return self._prepared(newest) if newest else []

    def _quote(self, recall: Recall, body: _Body, room: int) -> list[Message]:
        anchor_seqs = [seq_of(message) for messages in self._anchors.values() for message in messages]
        return quote(self._counter, recall, body.first_seq, room, anchor_seqs)

    def _body_since_compaction(self, room: int) -> _Body | None:
        """Return the last compaction's summary, if any, and every message since. None if that does not fit."""
        compaction = self._session.compaction
        summary = as_messages(stored_summary(self._history))
        summary_tokens = self._count(summary)
        body = _Body(summary, tokens=summary_tokens)
        growth_since_compaction = 0
        for exchange in self._exchanges():
            if body.tokens > room:
                return None
            if compaction and exchange.seq < compaction.kept_from:
                taken_by_others = self._initial_room - room
                self._top_up(body, compaction, taken_by_others + body.tokens - growth_since_compaction)
                break
            messages = self._prepared(exchange)
            if exchange.seq in self._anchors:
                body.add(exchange.seq, messages, 0)
            else:
                if compaction and compaction.clip is not None and exchange.seq == compaction.kept_from:
                    messages = fit(self._counter, messages, compaction.clip)
                body.add(exchange.seq, messages, self._count(messages))
            # The exchange that was last at the compaction counts as growth: it may have got its results since.
            if compaction and max(map(seq_of, exchange.stored)) >= compaction.through:
                growth_since_compaction = body.tokens - summary_tokens
        return body if body.tokens <= room else None

    def _top_up(self, body: _Body, compaction: Compaction, used_tokens: int) -> None:
        """Add exchanges from before a compaction's cut, if the request asks for that.

        It depends only on how things stood at the compaction, so that it adds the same each time.
        """
        scale = compaction.scale if self._request.counter in (ESTIMATE, CAUTIOUS) else 1
        budget = int(self._request.budget / scale)
        if not self._request.top_up or compaction.total_tokens <= budget:
            return
        anchors = [messages for seq, messages in self._anchors.items() if seq <= compaction.through]
        room = budget - sum(map(self._count, anchors))
        remaining = int(room * _TOPPED_UP_SHARE) - used_tokens
        for exchange in self._exchanges(compaction.through):
            if exchange.seq >= compaction.kept_from:
                continue
            tokens_before = body.tokens
            if not self._add_exchange(body, exchange, remaining, max_output_tokens=room, min_part_tokens=room // 30):
                return
            remaining -= body.tokens - tokens_before

    def _add_exchange(
        self, body: _Body, exchange: Exchange, remaining: int, max_output_tokens: int, min_part_tokens: int
    ) -> bool:
        """Add an exchange with its tool output cut, and return whether it fitted in the `remaining` tokens.

        If it does not fit, a part of it is added, provided that `min_part_tokens` remain or that the body is empty.
        """
        messages = self._prepared(exchange)
        if exchange.seq in self._anchors:
            body.add(exchange.seq, messages, 0)
            return True
        output_tokens = max(max_output_tokens, _MIN_USEFUL_TOKENS)
        messages = [
            clip_message(self._counter, message, output_tokens) if message["role"] == "tool" else message
            for message in messages
        ]
        tokens = self._count(messages)
        if tokens <= remaining:
            body.add(exchange.seq, messages, tokens)
            return True
        if remaining >= max(min_part_tokens, _MIN_USEFUL_TOKENS) or body.has_only_anchors:
            part = fit(self._counter, messages, remaining)
            if part:
                body.add(exchange.seq, part, self._count(part))
        return False

    def _overflow_body(self, room: int) -> _Body:
        """Return as many recent messages as fit, behind a summary of the rest."""
        summary_room = min(int(room * _SUMMARY_SHARE), self._request.summary_tokens + WRAPPER_TOKENS)
        newest = self._newest_exchange()
        if newest and is_prompt(newest[0]) and self._count(newest) <= room:
            # A question that can be given whole is not cut for the sake of a summary.
            summary_room = min(summary_room, room - self._count(newest))
        # Where cutting tool output would leave the room mostly unused, it is cut less.
        output_factor = 1
        while True:
            trial = self._recent_exchanges(room, summary_room, output_factor)
            is_underfilled = trial.reaches_start and trial.tokens - summary_room < room * _WELL_FILLED_SHARE
            if not is_underfilled or output_factor * _OLD_OUTPUT_TOKENS > room:
                break
            output_factor *= 2
        summary = self._summary_before(trial.first_seq, summary_room)
        prompt = None if summary else self._prompt_in_hand()
        if prompt and prompt.seq not in self._anchors:
            # A room that is too small for a summary may still hold the question.
            summary = [*fit(self._counter, self._prepared(prompt), room // 2), _GAP]
        # What the summary leaves of its room goes to more messages, though it covers them too.
        body = self._recent_exchanges(room, self._count(summary), output_factor)
        has_prompt = prompt is not None and body.first_seq <= prompt.seq
        body.summary = [] if has_prompt else summary
        return body

    def _summary_before(self, seq: int, room: int) -> list[Message]:
        """Return a summary of the messages before a seq: the stored one if it covers them and fits, or a new one."""
        if room < WRAPPER_TOKENS + _MIN_USEFUL_TOKENS:
            return []
        compaction = self._session.compaction
        if compaction and seq <= compaction.kept_from:
            stored = as_messages(stored_summary(self._history))
            if stored and self._count(stored) <= room:
                return stored
        limit = Limit(room - WRAPPER_TOKENS, "tokens", self._request.counter)
        return as_messages(self._request.summarize(seq, limit))

    def _recent_exchanges(self, room: int, summary_tokens: int, output_factor: int) -> _Body:
        """Return the newest exchanges that fit beside a summary. `output_factor` multiplies the limits on tool output.

        Marks, one step of tokens apart, divide the conversation. What follows the last mark has a whole step to grow
        into, so that what precedes it stays the same until the conversation reaches the next mark.
        """
        body = _Body(tokens=summary_tokens)
        step = max(1, int(room * _STEP_SHARE))
        last_mark = self._last_mark(step)
        largest_output = int(room * _LARGEST_OUTPUT_SHARE) * output_factor
        tokens_after_mark = 0
        for exchange, start, end in self._exchanges_with_offsets():
            is_newest = body.has_only_anchors
            remaining = room - body.tokens
            if start < last_mark and not is_newest:
                remaining -= max(0, step - tokens_after_mark)

            if end < last_mark - _OLD_AFTER_STEPS * step:
                max_output_tokens = min(largest_output, _OLD_OUTPUT_TOKENS * output_factor)
            elif is_newest:
                max_output_tokens = remaining
            else:
                max_output_tokens = largest_output

            if not self._add_exchange(body, exchange, remaining, max_output_tokens, min_part_tokens=step // 4):
                return body
            if start >= last_mark:
                tokens_after_mark = body.tokens - summary_tokens
        body.reaches_start = True
        return body

    def _last_mark(self, step: int) -> int:
        """Return the conversation's size at its last mark. The marks count from the last compaction."""
        total = self._session.conversation_tokens
        compaction = self._session.compaction
        origin = compaction.total_tokens if compaction else 0
        return total - (total - origin) % step

    def _exchanges_with_offsets(self) -> Iterator[tuple[Exchange, int, int]]:
        """Yield each exchange, newest first, with the tokens that the conversation had before it and after it."""
        end = self._session.conversation_tokens
        for exchange in self._exchanges():
            start = end - ROUGH.messages(exchange.stored)
            yield exchange, start, end
            end = start
