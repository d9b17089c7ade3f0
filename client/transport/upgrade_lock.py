"""The lock that a client holds while it has a store's daemon replaced."""

import fcntl
import os
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from .service import RESTART_TIMEOUT_SECONDS

_POLL_SECONDS = 0.02


def _path_in(locations: Locations) -> Path:
    return locations.home / "upgrade.lock"


@contextmanager
def held(locations: Locations) -> Generator[None]:
    """Wait for the lock, and hold it during the block."""
    descriptor = os.open(_path_in(locations), os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + RESTART_TIMEOUT_SECONDS
    try:
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise Unavailable("another client began to replace it, and has not finished")
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        # Closing alone would leave it locked in a child that another thread has forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def is_held(locations: Locations) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), _path_in(locations).open("rb") as file:
        return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
