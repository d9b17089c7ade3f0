"""Times and sessions, as a person would say them."""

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


def named(entry: Any) -> str:
    label = entry["key"] or entry["title"]
    return f'{entry["id"]} "{label[:80]}"' if label else entry["id"]


def short_id(session_id: str) -> str:
    """Enough of a random id to name it by."""
    bare = session_id.removeprefix("session-")
    return bare[:8] if len(bare) >= 24 and set(bare) <= set("0123456789abcdef-") else session_id
