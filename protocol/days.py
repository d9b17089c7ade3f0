"""Days and moments as people name them, such as `yesterday`, `monday` or `7d`. A day is one of local time."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo

from . import times
from .zones import local_zone

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_SHORTEST_WEEKDAY = len("mon")
_DAY_AND_TIME = re.compile(r"(?P<day>(?:last )?[a-z]+)(?: (?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9]))?")


def parse_moment(text: str) -> int:
    """Parse an age such as `7d`, a day's name with or without a time, or a date or a time. A day alone is its start."""
    if (named := _DAY_AND_TIME.fullmatch(_tidied(text))) and (day := _day_named(named["day"])):
        time_of_day = time(int(named["hour"] or 0), int(named["minute"] or 0))
        return times.from_datetime(datetime.combine(day, time_of_day, local_zone()))
    with suppress(ValueError):
        return start_of(date.fromisoformat(text))
    try:
        if (age := times.parse_duration(text)) is not None:
            return times.now() - age
    except times.AmbiguousDuration:
        raise
    except ValueError:
        pass
    try:
        return times.parse_local_time(text)
    except ValueError:
        examples = "an age such as 7d, a day such as yesterday or monday, or a date such as 2026-04-06"
        raise ValueError(f"expected {examples}, not {text[:40]!r}") from None


def parse_day(text: str) -> tuple[int, int]:
    """Parse a day's name or a date into when that day begins, and when the next does."""
    try:
        day = _day_named(_tidied(text)) or date.fromisoformat(text.strip())
        return start_of(day), start_of(day + timedelta(days=1))
    except (ValueError, OverflowError):
        raise ValueError(f"expected a day such as yesterday, monday or 2026-04-06, not {text[:40]!r}") from None


def today(zone: tzinfo | None = None) -> date:
    """The date in a zone, or else in this process's."""
    return times.to_datetime(times.now()).astimezone(zone or local_zone()).date()


def start_of(day: date, zone: tzinfo | None = None) -> int:
    """When a day begins in a zone, or else in this process's. Not every day is 24 hours after the one before."""
    return times.from_datetime(datetime.combine(day, time(), zone or local_zone()))


def _tidied(text: str) -> str:
    return " ".join(text.lower().split())


def _day_named(name: str) -> date | None:
    """A weekday is the latest one, which may be today. With `last`, it is the latest before today."""
    if name in _DAYS_AGO:
        return today() - timedelta(days=_DAYS_AGO[name])
    word = name.removeprefix("last ")
    weekday = next((number for number, whole in enumerate(_WEEKDAYS) if whole.startswith(word)), None)
    if weekday is None or len(word) < _SHORTEST_WEEKDAY:
        return None
    latest = today() if word == name else today() - timedelta(days=1)
    return latest - timedelta(days=(latest.weekday() - weekday) % 7)
