"""The ways to replace an older daemon. Each leaves it running, and raises, unless a newer one can take its place."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from ...protocol import VERSION, config
from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from .connection import Connection, Disconnected, NoDaemon, connect_to_running
from .launch import DaemonProcess
from .managers import service_for
from .old_daemon import OldDaemon
from .service import DAEMON_COMMAND, RESTART_TIMEOUT_SECONDS, Service, run_program
from .systemd import restart_unit
from .timeouts import Timeout
from .versions import is_older, version_of

_POLL_SECONDS = 0.05
_VERSION_TIMEOUT_SECONDS = 30
# A restart that brought the same version back is not made again for so long.
_FUTILE_SECONDS = 24 * 3600
# A container ends with its first process.
_INIT_PID = 1


def connect_patiently(locations: Locations) -> Connection:
    """Connect to the daemon that is running, for calls that may have to wait for a restart."""
    return connect_to_running(locations, Timeout(locations, RESTART_TIMEOUT_SECONDS).start())


def replace(old: OldDaemon, locations: Locations) -> Connection:
    """Replace the daemon by way of whatever runs it, and connect to the new one."""
    service = service_for(locations)
    if service.is_for_this_store() and (old.is_under_systemd or service.is_running()):
        return _restart_service(service, old)
    if unit := old.user_unit():
        advice = f"have {unit} run {sys.executable}, and restart it"
        return _restart(lambda: restart_unit(unit), old, locations, advice)
    return _start_successor(old, locations)


def _restart_service(service: Service, old: OldDaemon) -> Connection:
    advice = f"`{service.install_command}` moves the service to this one"
    python = service.installed_python()
    if not (python and _has_newer_version(python, than=old.version)):
        raise Unavailable(f"its service runs {python}, which has no newer sessiond; {advice}")
    return _restart(service.restart, old, service.locations, advice)


def _restart(restart: Callable[[], None], old: OldDaemon, locations: Locations, advice: str) -> Connection:
    """Have a manager restart the daemon, with the environment that the manager gives it."""
    _check_settings(old)
    still_old = Unavailable(f"it was restarted, and is still {old.version}; {advice}")
    # Other clients of this installation would have no more luck, and must not restart it again and again.
    futile = locations.home / "upgrade.failed"
    attempt = os.fsencode(f"{old.version} to {VERSION} of {sys.executable}\n")
    with suppress(FileNotFoundError):
        if time.time() - futile.stat().st_mtime < _FUTILE_SECONDS and attempt in futile.read_bytes():
            raise still_old
    restart()
    daemon = _connect_when_up(locations)
    version = version_of(daemon)
    if not is_older(version):
        futile.unlink(missing_ok=True)
        return daemon
    if version != old.version:
        raise Unavailable(f"it was restarted, and is now {version}; {advice}")
    with open(futile, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(attempt)
    raise still_old


def _connect_when_up(locations: Locations) -> Connection:
    deadline = time.monotonic() + service_for(locations).start_seconds
    while time.monotonic() < deadline:
        with suppress(NoDaemon):
            return connect_patiently(locations)
        time.sleep(_POLL_SECONDS)
    return connect_patiently(locations)


def _start_successor(old: OldDaemon, locations: Locations) -> Connection:
    """Start a daemon with the old one's environment. It takes over the sockets, and then stops the old one itself."""
    if old.is_run_by_systemd() or old.pid == _INIT_PID or not old.is_in_reach:
        raise Unavailable(f"it is {old.version}, and its manager or container is out of reach; restart it there")
    if not config.load(locations.config, os.environ).settings.autostart:
        raise Unavailable(f"it is {old.version}, and autostart is off; restart `sessiond`, pid {old.pid}, yourself")
    if not _has_newer_version(sys.executable, than=old.version):
        raise Unavailable(f"{sys.executable} no longer has a newer sessiond; restart this program")
    _check_settings(old)
    successor = DaemonProcess(locations, old.environment(locations), old.folder(), "--replace", str(old.pid))
    return _connect_to_successor(successor, old, locations)


def _connect_to_successor(successor: DaemonProcess, old: OldDaemon, locations: Locations) -> Connection:
    """The old daemon answers until its successor has the sockets. After that, the question waits for the successor."""
    deadline = time.monotonic() + RESTART_TIMEOUT_SECONDS
    has_exited = False
    while not has_exited and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        has_exited = successor.has_exited()
        with suppress(NoDaemon, Disconnected):
            daemon = connect_patiently(locations)
            if is_older(old.version, than=version_of(daemon)):
                return daemon
    raise Unavailable(f"the new one did not start: {successor.failure()}")


def _check_settings(old: OldDaemon) -> None:
    """Refuse if config.toml was edited in a way that the daemon has not taken, and a new one would trip over."""
    chosen = config.load(old.config_path, old.setting_variables()).settings.store
    if chosen != old.store:
        problem = f'store is now "{chosen}", but the sessions are in "{old.store}"'
        raise Unavailable(f"{problem}; `sessions migrate --to {chosen}` copies them")


def _has_newer_version(python: str, than: str) -> bool:
    """Tell whether the daemon that this Python would start now is newer."""
    _, *arguments = DAEMON_COMMAND
    try:
        installed = run_program(python, *arguments, "--version", timeout=_VERSION_TIMEOUT_SECONDS)
    except Unavailable:
        return False
    return is_older(than, than=installed.removeprefix("sessiond ").strip())
