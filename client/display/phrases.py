"""Times and sessions, as a person would say them."""

import os
import re
from collections import Counter
from typing import Any

from ...protocol import times


def span(microseconds: int) -> str:
    """The two largest units, such as `3h 20m`."""
    seconds = round(abs(microseconds) / times.SECOND)
    parts: list[str] = []
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, seconds = divmod(seconds, length)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(parts[:2]).strip() or "0s"


def ago(timestamp: str) -> str:
    return f"{span(times.now() - times.parse_time(timestamp)).split()[0]} ago"


def until(timestamp: str) -> str:
    return f"in {span(max(0, times.parse_time(timestamp) - times.now()))}"


def local(timestamp: str) -> str:
    moment = times.to_datetime(times.parse_time(timestamp))
    try:
        return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
    except (OverflowError, ValueError):
        return timestamp


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(count: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def named(entry: Any) -> str:
    label = entry["key"] or entry["title"]
    return f'{entry["id"]} "{label[:80]}"' if label else entry["id"]


def titled(entry: Any, otherwise: str) -> str:
    """An agent's fork, and a move, have their parent's title. A fork of ours says so in its own."""
    relation = {"fork": "(fork) ", "move": "(moved) "}.get(entry.get("relation"), "") if entry["agent"] else ""
    return relation + (entry["title"] or otherwise)


def clipped(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def shown_path(path: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return "~" + path.removeprefix(home) if home and (path + "/").startswith(home + "/") else path


def short_id(session_id: str, length: int = 8) -> str:
    """Enough of a random id to name it by."""
    if re.fullmatch(r"agent-[0-9a-f]{12,}", session_id):
        return session_id[: length + 6]
    bare = session_id.removeprefix("session-")
    if len(bare) < 24 or not set(bare) <= set("0123456789abcdef-"):
        return session_id
    # A version 7 UUID begins with its time, which a sub-agent or a fork all but shares with its parent.
    return bare[: max(length, 13 if bare[13:15] == "-7" else 0)]


def short_ids(ids: list[str]) -> dict[str, str]:
    """Longer where two of them would be alike."""
    uses = Counter(map(short_id, ids))
    return {one: short_id(one, 8 if uses[short_id(one)] == 1 else 23) for one in ids}
