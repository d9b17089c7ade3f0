"""A session's lifecycle: the table of transitions, the timers, and the operations that fire them.

Nothing but `TABLE` changes a session's status, and each change is an event in its log.

To add a timer, declare a setting for its length in `protocol/settings.py`, with a name that ends in `_after`. Then add
a row to `TABLE` whose trigger is that name, and whose `timer_start` says when it counts from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, cast, get_args

from msgspec import Struct
from transitions import Machine

from ...protocol.results.sessions import Status
from ...protocol.rules import Policy
from ...protocol.settings import Settings
from ...protocol.times import SECOND, format_duration, format_time
from ..log import events
from ..log.messages import Message, is_heartbeat, is_quiet
from .change import Change
from .session import Session
from .settings import layers_of, settings_of


class Row(NamedTuple):
    """A transition: `trigger` moves a session from any of `sources` to `to`, if `only_if` holds for the session."""

    trigger: str
    sources: tuple[str, ...]
    to: Status
    only_if: Callable[[Session], bool] | None = None
    # Makes the row a timer. It fires by itself, as long after this instant as the setting named `trigger` says.
    timer_start: Callable[[Session], int] | None = None


def _is_or_will_be_archived(session: Session) -> bool:
    return session.is_archived or session.archive_requested is not None


def _returns_to_idle(session: Session) -> bool:
    return session.underlying_status == "idle"


def _is_unpinned(session: Session) -> bool:
    return not session.pinned


# Of the rows that share a trigger and a source, the first whose condition holds is taken.
# The same goes for timers that share a source, so a session has at most one timer running.
TABLE = (
    Row("start", ("new",), "active"),
    Row("compact", ("active", "idle", "archived"), "compacting"),
    Row("finish", ("compacting",), "archived", only_if=_is_or_will_be_archived),
    Row("finish", ("compacting",), "idle", only_if=_returns_to_idle),
    Row("finish", ("compacting",), "active"),
    Row("idle_after", ("active",), "idle", timer_start=attrgetter("active_at")),
    Row("interrupt", ("active",), "idle"),
    Row("archive_after", ("idle",), "archived", only_if=_is_unpinned, timer_start=attrgetter("idle_at")),
    Row("archive", ("active", "idle"), "archived"),
    Row("wake", ("idle", "archived"), "active"),
)

# The names of the settings that are the lengths of timers.
TIMED_SETTINGS: tuple[str, ...] = tuple(dict.fromkeys(row.trigger for row in TABLE if row.timer_start))

TIMER_TARGETS: dict[str, Status] = {row.trigger: row.to for row in TABLE if row.timer_start}
# A timer that starts no further in the future than this is left alone. Clocks are corrected by seconds all the time.
CLOCK_TOLERANCE = 60 * SECOND

# A session is "new" until its first message. No transition leads there, so clients never see it.
_STATUSES = ("new", *get_args(Status))


def _build_machine() -> Machine:
    machine = Machine(model=None, states=list(_STATUSES), initial="new", auto_transitions=False)
    for row in TABLE:
        machine.add_transition(row.trigger, list(row.sources), row.to, conditions=row.only_if)
    return machine


_MACHINE = _build_machine()

# Every append needs these, so the machine is asked only once. By status: the triggers that may fire from it, and
# the rows of the timers that may run in it.
_TRIGGERS = {status: frozenset(_MACHINE.get_triggers(status)) for status in _STATUSES}
_TIMER_ROWS = {status: [row for row in TABLE if row.timer_start and status in row.sources] for status in _STATUSES}


@dataclass(slots=True)
class _Model:
    """The object whose `state` the machine moves. It is never registered, because `add_model` is quadratic."""

    state: str


def _may_fire(session: Session, trigger: str) -> bool:
    """Whether the table has a row for this trigger from the session's status."""
    return trigger in _TRIGGERS[session.status]


def _status_after(session: Session, trigger: str) -> Status | None:
    """Where the trigger leads, or None if no row's condition holds. Raises `MachineError` if it has no row here."""
    model = _Model(session.status)
    # The machine hands `session` on to the rows' conditions.
    has_moved = _MACHINE.events[trigger].trigger(model, session)
    return cast("Status", model.state) if has_moved else None


def _fire(change: Change, trigger: str, reason: str, at: int | None = None, **timer_fields: str) -> None:
    """Make a transition and record it."""
    session = change.session
    if status := _status_after(session, trigger):
        change.record(events.StateChanged(session.status, status, reason, **timer_fields), at)


class Timer(Struct, frozen=True):
    """A running timer. `setting` names both its length and the trigger that it fires."""

    setting: str
    since: int
    to: Status

    def deadline(self, settings: Settings) -> int | None:
        """When it fires, or None if the settings turn it off."""
        length: int | None = getattr(settings, self.setting)
        return None if length is None else self.since + length


def timer(session: Session) -> Timer | None:
    """The timer that is running for the session, if any."""
    return _timer_in(session.status, session)


def _timer_in(status: str, session: Session) -> Timer | None:
    for row in _TIMER_ROWS[status]:
        if row.timer_start and (row.only_if is None or row.only_if(session)):
            return Timer(row.trigger, row.timer_start(session), row.to)
    return None


def timers_ahead(session: Session) -> list[Timer]:
    """The timers that would fire in turn if nothing more happened. Each but the first would start as the last fires."""
    timers: list[Timer] = []
    status = session.underlying_status
    while len(timers) < len(TIMED_SETTINGS) and (following := _timer_in(status, session)):
        timers.append(following)
        status = following.to
    return timers


def deadline(session: Session, policy: Policy) -> int | None:
    """When the session's timer fires."""
    running = timer(session)
    if running is None:
        return None
    return running.deadline(settings_of(session, policy))


def is_due(session: Session, policy: Policy, now: int) -> bool:
    """Whether `catch_up` has anything to do."""
    running = timer(session)
    if running is None:
        return False
    due_at = running.deadline(settings_of(session, policy))
    return (due_at is not None and due_at <= now) or running.since > now + CLOCK_TOLERANCE


def catch_up(change: Change, policy: Policy) -> None:
    """Make the transitions that are due, each stamped with its deadline however late it is."""
    session = change.session
    _correct_for_clock(change)
    while running := timer(session):
        due_at = running.deadline(settings_of(session, policy))
        if due_at is None or due_at > change.now:
            return
        _fire(
            change,
            running.setting,
            reason=running.setting,
            at=due_at,
            after=format_duration(due_at - running.since),
            set_by=layers_of(session, policy).sources[running.setting],
            fired_at=format_time(change.now),
        )


def _correct_for_clock(change: Change) -> None:
    """Have a timer that would start in the future start now. If it is our clock that was wrong, that is undone."""
    session = change.session
    running = timer(session)
    if running is None:
        return
    if running.since > change.now + CLOCK_TOLERANCE:
        change.record(events.Retimed())
    elif session.future_times and max(session.future_times) <= change.now:
        change.record(events.Retimed(undone=True))


def admit(change: Change, message: Message, at: int) -> None:
    """Add a message that counts from `at`, and start or wake the session. A heartbeat or a quiet one wakes nothing."""
    session = change.session
    triggers = _TRIGGERS[session.status]
    if "start" in triggers:
        start(change, at)
    elif "wake" in triggers and not is_heartbeat(message, session.in_heartbeat) and not is_quiet(message):
        _fire(change, "wake", "message", at)
    change.add(message, at)


def start(change: Change, at: int) -> None:
    """Make a new session active."""
    _fire(change, "start", "message", at)


def archive(change: Change, reason: str) -> None:
    """Archive the session: at once, or when its compaction ends. To do so twice changes nothing."""
    session = change.session
    is_compacting = _may_fire(session, "finish")
    if is_compacting:
        if not _is_or_will_be_archived(session):
            change.record(events.ArchiveRequested(reason))
    elif not session.is_archived:
        _fire(change, "archive", reason)


def interrupt(change: Change, note: str | None) -> None:
    """Record that the work was cut short, and make the session idle. One that has ended or is archived stays so."""
    session = change.session
    if _is_or_will_be_archived(session) or session.outcome:
        return
    change.record(events.Ended("interrupted", note))
    if _may_fire(session, "interrupt"):
        _fire(change, "interrupt", "interrupted")


def complete(change: Change, note: str | None) -> None:
    """Record that the work is done, and archive the session."""
    if change.session.outcome != "completed":
        change.record(events.Ended("completed", note))
    archive(change, "completed")


def clear(change: Change, by: events.FreshStartSetting | None = None) -> None:
    """Free the session's key for a new session, and archive this one: on request, or `by` a setting."""
    if change.session.key is not None:
        change.record(events.Keyed(None, by))
    archive(change, by or "clear")


def restore(change: Change) -> None:
    """Wake the session. If it is awake, only restart its idle timer."""
    if _may_fire(change.session, "wake"):
        _fire(change, "wake", "restore")
    else:
        change.record(events.Restored())


def begin_compaction(change: Change, reason: str) -> None:
    _fire(change, "compact", reason)


def end_compaction(change: Change, reason: str) -> None:
    """Leave "compacting". An archive request or an outcome that came meanwhile is given as the reason instead."""
    session = change.session
    _fire(change, "finish", session.archive_requested or session.outcome or reason)
