"""Starting a daemon for a client that found none."""

import os
import subprocess
import time
from contextlib import suppress

from ...protocol import config
from ...protocol.environment import for_child
from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from . import daemon_log
from .connection import Connection, NoDaemon, connect_to_running
from .managers import service_for
from .service import DAEMON_COMMAND, Service
from .systemd import own_scope

_START_TIMEOUT_SECONDS = 30
# A daemon that lost the race for the lock exits before the winner listens.
_WAIT_AFTER_EXIT_SECONDS = 2
_POLL_SECONDS = 0.02
_READ_LOG_BYTES = 1 << 16


def start_daemon(locations: Locations) -> Connection:
    """Start a daemon, through its service if that is installed, and connect to it."""
    if not config.load(locations.config, os.environ).settings.autostart:
        raise NoDaemon(
            f"no daemon is listening at {locations.socket}, and autostart is off;"
            " start one with `sessiond`, or have it start at login with `sessions service install`"
        )
    return _start_service(service_for(locations)) or _spawn(locations)


def _start_service(service: Service) -> Connection | None:
    """Start the service and connect to it. Return None if it is not installed for this store, or does not start."""
    if not service.is_for_this_store() or service.is_outdated():
        return None
    try:
        service.start()
    except Unavailable:
        return None
    return _wait_for_socket(service.locations, service.start_seconds)


def _spawn(locations: Locations) -> Connection:
    """Start a daemon as a detached process that writes to `daemon.log`, and connect to it."""
    with daemon_log.open_log(locations) as log:
        log_start = log.tell()
        process = subprocess.Popen(
            [*own_scope(locations), *DAEMON_COMMAND],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=for_child(os.environ) | locations.environment(os.environ),
            start_new_session=True,
        )
        if connection := _wait_for_socket(locations, _START_TIMEOUT_SECONDS, process):
            return connection
        output = os.pread(log.fileno(), _READ_LOG_BYTES, log_start).decode(errors="replace")
    last_line = output.strip().split("\n")[-1]
    _, _, reason = last_line.partition("cannot start: ")
    raise Unavailable(f"the daemon did not start: {reason or last_line}; see {daemon_log.path_of(locations)}")


def _wait_for_socket(
    locations: Locations, seconds: float, process: subprocess.Popen[bytes] | None = None
) -> Connection | None:
    """Connect as soon as a daemon listens. Return None if none does in time."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(NoDaemon):
            return connect_to_running(locations)
        if process and process.poll() is not None:
            deadline = min(deadline, time.monotonic() + _WAIT_AFTER_EXIT_SECONDS)
        if time.monotonic() >= deadline:
            return None
        time.sleep(_POLL_SECONDS)
