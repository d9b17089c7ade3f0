"""Starting a daemon for a client that found none."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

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


class DaemonProcess:
    """A daemon that is started as a detached process, and writes to `daemon.log`."""

    def __init__(self, locations: Locations, environment: dict[str, str], folder: Path, *arguments: str) -> None:
        self._log_path = daemon_log.path_of(locations)
        with daemon_log.open_log(locations) as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                [*own_scope(locations, environment), *DAEMON_COMMAND, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def failure(self) -> str:
        """Say why it does not serve, from the last that it logged."""
        with self._log_path.open("rb") as log:
            output = os.pread(log.fileno(), _READ_LOG_BYTES, self._log_start).decode(errors="replace")
        last_line = output.strip().split("\n")[-1]
        _, _, reason = last_line.partition("cannot start: ")
        return f"{reason or last_line}; see {self._log_path}"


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
    """Start a daemon with this process's environment, and connect to it."""
    process = DaemonProcess(locations, for_child(os.environ) | locations.environment(os.environ), Path("/"))
    if connection := _wait_for_socket(locations, _START_TIMEOUT_SECONDS, process):
        return connection
    raise Unavailable(f"the daemon did not start: {process.failure()}")


def _wait_for_socket(locations: Locations, seconds: float, process: DaemonProcess | None = None) -> Connection | None:
    """Connect as soon as a daemon listens. Return None if none does in time."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(NoDaemon):
            return connect_to_running(locations)
        if process and process.has_exited():
            deadline = min(deadline, time.monotonic() + _WAIT_AFTER_EXIT_SECONDS)
        if time.monotonic() >= deadline:
            return None
        time.sleep(_POLL_SECONDS)
