"""Stopping the daemon, and waiting until another can start."""

import fcntl
import time
from contextlib import closing, suppress
from typing import Any

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from .connection import NoDaemon, reach

_PATIENCE_SECONDS = 120


def stop_daemon(locations: Locations) -> Any:
    """What `daemon.stop` answered, or None if there was no daemon."""
    try:
        with closing(reach(locations)) as daemon:
            stopped = daemon.call("daemon.stop")
    except NoDaemon:
        return None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _holds_lock(locations, stopped["pid"]):
        if time.monotonic() > deadline:
            raise Unavailable(
                f"sessiond, pid {stopped['pid']}, is still finishing its work; it stops when that is done"
            )
        time.sleep(0.02)
    return stopped


def _holds_lock(locations: Locations, pid: int) -> bool:
    """The pid alone would not do: a daemon whose parent has not waited for it still has one."""
    with suppress(FileNotFoundError), locations.lock.open("rb") as lock:
        if lock.read().strip() not in (b"", b"%d" % pid):
            return False
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
