"""Parameters that several methods take: paths, moments, time zones and page cursors."""

import os
from datetime import tzinfo
from pathlib import Path

from ...protocol import days
from ...protocol.errors import Invalid
from ...protocol.zones import parse_zone
from ...storage.sessions.queries import END_OF_TIME

# With more digits, a number might not fit in SQLite.
_MOST_DIGITS = 18


def absolute_path(field: str, path: str) -> Path:
    if not os.path.isabs(path) or "\0" in path:
        raise Invalid(f"{field}: must be absolute, since the daemon has a working folder of its own: {path[:200]}")
    return Path(os.path.normpath(path))


def moment(field: str, text: str) -> int:
    """One end of a period: a time, an age or a day's name."""
    try:
        return days.parse_moment(text)
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def time_zone(field: str, name: str | None) -> tzinfo | None:
    try:
        return None if name is None else parse_zone(name)
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def format_cursor(*parts: int | str) -> str:
    """A cursor is the sort key of a page's last item."""
    return ":".join(map(str, parts))


def bad_cursor() -> Invalid:
    return Invalid("cursor: it is not one that this method gave")


def cursor_number(text: str) -> int:
    """A part of a cursor that is a number."""
    if not text.removeprefix("-").isdecimal() or len(text) > _MOST_DIGITS:
        raise bad_cursor()
    return int(text)


def parse_session_cursor(cursor: str | None) -> tuple[int, str]:
    """The time and the session id in a cursor. With none, they are above all others."""
    if cursor is None:
        return END_OF_TIME, ""
    instant, _, session_id = cursor.partition(":")
    if not session_id:
        raise bad_cursor()
    return cursor_number(instant), session_id
