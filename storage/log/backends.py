"""The kinds of backend, and the logs that a store's folder has in one which is not in use."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from ...protocol.errors import Invalid, Unavailable
from ...protocol.locations import STORES
from ..home import Marker, host_id_path, read_marker
from .admin import Finding, LogAdmin
from .files.backend import FileBackend
from .sqlite.backend import SqliteBackend

# The kinds that keep their logs in the store's folder, which each is given. `protocol/locations.py` lists all kinds.
LOCAL_BACKENDS: dict[str, Callable[[Path], LogAdmin]] = {"files": FileBackend, "sqlite": SqliteBackend}


def open_backend(kind: str, home: Path, postgres_url: str | None) -> LogAdmin:
    """The backend for a value of the setting `store`."""
    if kind in LOCAL_BACKENDS:
        return LOCAL_BACKENDS[kind](home)
    if postgres_url is None:
        raise Invalid("postgres_url is not set; put it in config.toml, or in the environment as SESSIOND_POSTGRES_URL")
    return postgres_backend()(home, postgres_url)


def postgres_backend() -> Callable[[Path, str], LogAdmin]:
    """It is imported only where it is wanted, since its driver is an extra."""
    try:
        from .postgres.backend import PostgresBackend
    except ImportError as error:
        raise Invalid(
            f"PostgreSQL needs the extra `postgres` ({error}); in a clone, `pip install '.[postgres]'`"
        ) from None
    return PostgresBackend


def other_backends(home: Path, kind: str) -> Iterator[LogAdmin]:
    """The backends of other kinds in the folder, as after a migration. Each is closed when the next is asked for."""
    for other_kind, make_backend in LOCAL_BACKENDS.items():
        if other_kind != kind:
            with closing(make_backend(home)) as backend:
                if backend.is_present():
                    yield backend


def former_database(home: Path, kind: str, postgres_url: str | None) -> Iterator[LogAdmin]:
    """The database that this store was migrated out of, for as long as the settings name it."""
    if kind != "postgres" and postgres_url and host_id_path(home).exists():
        with closing(open_backend("postgres", home, postgres_url)) as backend:
            yield backend


def migration_source(home: Path, kind: str, chosen_kind: str) -> str:
    """The kind to copy from in a migration to this one: that in use, or else one that is present or in the settings."""
    marker = read_marker(home) or Marker()
    present = [other.kind for other in other_backends(home, kind)]
    candidates = (marker.store, *present, chosen_kind, *STORES)
    return next(candidate for candidate in candidates if candidate and candidate in STORES and candidate != kind)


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
