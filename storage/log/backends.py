"""The kinds of backend, and the logs that a store's folder has in one which is not in use."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from ...protocol.errors import Unavailable
from ..home import Marker, read_marker
from .admin import Finding, LogAdmin
from .files.backend import FileBackend
from .sqlite.backend import SqliteBackend

# By the values of the setting `store`, which `protocol/locations.py` lists too. Each is given the store's folder.
BACKENDS: dict[str, Callable[[Path], LogAdmin]] = {"files": FileBackend, "sqlite": SqliteBackend}


def other_backends(home: Path, kind: str) -> Iterator[LogAdmin]:
    """The backends of other kinds that are present, as after a migration. Each is closed when the next is asked for."""
    for other_kind, make_backend in BACKENDS.items():
        if other_kind != kind:
            with closing(make_backend(home)) as backend:
                if backend.is_present():
                    yield backend


def migration_source(home: Path, kind: str) -> str:
    """The kind to copy from in a migration to this one: that in use, or else one that is present."""
    marker = read_marker(home) or Marker()
    present = [other.kind for other in other_backends(home, kind)]
    candidates = (marker.store, *present, *BACKENDS)
    return next(candidate for candidate in candidates if candidate and candidate in BACKENDS and candidate != kind)


def stranded_sessions(home: Path, kind: str, thorough: bool = False) -> list[Finding]:
    """What to tell a user who has changed the setting `store` to this kind, and copied nothing."""
    findings = (_stranded_in(other, home, kind, thorough) for other in other_backends(home, kind))
    return [finding for finding in findings if finding]


def _stranded_in(other: LogAdmin, home: Path, kind: str, thorough: bool) -> Finding | None:
    try:
        if thorough and other.check():
            raise Unavailable("it is damaged")
        marker = read_marker(home)
        if marker and marker.copied_from == other.kind:
            return None
        count = len(other.names("sessions"))
    except (Unavailable, OSError) as error:
        return Finding(f"{other.location} is not in use, and cannot be read: {error}", "move it out of the store")
    if count == 0:
        return None
    sessions = "1 session" if count == 1 else f"{count} sessions"
    return Finding(
        f'store is "{kind}", but {other.location} holds {sessions} that may not be in it',
        f'`sessions migrate --to {kind}` copies them, or set store = "{other.kind}"',
    )
