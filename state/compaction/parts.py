"""One summary of a conversation that is in several logs, since it has another for each move to another agent."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ..sessions.history import History
from ..sessions.session import Session
from ..sessions.titles import one_line
from .summary import Limit

# Summarizes a log's messages before a seq.
Summarize = Callable[[History, int, Limit], str]


class Part(NamedTuple):
    """One of a conversation's logs."""

    history: History
    # Writes its summary within a limit.
    summarize: Callable[[Limit], str]

    @property
    def session(self) -> Session:
        return self.history.session


def of_logs(histories: Sequence[History], summarize: Summarize, before: int | None = None) -> list[Part]:
    """A part for each log, oldest first. Each covers all of its log, but the last only what precedes `before`."""
    ends = [history.session.last_turn_seq + 1 for history in histories]
    if before is not None:
        ends[-1] = before
    return [Part(history, partial(summarize, history, end)) for history, end in zip(histories, ends, strict=True)]


def write(parts: Sequence[Part], limit: Limit) -> str:
    """Summarize each part, oldest first. They share the room equally, and a short one leaves its rest to the others."""
    if len(parts) == 1:
        return parts[0].summarize(limit)
    sections = [""] * len(parts)
    room = limit.amount
    shortest_first = sorted(enumerate(parts), key=lambda numbered: numbered[1].session.conversation_tokens)
    for written, (index, part) in enumerate(shortest_first):
        heading = _heading(index + 1, part.session)
        share = room // (len(parts) - written) - limit.size(heading + "\n\n")
        if share > 0 and (text := part.summarize(limit._replace(amount=share))):
            sections[index] = heading + text
            room -= limit.size(sections[index] + "\n\n")
    return "\n\n".join(filter(None, sections))


def last_part_of(summary: str, parts: Sequence[Part]) -> str:
    """What a summary says of the latest log. The rest cites the seqs of others."""
    if len(parts) == 1:
        return summary
    _, _, text = summary.partition(_heading(len(parts), parts[-1].session))
    return text


def _heading(number: int, session: Session) -> str:
    return f"# Part {number}: the session {session.id}, in {one_line(session.agent or 'a program')}\n\n"
