"""How full a coding agent's context is, by the agent's own account."""

from itertools import islice
from typing import NamedTuple

from ..sessions.history import History
from ..sessions.session import Session
from ..tokens.usage import count_in
from .requests import own_counts, usage_of

# A key of a reader's state: the size of the model's window, where the agent tells it.
CONTEXT_WINDOW = "context_window"
_MOST_MESSAGES_READ = 200


class Gauge(NamedTuple):
    """The size of the prompt of an agent's latest reply, and of its window if the agent has told that."""

    tokens: int
    window: int | None


def is_agents_context(session: Session) -> bool:
    """Whether an agent decides what the session's model sees, so that our estimate says little."""
    return session.source is not None and not session.has_own_turns


def reported_gauge(history: History) -> Gauge | None:
    """None if no recent reply has a count."""
    for message in islice(history.backward(), _MOST_MESSAGES_READ):
        usage = usage_of(message)
        if usage and (tokens := own_counts(usage).prompt):
            return Gauge(tokens, _reported_window(history.session))
    return None


def _reported_window(session: Session) -> int | None:
    bookmark = session.cursors[-1].bookmark if session.cursors else None
    return count_in(bookmark.state, CONTEXT_WINDOW) or None if bookmark else None
