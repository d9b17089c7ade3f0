"""Taking a running daemon's place, with no moment at which a client finds nothing listening.

A client that found nothing would start a daemon of its own, perhaps of the old version, or with other settings. So the
new daemon first puts its sockets in place of the old one's. Clients wait in their queues until it has the store.
"""

import fcntl
import logging
import os
import signal
import socket
import time
from contextlib import closing, suppress
from pathlib import Path

from ...protocol.errors import Conflict
from ...protocol.locations import Locations
from ...storage import home
from ...storage.claim import LockFile
from .sockets import bind

logger = logging.getLogger(__name__)

# A command makes several requests over one connection, and one that has begun gets this long to make the rest.
_COMMANDS_SECONDS = 0.3
# A subscriber connects again after 0.2 seconds. One of 0.1.0 to all sessions misses what is written before that.
SUBSCRIBERS_SECONDS = 0.3
# For the requests under way. It is as long as systemd gives a service that it restarts.
_STOP_SECONDS = 90
_KILL_SECONDS = 10
_POLL_SECONDS = 0.01


def take_over(locations: Locations, pid: int) -> dict[Path, socket.socket]:
    """Take the sockets of the daemon with this pid, stop it, and wait until it has finished. Returns them by path."""
    home.read_marker(locations.home)
    with closing(LockFile(locations.home / "takeover.lock", f"begun to take over {locations.home}")):
        if not _has_store(locations, pid):
            raise Conflict(f"pid {pid} is not the daemon of {locations.home}")
        listeners = {locations.socket: bind(locations.socket)}
        if locations.socket.resolve() != locations.fallback_socket.resolve():
            # Not every file system can hold a socket.
            with suppress(OSError):
                listeners[locations.fallback_socket] = bind(locations.fallback_socket)
        logger.info("taking over from pid %d", pid)
        time.sleep(_COMMANDS_SECONDS)
        _stop(locations, pid)
    return listeners


def _stop(locations: Locations, pid: int) -> None:
    """Stop the daemon, by force if it must be. That loses nothing that it has acknowledged."""
    if _signal_and_wait(locations, pid, signal.SIGTERM, _STOP_SECONDS):
        return
    logger.warning("pid %d has not stopped after %g s, and is killed", pid, _STOP_SECONDS)
    if not _signal_and_wait(locations, pid, signal.SIGKILL, _KILL_SECONDS):
        raise Conflict(f"pid {pid} is hung and cannot be ended; it may be waiting for the disk of {locations.home}")


def _signal_and_wait(locations: Locations, pid: int, number: signal.Signals, seconds: float) -> bool:
    """Tell whether the daemon has released the store within that time of the signal."""
    deadline = time.monotonic() + seconds
    with suppress(ProcessLookupError):
        os.kill(pid, number)
        while _has_store(locations, pid):
            if time.monotonic() > deadline:
                return False
            # One that is suspended would never finish.
            os.kill(pid, signal.SIGCONT)
            time.sleep(_POLL_SECONDS)
    return True


def _has_store(locations: Locations, pid: int) -> bool:
    """Tell whether that process holds the store's lock."""
    with suppress(FileNotFoundError), locations.lock.open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return lock.read().strip() == b"%d" % pid
    return False
