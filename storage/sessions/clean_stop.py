"""A marker, left at a clean stop, that the catalog and sessions.json agreed with the logs."""

from contextlib import suppress
from pathlib import Path

from ..log import durable
from ..log.admin import LogAdmin
from ..log.local import tables
from . import index_file


def leave_marker(home: Path, admin: LogAdmin) -> None:
    """Call it after the catalog is closed. Without the marker, the next start only takes longer."""
    with suppress(OSError):
        durable.create(_path_in(home), [_fingerprint(home, admin)])


def take_marker(home: Path, admin: LogAdmin) -> bool:
    """Remove the marker, and say whether all is as it was left. Call it before the catalog is opened."""
    path = _path_in(home)
    if not path.exists():
        return False
    is_unchanged = False
    with suppress(OSError):
        is_unchanged = path.read_bytes() == _fingerprint(home, admin)
    durable.remove(path)
    return is_unchanged


def _path_in(home: Path) -> Path:
    return home / "cache" / "sealed"


def _fingerprint(home: Path, admin: LogAdmin) -> bytes:
    files = (tables.path_in(home), index_file.path_in(home))
    change_times = [str(path.stat().st_ctime_ns) for path in files]
    return " ".join([admin.outline(), *change_times]).encode()
