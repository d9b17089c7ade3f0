"""One agent's part of a session that several share: its own messages, and those that name no agent."""

from copy import copy
from typing import NamedTuple

from ..log.messages import seq_of
from ..log.spans import Span, SpanBuilder, merge_overlapping
from ..sessions.history import History, delegations_in
from ..sessions.session import Session
from ..tokens.counter import ROUGH

_MAX_FOREIGN_CALLS = 1000


class AgentView(NamedTuple):
    """The messages that are hidden from one agent, in the log up to the seq `through`."""

    through: int = 0
    hidden: tuple[Span, ...] = ()
    hidden_tokens: int = 0
    last_was_hidden: bool = False
    # The ids of the other agents' latest calls. Their results are hidden too, even if they name no agent.
    foreign_calls: tuple[str, ...] = ()

    def extended(self, history: History, agent: str) -> "AgentView":
        """Return this view brought up to the end of the log, reading only what is new."""
        hidden = SpanBuilder(self.hidden, self.last_was_hidden)
        hidden_tokens = self.hidden_tokens
        # An ordered set, with the latest call last.
        foreign_calls = dict.fromkeys(self.foreign_calls)
        for message in history.forward(self.through):
            if "agent" in message:
                is_foreign = message["agent"] != agent
            else:
                is_foreign = message.get("tool_call_id") in foreign_calls
            for call in message.get("tool_calls", ()):
                foreign_calls.pop(call["id"], None)
                if is_foreign:
                    foreign_calls[call["id"]] = None
            if is_foreign:
                hidden.add(seq_of(message))
                hidden_tokens += ROUGH.message(message)
            else:
                hidden.end_run()
        return AgentView(
            through=history.session.last_seq,
            hidden=hidden.spans,
            hidden_tokens=hidden_tokens,
            last_was_hidden=hidden.in_run,
            foreign_calls=tuple(foreign_calls)[-_MAX_FOREIGN_CALLS:],
        )

    def session_for(self, history: History, agent: str) -> Session:
        """Return the session as if the other agents' messages had been taken back.

        The result has no compaction, because the stored summary covers those messages.
        """
        session = history.session
        if not self.hidden:
            return session
        foreign_delegations = {
            seq for seq, line in delegations_in(history).items() if agent not in (line.get("by"), line.get("to"))
        }
        view = copy(session)
        view.abandoned = merge_overlapping([*session.abandoned, *self.hidden])
        view.compaction = None
        view.total_tokens -= self.hidden_tokens
        view.open_items = tuple(item for item in session.open_items if item.seq not in foreign_delegations)
        return view
