"""Fresh starts: when a message under a key leaves the key's session behind, and begins the next.

A fresh start is a `clear` that a setting makes. It has nothing to do with `resets.py`, where the session goes on.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, tzinfo

from ...protocol import times
from ...protocol.settings import Settings
from ..log.events import FreshStartSetting
from ..log.messages import Message
from .session import Session
from .turns import opens_turn

_ONE_DAY = timedelta(days=1)


def due_setting(session: Session, settings: Settings, now: int, zone: Callable[[], tzinfo]) -> FreshStartSetting | None:
    """The setting by which a turn that begins now belongs in a new session, if there is one."""
    is_closed = session.is_archived or session.archive_requested is not None
    if is_closed and settings.after_archive == "new":
        return "after_archive"
    if settings.reset_at is None:
        return None
    is_mid_turn = now < session.turn_open_until and not is_closed and session.outcome is None
    if is_mid_turn:
        return None
    day_starts_at = time.fromisoformat(settings.reset_at)
    local = zone()
    has_day_changed = _day_of(now, day_starts_at, local) > _day_of(session.day_counts_from, day_starts_at, local)
    return "reset_at" if has_day_changed else None


def _day_of(instant: int, day_starts_at: time, zone: tzinfo) -> date:
    """The date on which the local clock last reached that time of day, as of this instant.

    A time that daylight saving skips is reached with the jump. One that comes twice is reached the first time.
    """
    moment = times.to_datetime(instant).astimezone(zone)
    if moment.time() >= day_starts_at:
        return moment.date()
    is_repeated_hour = moment.fold == 1
    if is_repeated_hour and times.from_datetime(datetime.combine(moment.date(), day_starts_at, zone)) <= instant:
        return moment.date()
    return moment.date() - _ONE_DAY


def begins_turn(messages: Sequence[Message]) -> bool:
    """Whether a batch begins with a person's message, after any that a program has put before it for the model.

    One that begins with a reply or a tool's result goes on with the turn before, and a batch is never split.
    """
    first = next((message for message in messages if not _is_preamble(message)), None)
    return first is not None and opens_turn(first)


def has_only_system_messages(messages: Sequence[Message]) -> bool:
    """Whether a batch has nothing but system messages, which prepare for a turn that is yet to begin."""
    return all(message["role"] == "system" for message in messages)


def _is_preamble(message: Message) -> bool:
    return message["role"] == "system" or (message["role"] == "user" and message.get("origin") == "injected")
