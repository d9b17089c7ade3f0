"""One agent's part of a session that several share: its own messages, and those that name no agent."""

from copy import copy
from typing import NamedTuple

from ..log.messages import seq_of
from ..sessions.history import History, delegations_in
from ..sessions.session import Session
from ..tokens.counter import ESTIMATE

_CALLS_KEPT = 1000


class Slice(NamedTuple):
    """What is hidden of the log up to `through`."""

    through: int = 0
    hidden: tuple[tuple[int, int], ...] = ()
    hidden_tokens: int = 0
    follows_hidden: bool = False
    # The others' latest calls, whose results are theirs even if they do not say so.
    foreign_calls: tuple[str, ...] = ()

    def extended(self, history: History, agent: str) -> "Slice":
        hidden, tokens, follows_hidden = list(self.hidden), self.hidden_tokens, self.follows_hidden
        calls = dict.fromkeys(self.foreign_calls)
        for message in history.forward(self.through):
            is_foreign = message["agent"] != agent if "agent" in message else message.get("tool_call_id") in calls
            for call in message.get("tool_calls", ()):
                calls.pop(call["id"], None)
                calls |= {call["id"]: None} if is_foreign else {}
            if is_foreign:
                hidden.append((hidden.pop()[0] if follows_hidden else seq_of(message), seq_of(message)))
                tokens += ESTIMATE.message(message)
            follows_hidden = is_foreign
        return Slice(history.session.last_seq, tuple(hidden), tokens, follows_hidden, tuple(calls)[-_CALLS_KEPT:])

    def of(self, history: History, agent: str) -> Session:
        """The session as if the others' messages had been taken back. Its compaction tells of them, so it has none."""
        session = history.session
        if not self.hidden:
            return session
        foreign = {seq for seq, one in delegations_in(history).items() if agent not in (one.get("by"), one.get("to"))}
        spans: list[tuple[int, int]] = []
        for first, last in sorted((*session.abandoned, *self.hidden)):
            earlier = spans.pop() if spans and first <= spans[-1][1] else (first, last)
            spans.append((earlier[0], max(earlier[1], last)))
        sliced = copy(session)
        sliced.abandoned, sliced.compaction = tuple(spans), None
        sliced.total_tokens -= self.hidden_tokens
        sliced.open_items = tuple(item for item in session.open_items if item.seq not in foreign)
        return sliced
