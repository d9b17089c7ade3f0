"""A daemon that is to be replaced: what runs it, and what it was started with."""

import os
from contextlib import suppress
from pathlib import Path

from ...protocol import config
from ...protocol.environment import for_child
from ...protocol.errors import Invalid, Unavailable
from ...protocol.locations import Locations, locate
from ...protocol.results.admin import DaemonConfig, DaemonStatus
from ...protocol.settings import DECLARED
from ...protocol.sockets import peer_pid
from .connection import Connection

_PROCESSES = Path("/proc")
# What `daemon.config` shows for a secret.
_HIDDEN = "(set)"


class OldDaemon:
    """What a running daemon says of itself, and what the system says of its process."""

    def __init__(self, daemon: Connection) -> None:
        status: DaemonStatus = daemon.call("daemon.status")
        self._config: DaemonConfig = daemon.call("daemon.config")
        self.version = status["version"]
        self.pid = status["pid"]
        self.store = status["store"]
        self.is_under_systemd = status["systemd"]
        self.config_path = Path(self._config["path"])
        # Across a container's wall or a forwarded socket, its pid would be another process's here, or none's.
        self.is_in_reach = peer_pid(daemon.socket) in (self.pid, None)
        self._home = Path(status["home"])
        self._process = _PROCESSES / str(self.pid)
        self._variables = self._read_variables()

    def _read_variables(self) -> dict[str, str] | None:
        """Read the environment that it was started with. None where the system does not show it, as on macOS."""
        try:
            entries = os.fsdecode((self._process / "environ").read_bytes()).split("\0")
        except OSError:
            return None
        return dict(entry.split("=", 1) for entry in entries if "=" in entry)

    def is_run_by_systemd(self) -> bool:
        """Tell whether it is a unit's main process. One that only inherited a unit's variables has another pid."""
        variables = self._variables or {}
        return str(self.pid) in (variables.get("SYSTEMD_EXEC_PID"), variables.get("LISTEN_PID"))

    def user_unit(self) -> str | None:
        """Name the service of the user's systemd whose main process it is, if there is one."""
        if not self.is_run_by_systemd():
            return None
        for line in (self._process / "cgroup").read_text().splitlines():
            manager, _, unit = line.rpartition("/")
            if f"/user@{os.getuid()}.service" in manager and unit.endswith(".service"):
                return unit
        return None

    def folder(self) -> Path:
        """Give its working folder, from which a relative `summarizer_command` is found."""
        with suppress(OSError):
            return (self._process / "cwd").resolve(strict=True)
        return Path("/")

    def setting_variables(self) -> dict[str, str]:
        """Give the variables from which it has settings."""
        if self._variables is not None:
            return {name: self._variables[name] for name in map(config.variable, DECLARED) if name in self._variables}
        variables: dict[str, str] = {}
        for setting in self._config["settings"]:
            if setting["source"] == "environment" and setting["value"] is not None:
                name = config.variable(setting["name"])
                variables[name] = self._own_value(name) if setting["value"] == _HIDDEN else str(setting["value"])
        return variables

    def _own_value(self, name: str) -> str:
        if not os.environ.get(name):
            raise Unavailable(f"it has {name}, which a new one would lack; run `sessions status` where that is set")
        return os.environ[name]

    def environment(self, locations: Locations) -> dict[str, str]:
        """Give its successor's environment: the same, but for what tells Python where the code is."""
        if self._variables is None:
            settings = set(map(config.variable, DECLARED))
            own = {name: value for name, value in os.environ.items() if name not in settings}
            variables = own | locations.environment(os.environ) | self.setting_variables()
        else:
            variables = {name: value for name, value in self._variables.items() if not name.startswith("PYTHON")}
            variables |= {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
        return self._for_the_same_store(for_child(variables))

    def _for_the_same_store(self, variables: dict[str, str]) -> dict[str, str]:
        if home := variables.get("SESSIOND_HOME"):
            variables["SESSIOND_HOME"] = str(self.folder() / os.path.expanduser(home))
        # `--profile` is not among the variables that it was started with. A profile's folder has its name.
        for profile in (variables.get("SESSIOND_PROFILE", ""), self._home.name, ""):
            candidate = variables | {"SESSIOND_PROFILE": profile}
            with suppress(Invalid):
                found = locate(candidate)
                if (found.home, found.config) == (self._home, self.config_path):
                    return candidate
        raise Unavailable(f"a new one would not use {self._home} with {self.config_path}; restart it yourself")
