"""Instants and durations. Inside the program both are whole microseconds; an instant is since 1970."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

_UNITS = {
    name: length * SECOND
    for length, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"
_LONGEST = 36_500 * _UNITS["d"]


def now() -> int:
    return time.time_ns() // 1000


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def from_datetime(moment: datetime) -> int:
    """A time with no zone is taken as UTC."""
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(str(error)) from None
    return (moment - _EPOCH) // _MICROSECOND


def format_time(instant: int) -> str:
    """RFC 3339 in UTC, with as many groups of decimals as it needs."""
    spec = "microseconds" if instant % 1000 else "milliseconds" if instant % SECOND else "seconds"
    return to_datetime(instant).isoformat(timespec=spec).removesuffix("+00:00") + "Z"


def parse_time(text: str) -> int:
    return from_datetime(datetime.fromisoformat(text))


def from_unix(number: float) -> int:
    """A Unix time in seconds, or in the smaller unit that brings it before the year 5000."""
    for unit in (SECOND, 1000, 1, 0.001):
        if 0 <= (instant := round(number * unit)) < 10**11 * SECOND:
            return instant
    raise ValueError(f"{number} is not a Unix time")


def parse_duration(text: str) -> int | None:
    """`1.5s`, `30m`, `1h30m`, `7 days`; None for `never`."""
    spelled = text.strip().lower()
    if spelled == "never":
        return None
    amounts = re.findall(_AMOUNT, spelled) if re.fullmatch(f"(?:{_AMOUNT})+", spelled) else []
    if not amounts or any(unit not in _UNITS for _, unit in amounts):
        raise ValueError("expected a duration such as 1.5s, 30m, 24h, 7d or never")
    duration = sum(float(number) * _UNITS[unit] for number, unit in amounts)
    if duration > _LONGEST:
        raise ValueError("expected at most 100 years, or never")
    return round(duration)


def parse_moment(text: str) -> int:
    """An age, or a date or a time, which is local unless it says otherwise."""
    with suppress(ValueError):
        if (age := parse_duration(text)) is not None:
            return now() - age
    try:
        return from_datetime(datetime.fromisoformat(text).astimezone())
    except (ValueError, OverflowError):
        raise ValueError(f"expected an age such as 7d, or a date such as 2026-04-06, not {text[:40]!r}") from None


def format_duration(duration: int | None) -> str:
    if duration is None:
        return "never"
    for unit in ("d", "h", "m"):
        count, rest = divmod(duration, round(_UNITS[unit]))
        if not rest and count > (unit == "d"):
            return f"{count}{unit}"
    return f"{duration / SECOND:f}".rstrip("0").rstrip(".") + "s"


def seconds(duration: int | None) -> float | None:
    return None if duration is None else duration / SECOND
