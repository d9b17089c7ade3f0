"""A copy of a conversation that can go its own way."""

from collections.abc import Iterable, Iterator

from ...protocol.jsontext import Object
from ...protocol.limits import TITLE_CHARACTERS
from ..log import events
from ..log.messages import Message, inherited, is_message, seq_of
from ..tokens.counter import ESTIMATE
from . import lifecycle
from .change import Change
from .session import Session
from .titles import shorten

_SUFFIX = " (fork)"


def leading_to(session: Session, lines: Iterable[Object], through: int) -> Iterator[Message]:
    """The live messages among the lines. If `through` was taken back, so that its branch is meant, that too."""
    branch = next((first for first, last in session.abandoned if first <= through <= last), through + 1)
    return (
        line
        for line in lines
        if is_message(line) and (seq_of(line) >= branch or not session.is_abandoned(seq_of(line)))
    )


def fork(
    change: Change, parent: Session, through: int, key: str | None, parts: Iterable[tuple[Session, Iterable[Message]]]
) -> Iterator[Object]:
    """The new log's lines, handed over as they are made. `parts` are the logs that hold the conversation."""
    session = change.session
    # A copy of an agent's conversation is no longer that agent's.
    agent = None if parent.source else parent.agent
    change.record(events.Header(events.LOG_FORMAT, session.id, key, agent, parent.id, "fork", through, parent.cwd))
    if parent.settings:
        change.record(events.Configured(parent.settings))
    for origin, messages in parts:
        pinned = {anchor.seq for anchor in origin.anchors if anchor.mark is None}
        for message in messages:
            lifecycle.admit(change, inherited(message), change.now)
            if (seq_of(message) in pinned) != bool(message.get("pinned")):
                change.record(
                    events.MessagePinned(session.last_seq, seq_of(message) in pinned, ESTIMATE.message(message))
                )
            yield from change.take()
    if session.status == "new":
        lifecycle.start(change, change.now)
    if parent.title:
        change.record(
            events.Titled(shorten(parent.title.removesuffix(_SUFFIX), TITLE_CHARACTERS - len(_SUFFIX)) + _SUFFIX)
        )
    yield from change.take()
