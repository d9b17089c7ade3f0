"""Asking a daemon how it is, in a way that soon finds out if it is hung."""

from __future__ import annotations

import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ...protocol.errors import Invalid
from ...protocol.locations import Locations
from .connection import Connection, NoDaemon, connect_to_running
from .process import daemon_pid
from .timeout_errors import not_listening, stuck_disk
from .timeouts import Deadline, Timeout, chosen_timeout

if TYPE_CHECKING:
    from ...protocol.results.admin import DaemonStatus

_STATUS_SECONDS = 10
_POLL_SECONDS = 0.05


def status_timeout(locations: Locations, default: float = _STATUS_SECONDS) -> Timeout:
    """Return the timeout for a status. It is short, since a daemon gives that at once, whatever else it is doing."""
    return Timeout(locations, chosen_timeout() or default)


def running_status(timeout: Timeout) -> DaemonStatus:
    """Return the status of the daemon that is running. Raises `NoDaemon`, or `TimedOut` if it or its disk is hung."""
    deadline = timeout.start("daemon.status")
    with closing(_connect(deadline)) as daemon:
        # An older daemon has no ping.
        with suppress(Invalid):
            # Each of these waits for the disk, for a second at most.
            while disk_wait := daemon.request("daemon.ping", {"disk": True}, deadline)["disk_wait"]:
                if disk_wait >= timeout.hang_seconds / 2:
                    raise stuck_disk(timeout.locations, disk_wait)
        return daemon.request("daemon.status", {}, deadline)


def _connect(deadline: Deadline) -> Connection:
    """Connect, and wait for a daemon that has the store but does not listen, as during its start and its stop."""
    locations = deadline.timeout.locations
    while True:
        try:
            return connect_to_running(locations, deadline)
        except NoDaemon:
            pid = daemon_pid(locations)
            if pid is None:
                raise
            if not deadline.remaining():
                raise not_listening(pid, deadline.timeout.hang_seconds) from None
        time.sleep(_POLL_SECONDS)
