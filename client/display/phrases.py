"""Times, sizes and sessions, as a person would say them."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...protocol import times

if TYPE_CHECKING:
    from ...protocol.results.admin import Rebuild
    from ...protocol.results.sessions import Entry

_SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_RELATION_PREFIXES: dict[object, str] = {"fork": "(fork) ", "move": "(moved) "}
_MAX_LABEL_CHARACTERS = 80
_SHORT_ID_LENGTH = 8
# The first four groups of a UUID.
_OPENCODE_TIME_LENGTH = 13
_LONGER_ID_LENGTH = 23
# The first two groups of a version 7 UUID, which are its time.
_UUID7_TIME_LENGTH = 13


def format_duration(microseconds: int) -> str:
    """Word a duration in its largest unit and the next, such as `3h 20m`, or `3h` if the next is 0."""
    seconds = round(abs(microseconds) / times.SECOND)
    amounts: list[tuple[int, str]] = []
    for unit, length in _SECONDS_IN.items():
        amount, seconds = divmod(seconds, length)
        if amount or amounts:
            amounts.append((amount, unit))
    return " ".join(f"{amount}{unit}" for amount, unit in amounts[:2] if amount) or "0s"


def ago(timestamp: str) -> str:
    """Word how long ago it was, such as `3h ago`."""
    largest_unit = format_duration(times.now() - times.parse_time(timestamp)).split()[0]
    return f"{largest_unit} ago"


def until(timestamp: str) -> str:
    """Word how soon it will be, such as `in 3h 20m`."""
    return f"in {format_duration(max(0, times.parse_time(timestamp) - times.now()))}"


def local_time(timestamp: str) -> str:
    """Format it in local time, to the second. One that is out of range is returned as it is."""
    moment = times.to_datetime(times.parse_time(timestamp))
    try:
        return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
    except (OverflowError, ValueError):
        return timestamp


def local_minute(timestamp: str) -> str:
    return local_time(timestamp)[: len("2026-04-06 07:55")]


def zoned_minute(timestamp: str) -> str:
    """Format it in local time with the zone's name, for a reader who may be elsewhere."""
    moment = times.to_datetime(times.parse_time(timestamp))
    try:
        return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"
    except (OverflowError, ValueError):
        return timestamp


def local_date(timestamp: str) -> str:
    return local_time(timestamp)[: len("2026-04-06")]


def transition_cause(transition: Mapping[str, Any]) -> str:
    """Word why a state changed, such as `idle_after 4h, rule 1 (*:dm:*)`."""
    if not transition.get("after"):
        return transition["reason"]
    return f"{transition['reason']} {transition['after']}, {transition.get('set_by')}"


def counted(number: int, noun: str) -> str:
    """Put a number before a noun, such as `1 message` or `1,200 messages`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_size(count: float) -> str:
    """Word a number of bytes, such as `12 MB`."""
    for unit in ("bytes", "KB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def session_label(entry: Entry) -> str:
    """Name a session by its id, and its key, the key that it had, or else its title."""
    if not entry["key"] and (last_key := entry.get("lastKey")):
        return f'{entry["id"]} (was "{last_key[:_MAX_LABEL_CHARACTERS]}")'
    label = entry["key"] or entry["title"]
    return f'{entry["id"]} "{label[:_MAX_LABEL_CHARACTERS]}"' if label else entry["id"]


def key_label(entry: Entry) -> str | None:
    """Return a session's key for a list, or the one that it had, marked so."""
    last_key = entry.get("lastKey")
    return entry["key"] or (last_key and f"(was {last_key})")


def session_title(entry: Entry, otherwise: str) -> str:
    """Return a session's title, marked if the session is an agent's fork or a move.

    Those have their parent's title. A fork of ours says so in its own.
    """
    prefix = _RELATION_PREFIXES.get(entry.get("relation"), "") if entry["agent"] else ""
    if entry.get("relation") == "fork" and re.search(r" \(fork(?: #\d+)?\)$", entry["title"] or ""):
        # Its agent has said so.
        prefix = ""
    return prefix + (entry["title"] or otherwise)


def one_line(text: str) -> str:
    """Make each run of white space one space."""
    return " ".join(text.split())


def clipped(text: str, width: int) -> str:
    """Fit text on one line of this width, with an ellipsis if it is cut."""
    line = one_line(text)
    return line if len(line) <= width else line[: width - 1] + "…"


def join_words(words: list[str]) -> str:
    """Join words, as in `a, b and c`."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def abbreviate_home(path: str) -> str:
    """Shorten the home folder in a path to `~`."""
    home = os.path.expanduser("~").rstrip("/")
    is_in_home = home and (path + "/").startswith(home + "/")
    return "~" + path.removeprefix(home) if is_in_home else path


def path_in_project(path: str, project: str | None) -> str:
    """Return a path from the project's folder on, or whole if it lies outside."""
    return path.removeprefix(f"{project}/") if project else path


def short_id(session_id: str, length: int = _SHORT_ID_LENGTH) -> str:
    """Return enough of a random id to name it by. Any other id is returned whole."""
    if re.fullmatch(r"agent-[0-9a-f]{12,}", session_id):
        return session_id[: len("agent-") + length]
    if re.fullmatch(r"ses_[0-9a-f]{12}[0-9A-Za-z]{14}", session_id):
        # opencode's begins with its time too.
        return session_id[: max(length, _OPENCODE_TIME_LENGTH)]
    bare = session_id.removeprefix("session-")
    is_random = len(bare) >= 24 and set(bare) <= set("0123456789abcdef-")
    if not is_random:
        return session_id
    # A version 7 UUID begins with its time, which a sub-agent or a fork all but shares with its parent.
    if bare.startswith("-7", _UUID7_TIME_LENGTH):
        length = max(length, _UUID7_TIME_LENGTH)
    return bare[:length]


def short_ids(ids: list[str]) -> dict[str, str]:
    """Map each id to its short form, which is longer where two would be alike."""
    shortened = {session_id: short_id(session_id) for session_id in ids}
    uses = Counter(shortened[session_id] for session_id in ids)
    for session_id, short in shortened.items():
        if uses[short] > 1:
            shortened[session_id] = short_id(session_id, _LONGER_ID_LENGTH)
    return shortened


def rebuild_progress(rebuild: Rebuild) -> str:
    """Say how far a rebuild is. It can follow "The daemon is"."""
    if rebuild["total"] is None:
        return "rebuilding its catalog: looking for the logs to read"
    return f"rebuilding its catalog: {rebuild['done']:,} of {counted(rebuild['total'], 'log')} read"
