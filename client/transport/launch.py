"""Starting a daemon for a client that found none."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ...protocol import config
from ...protocol.environment import for_child
from ...protocol.errors import Unavailable
from ...protocol.locations import Locations, make_private_folder
from . import units
from .connection import Connection, NoDaemon, connect_to_running

_START_TIMEOUT_SECONDS = 30
# A daemon that lost the race for the lock exits before the winner listens.
_WAIT_AFTER_EXIT_SECONDS = 2
_POLL_SECONDS = 0.02
_MAX_LOG_BYTES = 5 << 20
_READ_LOG_BYTES = 1 << 16


def start_daemon(locations: Locations) -> Connection:
    """Start a daemon, through systemd if its units are installed, and connect to it."""
    if not config.load(locations.config, os.environ).settings.autostart:
        raise NoDaemon(
            f"no daemon is listening at {locations.socket}, and autostart is off;"
            " start one with `sessiond`, or have systemd run it with `sessions service install`"
        )
    if units.are_installed_for(locations):
        with suppress(Unavailable):
            units.systemctl("start", units.names(locations).socket)
            return connect_to_running(locations)
    return _spawn(locations)


def _spawn(locations: Locations) -> Connection:
    """Start a daemon as a detached process that writes to `daemon.log`, and connect to it."""
    make_private_folder(locations.home)
    log_path = locations.home / "daemon.log"
    _rotate_if_large(log_path)
    with open(log_path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        log_start = log.tell()
        process = subprocess.Popen(
            [sys.executable, *units.DAEMON_ARGUMENTS],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=for_child(os.environ) | locations.environment(os.environ),
            start_new_session=True,
        )
        if connection := _wait_for_socket(locations, process):
            return connection
        output = os.pread(log.fileno(), _READ_LOG_BYTES, log_start).decode(errors="replace")
    last_line = output.strip().split("\n")[-1]
    _, _, reason = last_line.partition("cannot start: ")
    raise Unavailable(f"the daemon did not start: {reason or last_line}; see {log_path}")


def _rotate_if_large(log_path: Path) -> None:
    with suppress(FileNotFoundError):
        if log_path.stat().st_size > _MAX_LOG_BYTES:
            log_path.replace(log_path.with_suffix(".log.1"))


def _wait_for_socket(locations: Locations, process: subprocess.Popen[bytes]) -> Connection | None:
    """Connect as soon as a daemon listens. Return None if none does in time."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(NoDaemon):
            return connect_to_running(locations)
        if process.poll() is not None:
            deadline = min(deadline, time.monotonic() + _WAIT_AFTER_EXIT_SECONDS)
        time.sleep(_POLL_SECONDS)
    return None
