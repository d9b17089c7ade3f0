"""Stopping the daemon, by force if it is hung, and waiting until another can start."""

from __future__ import annotations

import os
import signal
import time
from contextlib import closing, suppress
from typing import NamedTuple

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from .connection import connect_to_running
from .managers import service_for
from .process import daemon_pid, holds_lock
from .timeouts import HANG_SECONDS, TimedOut, Timeout, chosen_timeout

_ANSWER_SECONDS = 5
_KILL_SECONDS = 10
_POLL_SECONDS = 0.02


class Stopped(NamedTuple):
    """A daemon that has ended."""

    pid: int
    # Whether systemd ran it.
    systemd: bool
    # It did not answer the request to stop, and was signalled.
    hung: bool = False
    # It did not stop in time. What it had acknowledged is stored all the same.
    killed: bool = False


def stop_daemon(locations: Locations, timeout: float | None = None) -> Stopped | None:
    """Stop the daemon, and wait until it has released the store. Return None if there was no daemon.

    It has `timeout` seconds to finish its work, and is then killed. The default is the environment's, or else 30.
    """
    seconds = chosen_timeout(timeout) or HANG_SECONDS
    deadline = time.monotonic() + seconds
    stopped = _begin_stop(locations, min(_ANSWER_SECONDS, seconds / 2))
    if stopped is None or _wait_for_release(locations, stopped.pid, deadline):
        return stopped
    _signal(locations, stopped.pid, signal.SIGKILL)
    if not _wait_for_release(locations, stopped.pid, time.monotonic() + _KILL_SECONDS):
        raise Unavailable(
            f"sessiond, pid {stopped.pid}, is hung and cannot be ended from here;"
            f" it may be waiting for the disk of {locations.home}, or run in a container"
        )
    return stopped._replace(killed=True)


def describe_stop(stopped: Stopped) -> str:
    daemon = f"sessiond, pid {stopped.pid}"
    if stopped.killed:
        reason = "was hung" if stopped.hung else "did not stop in time"
        return f"Killed {daemon}, which {reason}. All that it had acknowledged is stored."
    return f"Stopped {daemon}, which was hung." if stopped.hung else f"Stopped {daemon}."


def _begin_stop(locations: Locations, answer_seconds: float) -> Stopped | None:
    """Ask the daemon to stop, or signal it if it does not answer."""
    deadline = Timeout(locations, answer_seconds).start()
    try:
        with closing(connect_to_running(locations, deadline)) as daemon:
            stopping = daemon.request("daemon.stop", {}, deadline)
        return Stopped(stopping["pid"], stopping["systemd"])
    except Unavailable as error:
        # Otherwise it is starting, is in its own stop, or has no room for a connection.
        is_hung = isinstance(error, TimedOut)
        pid = daemon_pid(locations)
        if pid is None:
            if is_hung:
                raise Unavailable(
                    f"what listens at {locations.socket} is hung, but no process here is known to be the daemon of"
                    f" {locations.home}, so none was signalled"
                ) from None
            if type(error) is Unavailable:
                raise
            return None
    # SIGCONT lets one that was suspended stop in good order.
    is_under_systemd = _signal(locations, pid, signal.SIGTERM, signal.SIGCONT)
    return Stopped(pid, is_under_systemd, hung=is_hung)


def _signal(locations: Locations, pid: int, *signals: signal.Signals) -> bool:
    """Signal that process if it is still the store's daemon, and tell whether systemd has it as a service.

    The service's manager is told first, or it would take the end for a failure, and start another.
    """
    service = service_for(locations)
    is_service = service.is_for_this_store() and service.begin_stop()
    if daemon_pid(locations) == pid:
        with suppress(ProcessLookupError):
            for number in signals:
                os.kill(pid, number)
    return is_service and service.manager == "systemd"


def _wait_for_release(locations: Locations, pid: int, deadline: float) -> bool:
    """Wait until that process has released the store, and tell whether it did in time."""
    while holds_lock(locations, pid):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
