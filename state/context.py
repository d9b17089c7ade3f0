"""What a model sees: system and pinned messages, a summary, then the recent messages, within a budget."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..protocol.errors import TooLarge
from .clipping import clip_message, fit
from .exchanges import Exchange, anchored, cost, exchanges
from .history import History, stored_summary
from .messages import Message
from .summary import WRAPPER_TOKENS, Limit, as_messages

# When the conversation overflows the budget, these are shares of what the anchors leave of it.
_SUMMARY_SHARE = 0.3
_LARGEST_OUTPUT_SHARE = 0.25
# The front of the context moves only when the conversation has grown by this much.
_STEP_SHARE = 0.125
# Tool output is old once this many steps lie after it, and is then cut to this size.
_OLD_AFTER_STEPS = 3
_OLD_OUTPUT_TOKENS = 300
# Less than this of a message or a summary says nothing.
_LEAST_TOKENS = 40


@dataclass
class _Recent:
    """Exchanges, gathered from the newest back."""

    groups: list[list[Message]] = field(default_factory=list[list[Message]])
    tokens: int = 0
    first_seq: int = 2**62

    def take(self, seq: int, messages: list[Message], tokens: int) -> None:
        self.groups.append(messages)
        self.tokens += tokens
        self.first_seq = seq


class Builder:
    """`summarize(seq, limit)` tells of the messages before `seq`. `prepare` strips what a format cannot carry."""

    def __init__(
        self,
        history: History,
        budget: int,
        summary_tokens: int,
        summarize: Callable[[int, Limit], str],
        prepare: Callable[[Message], Message],
    ) -> None:
        self._history, self._session = history, history.session
        self._summary_tokens, self._summarize, self._prepare = summary_tokens, summarize, prepare
        self._anchors = {seq: self._prepared(exchange) for seq, exchange in anchored(history).items()}
        fixed = sum(map(cost, self._anchors.values()))
        if fixed > budget:
            raise TooLarge(
                f"the system and pinned messages of {self._session.id} alone take {fixed} tokens,"
                f" and the budget leaves {budget}; raise the budget, or let one go with `sessions unpin --message SEQ`"
            )
        self._room = budget - fixed

    def build(self) -> list[Message]:
        summary, recent = self._whole() or self._overflowing()
        earlier = [messages for seq, messages in sorted(self._anchors.items()) if seq < recent.first_seq]
        earlier.sort(key=lambda messages: messages[0]["role"] != "system")
        return [message for group in (*earlier, summary, *reversed(recent.groups)) for message in group]

    def _prepared(self, exchange: Exchange) -> list[Message]:
        return [self._prepare(message) for message in exchange.messages]

    def _whole(self) -> tuple[list[Message], _Recent] | None:
        """The last compaction's summary and everything since, if that fits."""
        compaction = self._session.compaction
        summary, recent = as_messages(stored_summary(self._history)), _Recent()
        room = self._room - cost(summary)
        for exchange in exchanges(self._history.backward()):
            if compaction and exchange.seq < compaction.kept_from:
                break
            messages = self._prepared(exchange)
            if exchange.seq in self._anchors:
                recent.take(exchange.seq, messages, 0)
                continue
            if compaction and compaction.clip is not None and exchange.seq == compaction.kept_from:
                messages = fit(messages, compaction.clip)
            recent.take(exchange.seq, messages, cost(messages))
            if recent.tokens > room:
                break
        return (summary, recent) if recent.tokens <= room else None

    def _overflowing(self) -> tuple[list[Message], _Recent]:
        """As many recent messages as fit, behind a summary of the rest that is made for the occasion."""
        share = min(int(self._room * _SUMMARY_SHARE), self._summary_tokens + WRAPPER_TOKENS)
        summary: list[Message] = []
        if share >= WRAPPER_TOKENS + _LEAST_TOKENS:
            cut = self._recent(self._room - share).first_seq
            compaction = self._session.compaction
            if compaction and cut <= compaction.kept_from:
                summary = as_messages(stored_summary(self._history))
            if not summary or cost(summary) > share:
                summary = as_messages(self._summarize(cut, Limit(share - WRAPPER_TOKENS, "tokens")))
        # What the summary leaves of its share goes to more messages, though it tells of them too.
        return summary, self._recent(self._room - cost(summary))

    def _recent(self, room: int) -> _Recent:
        recent = _Recent()
        step = max(1, int(self._room * _STEP_SHARE))
        mark = self._session.total_tokens // step * step
        fresh = 0
        for exchange, position in self._positioned():
            messages = self._prepared(exchange)
            if exchange.seq in self._anchors:
                recent.take(exchange.seq, messages, 0)
                continue
            if position < mark - _OLD_AFTER_STEPS * step and recent.groups:
                messages = _with_outputs_cut(messages, _OLD_OUTPUT_TOKENS)
            elif recent.groups or cost(messages) > room:
                messages = _with_outputs_cut(messages, int(self._room * _LARGEST_OUTPUT_SHARE))
            # A whole step is set aside for what follows the mark, so that what precedes it stays put.
            left = room - recent.tokens - (max(0, step - fresh) if position < mark and recent.groups else 0)
            if (tokens := cost(messages)) > left:
                if (left >= max(step // 2, _LEAST_TOKENS) or not recent.groups) and (part := fit(messages, left)):
                    recent.take(exchange.seq, part, cost(part))
                break
            recent.take(exchange.seq, messages, tokens)
            fresh += tokens if position >= mark else 0
        return recent

    def _positioned(self) -> Iterator[tuple[Exchange, int]]:
        """Each exchange, newest first, with the tokens that the conversation had before it."""
        position = self._session.total_tokens
        for exchange in exchanges(self._history.backward()):
            position -= cost(exchange.stored)
            yield exchange, position


def _with_outputs_cut(messages: list[Message], tokens: int) -> list[Message]:
    tokens = max(tokens, _LEAST_TOKENS)
    return [clip_message(message, tokens) if message["role"] == "tool" else message for message in messages]
