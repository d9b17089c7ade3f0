"""Time zones by name, so that a client can tell the daemon its own."""

import os
import re
import time
from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_SYSTEM_ZONE = "/etc/localtime"


class _FileZone(ZoneInfo):
    """A zone whose key is the path of its file. Unlike a plain one from a file, it can go to a worker process."""

    def __reduce__(self) -> tuple[Callable[[str], tzinfo], tuple[str]]:
        return parse_zone, (self.key,)


def parse_zone(name: str) -> tzinfo:
    """Parse an offset such as `+05:30`, or what `TZ` can hold: a name, a zone's file or a POSIX rule."""
    try:
        zone = _find_zone(name.removeprefix(":"))
    except (ValueError, OSError):
        zone = None
    if zone is None:
        raise ValueError(f"expected a zone such as Europe/Berlin or +02:00, not {name[:40]!r}")
    return zone


def _find_zone(name: str) -> tzinfo | None:
    if name.startswith(("+", "-")):
        return datetime.strptime(name, "%z").tzinfo
    if os.path.isabs(name):
        return _zone_in_file(Path(name))
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError:
        return _zone_of_rule(name)


def is_zone_file(name: str) -> bool:
    return os.path.isabs(name.removeprefix(":"))


def _zone_in_file(path: Path) -> tzinfo | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return _FileZone.from_file(file, key=str(path))


def _zone_of_rule(rule: str) -> tzinfo | None:
    """Parse a POSIX rule, such as `CET-1CEST,M3.5.0,M10.5.0/3`."""
    from dateutil.tz import tzstr

    has_name_and_offset = re.match(r"[A-Za-z]{3,}[+-]?\d", rule)
    return tzstr(rule, posix_offset=True) if has_name_and_offset else None


def local_zone() -> tzinfo:
    """This process's zone. It is looked up once a minute at most, since the machine may move to another."""
    return _local_zone(os.environ.get("TZ"), int(time.time()) // 60)


@lru_cache(maxsize=1)
def _local_zone(_variable: str | None, _minute: int) -> tzinfo:
    return parse_zone(local_zone_name())


def local_zone_name() -> str:
    """Name this process's zone for `parse_zone`. One that has no such name is given as its present offset."""
    name = os.environ.get("TZ", _SYSTEM_ZONE)
    try:
        parse_zone(name)
    except ValueError:
        return f"{datetime.now().astimezone():%z}"
    return name


def portable_zone_name() -> str | None:
    """Name this process's zone without a path, as another machine can take it. None if only its file can tell it."""
    name = local_zone_name()
    if not is_zone_file(name):
        return name
    _, _, key = os.path.realpath(name.removeprefix(":")).partition("/zoneinfo/")
    return key or None
