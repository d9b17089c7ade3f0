"""Stopping the daemon, and waiting until another can start."""

from __future__ import annotations

import fcntl
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from .connection import NoDaemon, connect_to_running

if TYPE_CHECKING:
    from ...protocol.results.admin import Stopping

_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.02


def stop_daemon(locations: Locations) -> Stopping | None:
    """Stop the daemon and wait until it has released the store. Return its reply, or None if there was no daemon."""
    try:
        with closing(connect_to_running(locations)) as daemon:
            stopped: Stopping = daemon.call("daemon.stop")
    except NoDaemon:
        return None
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while _holds_lock(locations, stopped["pid"]):
        if time.monotonic() > deadline:
            raise Unavailable(
                f"sessiond, pid {stopped['pid']}, is still finishing its work; it stops when that is done"
            )
        time.sleep(_POLL_SECONDS)
    return stopped


def _holds_lock(locations: Locations, pid: int) -> bool:
    """Tell whether that process still holds the store's lock.

    The pid alone would not do: a daemon whose parent has not waited for it still has one.
    """
    with suppress(FileNotFoundError), locations.lock.open("rb") as lock:
        holder = lock.read().strip()
        if holder not in (b"", b"%d" % pid):
            return False
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
