"""Starting a daemon for a client that found none."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from ...protocol import config
from ...protocol.environment import for_child
from ...protocol.errors import Unavailable
from ...protocol.locations import Locations, make_private_folder
from . import units
from .connection import Connection, NoDaemon, reach

_PATIENCE_SECONDS = 30
# A daemon that lost the race for the lock exits before the winner listens.
_AFTER_EXIT_SECONDS = 2
_LARGEST_LOG_BYTES = 5 << 20


def start_daemon(locations: Locations) -> Connection:
    if not config.load(locations.config, os.environ).settings.autostart:
        raise NoDaemon(
            f"no daemon is listening at {locations.socket}, and autostart is off;"
            " start one with `sessiond`, or have systemd run it with `sessions service install`"
        )
    if units.serves(locations):
        with suppress(Unavailable):
            units.systemctl("start", units.names(locations).socket)
            return reach(locations)
    return _spawn(locations)


def _spawn(locations: Locations) -> Connection:
    make_private_folder(locations.home)
    path = locations.home / "daemon.log"
    with suppress(FileNotFoundError):
        if path.stat().st_size > _LARGEST_LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
    environ = for_child(os.environ) | locations.environment(os.environ)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        start = log.tell()
        daemon = subprocess.Popen(
            [sys.executable, *units.DAEMON_ARGUMENTS],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=environ,
            start_new_session=True,
        )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(NoDaemon):
                return reach(locations)
            if daemon.poll() is not None:
                deadline = min(deadline, time.monotonic() + _AFTER_EXIT_SECONDS)
            time.sleep(0.02)
        said = os.pread(log.fileno(), 1 << 16, start).decode(errors="replace").strip().rpartition("\n")[2]
    raise Unavailable(f"the daemon did not start: {said.partition('cannot start: ')[2] or said}; see {path}")
