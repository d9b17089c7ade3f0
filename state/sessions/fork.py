"""Forking: copying a conversation into a new session, which then continues by itself."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...protocol.jsontext import Object
from ...protocol.limits import TITLE_CHARACTERS
from ..log import events
from ..log.messages import Message, inherited, is_message, seq_of
from ..records.forked import ForkedRecords
from ..tokens.counter import ROUGH
from . import lifecycle
from .change import Change
from .session import Session
from .titles import shorten

_TITLE_SUFFIX = " (fork)"


class Part(NamedTuple):
    """One of the sessions that hold the conversation which is forked."""

    session: Session
    # The messages to copy, and the events among them.
    lines: Iterable[Object]
    # All of its `record_status` events, also those after the fork's point.
    statuses: Sequence[Object]


def lines_leading_to(session: Session, lines: Iterable[Object], through: int | None) -> Iterator[Object]:
    """The events among the lines, and the messages that lead up to the `seq` `through`, or else to the end.

    Those are the live ones. If `through` was itself taken back, its branch is meant, so that is included.
    """
    branch_start = session.last_seq + 1
    for first, last in session.abandoned:
        if through is not None and first <= through <= last:
            branch_start = first
            break
    for line in lines:
        if "role" not in line or line["seq"] >= branch_start or not session.is_abandoned(line["seq"]):
            yield line


def fork(change: Change, parent: Session, through: int, key: str | None, parts: Iterable[Part]) -> Iterator[Object]:
    """Yield the lines of a fork's log as they are made. The `parts` come oldest first."""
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
        repository=parent.repository,
    )
    change.record(header)
    if parent.settings:
        change.record(events.Configured(parent.settings))

    for part in parts:
        pinned_seqs = {anchor.seq for anchor in part.session.anchors if not anchor.is_system}
        records = ForkedRecords(change, part.session.id)
        for line in part.lines:
            if is_message(line):
                _copy_message(change, line, is_pinned=seq_of(line) in pinned_seqs)
            else:
                records.take(line)
            yield from change.take()
        records.finish(part.statuses)

    if change.session.status == "new":
        lifecycle.start(change, change.now)
    # The parent's title may quote a message after the fork's point. A poor one is left to give way to a better.
    title = parent.title if parent.title_source == "given" else change.session.settled_title
    if title:
        change.record(events.Titled(_fork_title(title)))
    yield from change.take()


def _copy_message(change: Change, message: Message, is_pinned: bool) -> None:
    """Add a message to the fork, with an event if it has been pinned or unpinned since it was written."""
    lifecycle.admit(change, inherited(message), change.now)
    if is_pinned != bool(message.get("pinned")):
        change.record(events.MessagePinned(change.session.last_seq, is_pinned, ROUGH.message(message)))


def _fork_title(parent_title: str) -> str:
    room = TITLE_CHARACTERS - len(_TITLE_SUFFIX)
    return shorten(parent_title.removesuffix(_TITLE_SUFFIX), room) + _TITLE_SUFFIX
