"""Having an older daemon replaced: once, however many clients meet it, and with a clear word if that cannot be done."""

import logging
import time
from contextlib import closing, suppress
from pathlib import Path

from ...protocol import VERSION
from ...protocol.errors import SessiondError
from ...protocol.locations import Locations
from . import upgrade_lock
from .connection import Connection, Disconnected, NoDaemon
from .old_daemon import OldDaemon
from .replacement import connect_patiently, replace
from .timeouts import TimedOut
from .versions import is_older, version_of

log = logging.getLogger(__name__)

# For how long a program goes on with a daemon that it could not have replaced, before it tries again.
_RETRY_SECONDS = 60
# By a store's folder: when this process last failed to have its daemon replaced, and the message that says why.
_failures: dict[Path, tuple[float, str]] = {}


def replace_daemon(locations: Locations) -> Connection:
    """Have the daemon replaced, and connect to the new one. If that cannot be done, say why, and connect to the old."""
    failed_at, message = _failures.get(locations.home, (None, ""))
    if failed_at is None or time.monotonic() - failed_at > _RETRY_SECONDS:
        try:
            with upgrade_lock.held(locations):
                return _replace_unless_done(locations)
        except (NoDaemon, Disconnected, TimedOut):
            raise
        except (SessiondError, OSError) as error:
            # An error with no number is not the system's. It is the caller's own, as from an alarm.
            if not isinstance(error, SessiondError) and error.errno is None:
                raise
            message = _note_failure(locations, error)
    daemon = connect_patiently(locations)
    if is_older(version_of(daemon)):
        daemon.refusal_note = message
    return daemon


def wait_for_replacement(locations: Locations) -> Connection | None:
    """If another client is having the daemon restarted, wait for that. Then connect, or return None if none runs."""
    if not upgrade_lock.is_held(locations):
        return None
    with suppress(NoDaemon, FileNotFoundError, PermissionError), upgrade_lock.held(locations):
        return connect_patiently(locations)
    return None


def _replace_unless_done(locations: Locations) -> Connection:
    daemon = connect_patiently(locations)
    if not is_older(version_of(daemon)):
        return daemon
    old = OldDaemon(daemon)
    # A daemon that lacks `daemon.version` has only now said which it is.
    if not is_older(old.version):
        return daemon
    with closing(daemon):
        return replace(old, locations)


def _note_failure(locations: Locations, error: Exception) -> str:
    message = f"The daemon is older than this sessiond, {VERSION}, and was not replaced: {error}"
    _, last_message = _failures.get(locations.home, (None, ""))
    if message != last_message:
        # Where a program has not set up logging, this goes to standard error.
        log.warning("%s", message)
    _failures[locations.home] = (time.monotonic(), message)
    return message
