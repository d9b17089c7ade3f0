"""Running the daemon under macOS's launchd, as a LaunchAgent."""

import os
import plistlib
import time
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations, locate
from . import daemon_log
from .service import DAEMON_COMMAND, Service, require_nameable, run_program, store_environment, succeeds

# For how long launchd lets the daemon finish its work before it kills it. It is systemd's default.
_EXIT_TIMEOUT_SECONDS = 90
_UNLOAD_TIMEOUT_SECONDS = _EXIT_TIMEOUT_SECONDS + 10
_POLL_SECONDS = 0.1


class LaunchAgent(Service):
    """A job of the user's login session. It has no socket of launchd's, so a client that finds no daemon starts it."""

    manager = "launchd"
    # launchd starts a job at most once in 10 seconds.
    start_seconds = 20

    def __init__(self, locations: Locations) -> None:
        self._label = f"local.sessiond.{locations.profile}" if locations.profile else "local.sessiond"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._label}"
        self._path = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"
        super().__init__(locations, self._path.parent, (self._path.name,))

    def render(self) -> dict[str, bytes]:
        log = str(daemon_log.path_of(self.locations))
        environment = store_environment(self.locations)
        for text in (*DAEMON_COMMAND, *environment.values(), log):
            require_nameable(text, "a LaunchAgent")
        job = {
            "Label": self._label,
            "ProgramArguments": DAEMON_COMMAND,
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            # It is started again after a failure, and not after `sessions stop`.
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": _EXIT_TIMEOUT_SECONDS,
            "Umask": 0o077,
            "StandardOutPath": log,
            "StandardErrorPath": log,
        }
        return {self._path.name: plistlib.dumps(job)}

    def write(self) -> None:
        super().write()
        # launchd refuses a file that others can write.
        self._path.chmod(0o644)
        daemon_log.open_log(self.locations).close()

    def _installed_job(self) -> dict[str, Any]:
        """Read the installed job. It is empty if there is none that can be read."""
        try:
            return dict(plistlib.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError, ExpatError):
            return {}

    def is_for_this_store(self) -> bool:
        environment = self._installed_job().get("EnvironmentVariables")
        return environment is not None and locate(environment).home == self.locations.home

    def installed_python(self) -> str | None:
        return next(iter(self._installed_job().get("ProgramArguments", ())), None)

    def has_manager(self) -> bool:
        return succeeds("launchctl", "print", self._domain)

    def _is_loaded(self) -> bool:
        # Only the exit status is used: the manual says that the output is no API.
        return succeeds("launchctl", "print", self._target)

    def prepare(self) -> None:
        # It fails if the user has no login session, as over ssh.
        run_program("launchctl", "print", self._domain)
        self.stop_if_active()

    def enable(self) -> None:
        # A job that was once disabled cannot be loaded.
        run_program("launchctl", "enable", self._target)
        self.start()

    def disable(self) -> None:
        self.stop_if_active()

    def start(self) -> None:
        daemon_log.open_log(self.locations).close()
        if self._is_loaded():
            run_program("launchctl", "kickstart", self._target)
        else:
            run_program("launchctl", "bootstrap", self._domain, str(self._path))

    def begin_stop(self) -> bool:
        return succeeds("launchctl", "bootout", self._target)

    def stop_if_active(self) -> bool:
        if not self._is_loaded():
            return False
        # `bootout` may return, even with an error, while the daemon is still stopping. Until then `bootstrap` fails.
        succeeds("launchctl", "bootout", self._target)
        deadline = time.monotonic() + _UNLOAD_TIMEOUT_SECONDS
        while self._is_loaded():
            if time.monotonic() > deadline:
                raise Unavailable(f"`launchctl bootout {self._target}` did not unload it")
            time.sleep(_POLL_SECONDS)
        return True

    def is_running(self) -> bool:
        return self._is_loaded()

    def restart(self) -> None:
        self.stop_if_active()
        self.start()

    def states(self) -> dict[str, dict[str, str]]:
        return {self._path.name: {"active": "loaded" if self._is_loaded() else "not loaded"}}

    def log_advice(self) -> str:
        return f"{daemon_log.path_of(self.locations)} has the log."
