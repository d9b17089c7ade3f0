"""Instants and durations. Inside the program both are whole microseconds; an instant is since 1970."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

SECOND = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

_MINUTE = 60 * SECOND
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_UNIT_NAMES = {
    SECOND // 1000: ("ms",),
    SECOND: ("s", "sec", "secs", "second", "seconds"),
    _MINUTE: ("m", "min", "mins", "minute", "minutes"),
    _HOUR: ("h", "hr", "hrs", "hour", "hours"),
    _DAY: ("d", "day", "days"),
    7 * _DAY: ("w", "week", "weeks"),
}
_UNITS = {name: length for length, names in _UNIT_NAMES.items() for name in names}
# A number and its unit.
_AMOUNT = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"
# Units that are months to many, and would be minutes or milliseconds here. They are matched in their case.
_AMBIGUOUS_UNIT = r"\d\s*(M[sS]?)(?![A-Za-z])"
_LONGEST_DURATION = 36_500 * _DAY
# In about the year 5000.
_LATEST_INSTANT = 10**11 * SECOND


class AmbiguousDuration(ValueError):
    """A duration that its writer may well have meant as months."""


# While another clock is followed: how far that is ahead of the monotonic one.
_followed_lead: int | None = None


def now() -> int:
    if _followed_lead is None:
        return time.time_ns() // 1000
    return time.monotonic_ns() // 1000 + _followed_lead


def follow_clock(instant: int | None) -> None:
    """Have `now` count on from another clock's time, whatever this machine's says. With None it no longer does."""
    global _followed_lead
    _followed_lead = None if instant is None else instant - time.monotonic_ns() // 1000


def on_this_machine(instant: int) -> int:
    """What this machine's own clock reads at an instant."""
    return instant if _followed_lead is None else instant - now() + time.time_ns() // 1000


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def from_datetime(moment: datetime, default_zone: tzinfo | None = None) -> int:
    """Convert a datetime to an instant. One with no zone is in `default_zone`, or else in this process's."""
    if moment.tzinfo is None:
        if default_zone is None:
            # The machine may have moved to another zone since the process began.
            time.tzset()
        moment = moment.replace(tzinfo=default_zone)
    try:
        return (moment.astimezone(UTC) - _EPOCH) // _MICROSECOND
    except (OverflowError, OSError) as error:
        raise ValueError(str(error)) from None


def format_time(instant: int) -> str:
    """Format an instant as RFC 3339 in UTC, with as many groups of decimals as it needs."""
    second, microseconds = divmod(instant, SECOND)
    if microseconds % 1000:
        return f"{_format_second(second)}.{microseconds:06}Z"
    if microseconds:
        return f"{_format_second(second)}.{microseconds // 1000:03}Z"
    return f"{_format_second(second)}Z"


@lru_cache(maxsize=16)
def _format_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat().removesuffix("+00:00")


def parse_time(text: str) -> int:
    """Parse a time that is stored. Those are in UTC, so it means the same on every machine, with a zone or without."""
    return from_datetime(datetime.fromisoformat(text), UTC)


def parse_local_time(text: str) -> int:
    """Parse a time that a caller gave. One with no zone is local time."""
    return from_datetime(datetime.fromisoformat(text))


def from_unix(number: float) -> int:
    """Convert a Unix time in seconds, or in the smaller unit that brings it before the year 5000."""
    for unit in (SECOND, 1000, 1, 0.001):
        instant = round(number * unit)
        if 0 <= instant < _LATEST_INSTANT:
            return instant
    raise ValueError(f"{number} is not a Unix time")


def parse_duration(text: str) -> int | None:
    """Parse a duration such as `1.5s`, `30m`, `1h30m` or `7 days`. `never` gives None."""
    if ambiguous := re.search(_AMBIGUOUS_UNIT, text):
        raise AmbiguousDuration(
            f'the unit "{ambiguous[1]}" is ambiguous; expected m for minutes, or months in days, as in 180d'
        )
    text = text.strip().lower()
    if text == "never":
        return None
    amounts = re.findall(_AMOUNT, text)
    if not re.fullmatch(f"(?:{_AMOUNT})+", text) or any(unit not in _UNITS for _, unit in amounts):
        raise ValueError("expected a duration such as 1.5s, 30m, 24h, 7d or never")
    duration = sum(float(number) * _UNITS[unit] for number, unit in amounts)
    if duration > _LONGEST_DURATION:
        raise ValueError("expected at most 100 years, or never")
    return round(duration)


def format_duration(duration: int | None) -> str:
    """Format a duration in the largest unit that divides it. One day is `24h`."""
    if duration is None:
        return "never"
    for unit, least in (("d", 2), ("h", 1), ("m", 1)):
        count, rest = divmod(duration, _UNITS[unit])
        if rest == 0 and count >= least:
            return f"{count}{unit}"
    return f"{duration / SECOND:f}".rstrip("0").rstrip(".") + "s"


def seconds(duration: int | None) -> float | None:
    """Convert a duration to seconds, as a timeout is given."""
    return None if duration is None else duration / SECOND
