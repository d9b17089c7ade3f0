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
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
        while _has_store(locations, pid):
            time.sleep(_POLL_SECONDS)
    return listeners


def _has_store(locations: Locations, pid: int) -> bool:
    """Tell whether that process holds the store's lock."""
    with suppress(FileNotFoundError), locations.lock.open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return lock.read().strip() == b"%d" % pid
    return False
