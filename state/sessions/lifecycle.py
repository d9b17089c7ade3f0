"""The lifecycle. Nothing but `TABLE` changes a session's state, and each change is an event in its log."""

from dataclasses import dataclass
from typing import NamedTuple

from transitions import Machine

from ...protocol.results.sessions import Status
from ...protocol.settings import Settings
from ..log import events
from ..log.messages import Message, is_heartbeat
from .change import Change
from .session import Session


class Row(NamedTuple):
    trigger: str
    sources: tuple[str, ...]
    to: Status
    only_if: str | None = None


# Of the rows that share a trigger and a source, the first whose condition holds is taken.
TABLE = (
    Row("start", ("new",), "active"),
    Row("compact", ("active", "idle", "archived"), "compacting"),
    Row("finish", ("compacting",), "archived", only_if="bound_for_archive"),
    Row("finish", ("compacting",), "idle", only_if="was_idle"),
    Row("finish", ("compacting",), "active"),
    Row("idle_after", ("active",), "idle"),
    Row("interrupt", ("active",), "idle"),
    Row("archive_after", ("idle",), "archived", only_if="unpinned"),
    Row("archive", ("active", "idle"), "archived"),
    Row("wake", ("idle", "archived"), "active"),
)


@dataclass(slots=True)
class _Facts:
    """What the machine sees of a session. It is never registered: `add_model` is quadratic."""

    state: Status
    bound_for_archive: bool
    was_idle: bool
    unpinned: bool


_MACHINE = Machine(
    model=None, states=["new", "active", "compacting", "idle", "archived"], initial="new", auto_transitions=False
)
for _row in TABLE:
    _MACHINE.add_transition(_row.trigger, list(_row.sources), _row.to, conditions=_row.only_if)


def _fire(change: Change, trigger: str, reason: str, at: int | None = None) -> None:
    """Raises `MachineError` where the table has no row for the trigger from this state."""
    session = change.session
    facts = _Facts(
        session.status,  # pyright: ignore[reportArgumentType] - "new" is a source, never a destination
        bound_for_archive=session.resting == "archived" or session.archive_requested is not None,
        was_idle=session.resting == "idle",
        unpinned=not session.pinned,
    )
    if _MACHINE.events[trigger].trigger(facts):
        change.record(events.StateChanged(session.status, facts.state, reason), at)


class Timer(NamedTuple):
    """A running timer. `setting` names both its length and the trigger that it fires."""

    setting: str
    since: int
    to: Status

    def deadline(self, settings: Settings) -> int | None:
        length: int | None = getattr(settings, self.setting)
        return None if length is None else self.since + length


def timer(session: Session) -> Timer | None:
    if session.status == "active":
        return Timer("idle_after", session.active_at, "idle")
    if session.status == "idle" and not session.pinned:
        return Timer("archive_after", session.idle_at, "archived")
    return None


def deadline(session: Session, defaults: Settings) -> int | None:
    running = timer(session)
    return running.deadline(defaults.overridden(session.settings)) if running else None


def is_due(session: Session, defaults: Settings, now: int) -> bool:
    return (at := deadline(session, defaults)) is not None and at <= now


def catch_up(change: Change, defaults: Settings) -> None:
    """Make the transitions that are due, each stamped with its deadline however late it is."""
    while (running := timer(change.session)) and is_due(change.session, defaults, change.now):
        _fire(change, running.setting, running.setting, deadline(change.session, defaults))


def admit(change: Change, message: Message, at: int) -> None:
    """Add a message that counts from `at`, and wake the session for it."""
    session = change.session
    if session.status == "new":
        start(change, at)
    elif session.status in ("idle", "archived") and not is_heartbeat(message, session.in_heartbeat):
        _fire(change, "wake", "message", at)
    change.add(message, at)


def start(change: Change, at: int) -> None:
    _fire(change, "start", "message", at)


def archive(change: Change, reason: str) -> None:
    session = change.session
    if session.status == "compacting":
        if not session.is_archived and session.archive_requested is None:
            change.record(events.ArchiveRequested(reason))
    elif session.status != "archived":
        _fire(change, "archive", reason)


def interrupt(change: Change, note: str | None) -> None:
    """What is archived is over already."""
    session = change.session
    if not (session.is_archived or session.archive_requested or session.outcome):
        change.record(events.Ended("interrupted", note))
        if session.status == "active":
            _fire(change, "interrupt", "interrupted")


def complete(change: Change, note: str | None) -> None:
    if change.session.outcome != "completed":
        change.record(events.Ended("completed", note))
    archive(change, "completed")


def clear(change: Change) -> None:
    if change.session.key is not None:
        change.record(events.Keyed(None))
    archive(change, "clear")


def restore(change: Change) -> None:
    if change.session.status in ("idle", "archived"):
        _fire(change, "wake", "restore")
    else:
        change.record(events.Restored())


def begin_compaction(change: Change, reason: str) -> None:
    _fire(change, "compact", reason)


def end_compaction(change: Change, reason: str) -> None:
    _fire(change, "finish", change.session.archive_requested or change.session.outcome or reason)
