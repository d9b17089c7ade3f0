"""Forking: copying a conversation into a new session, which then continues by itself."""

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

_TITLE_SUFFIX = " (fork)"


def messages_leading_to(session: Session, lines: Iterable[Object], through: int) -> Iterator[Message]:
    """The messages among the lines that lead up to the `seq` `through`.

    Those are the live ones. If `through` was itself taken back, its branch is meant, so that is included.
    """
    branch_start = through + 1
    for first, last in session.abandoned:
        if first <= through <= last:
            branch_start = first
            break
    messages = (line for line in lines if is_message(line))
    return (
        message for message in messages if seq_of(message) >= branch_start or not session.is_abandoned(seq_of(message))
    )


def fork(
    change: Change, parent: Session, through: int, key: str | None, parts: Iterable[tuple[Session, Iterable[Message]]]
) -> Iterator[Object]:
    """Yield the lines of a fork's log as they are made.

    `parts` are the sessions that hold the conversation, oldest first, each with the messages to copy from it.
    """
    header = events.Header(
        format=events.LOG_FORMAT,
        id=change.session.id,
        key=key,
        # A copy of an agent's own conversation does not belong to that agent.
        agent=None if parent.source else parent.agent,
        parent_id=parent.id,
        relation="fork",
        parent_seq=through,
        cwd=parent.cwd,
    )
    change.record(header)
    if parent.settings:
        change.record(events.Configured(parent.settings))

    for origin, messages in parts:
        pinned_seqs = {anchor.seq for anchor in origin.anchors if not anchor.is_system}
        for message in messages:
            _copy_message(change, message, is_pinned=seq_of(message) in pinned_seqs)
            yield from change.take()

    if change.session.status == "new":
        lifecycle.start(change, change.now)
    if parent.title:
        change.record(events.Titled(_fork_title(parent.title)))
    yield from change.take()


def _copy_message(change: Change, message: Message, is_pinned: bool) -> None:
    """Add a message to the fork, with an event if it has been pinned or unpinned since it was written."""
    lifecycle.admit(change, inherited(message), change.now)
    if is_pinned != bool(message.get("pinned")):
        change.record(events.MessagePinned(change.session.last_seq, is_pinned, ESTIMATE.message(message)))


def _fork_title(parent_title: str) -> str:
    room = TITLE_CHARACTERS - len(_TITLE_SUFFIX)
    return shorten(parent_title.removesuffix(_TITLE_SUFFIX), room) + _TITLE_SUFFIX
