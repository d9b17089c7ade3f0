"""Asking a daemon how it is, in a way that soon finds out if it is hung."""

from __future__ import annotations

import threading
import time
from concurrent.futures import wait
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ...protocol.errors import Invalid
from .address import Address, Server
from .autostart import connect_to_current
from .connection import Connection, NoDaemon, connect_to_running
from .process import daemon_pid, may_have_daemon
from .timeout_errors import not_listening, stuck_disk
from .timeouts import Deadline, TimedOut, Timeout, chosen_timeout, in_background

if TYPE_CHECKING:
    from ...protocol.results.admin import DaemonStatus

_STATUS_SECONDS = 10
_CHECK_SECONDS = 5
# The parts of a check's time after which it stops waiting for the daemon, and for anything. The rest is for the command
# to start and to end.
_FOR_THE_DAEMON = 0.9
_FOR_ANYTHING = 0.95
_POLL_SECONDS = 0.05


def status_timeout(address: Address, default: float = _STATUS_SECONDS) -> Timeout:
    """Return the timeout for a status. It is short, since a daemon gives that at once, whatever else it is doing."""
    return Timeout(address, chosen_timeout() or default)


def running_status(timeout: Timeout) -> DaemonStatus:
    """Return the status of the daemon that is running. Raises `NoDaemon`, or `TimedOut` if it or its disk is hung."""
    deadline = timeout.start("daemon.status")
    with closing(_connect(deadline)) as daemon:
        # An older daemon has no ping.
        with suppress(Invalid):
            # Each of these waits for the disk, for a second at most.
            while disk_wait := daemon.request("daemon.ping", {"disk": True}, deadline)["disk_wait"]:
                if disk_wait >= timeout.hang_seconds / 2:
                    raise stuck_disk(timeout.address, disk_wait)
        return daemon.request("daemon.status", {}, deadline)


def status_without_starting(address: Address) -> DaemonStatus:
    """Do as `running_status` does, but start no daemon by any route, and end in time even if a disk hangs us too."""
    seconds = chosen_timeout() or _CHECK_SECONDS
    timeout = Timeout(address, seconds * _FOR_THE_DAEMON)
    if isinstance(address, Server):
        return running_status(timeout)

    def ask() -> DaemonStatus:
        # To connect to a socket that systemd holds would start one.
        if not may_have_daemon(address):
            raise NoDaemon(f"no daemon is running for {address.home}; `sessions status` starts one")
        return running_status(timeout)

    outcome = in_background(ask, "sessiond check")
    if not wait([outcome], min(seconds * _FOR_ANYTHING, threading.TIMEOUT_MAX)).done:
        raise TimedOut(f"timed out: no answer within {seconds:g} s from the daemon or the disk of {address.home}")
    return outcome.result()


def _connect(deadline: Deadline) -> Connection:
    """Connect, and wait for a daemon that has the store but does not listen, as during its start and its stop."""
    address = deadline.timeout.address
    if isinstance(address, Server):
        return connect_to_current(address, deadline)
    while True:
        try:
            return connect_to_running(address, deadline)
        except NoDaemon:
            pid = daemon_pid(address)
            if pid is None:
                raise
            if not deadline.remaining():
                raise not_listening(pid, deadline.timeout.hang_seconds) from None
        time.sleep(_POLL_SECONDS)
