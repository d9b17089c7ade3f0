"""Running the daemon under the user's systemd: as an installed service, or in a scope of its own."""

import secrets
from contextlib import suppress

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from . import units
from .service import RESTART_TIMEOUT_SECONDS, Fault, Service, run_program, succeeds

_SYSTEMCTL = ("systemctl", "--user")


def _systemctl(*arguments: str) -> str:
    return run_program(*_SYSTEMCTL, *arguments)


def restart_unit(unit: str) -> None:
    """Restart a service. A socket that activates it goes on listening, so its clients wait."""
    run_program(*_SYSTEMCTL, "restart", unit, timeout=RESTART_TIMEOUT_SECONDS)


class SystemdService(Service):
    """A user service, and the socket that activates it."""

    manager = "systemd"
    start_seconds = 0

    def __init__(self, locations: Locations) -> None:
        self._units = units.names(locations)
        super().__init__(locations, units.folder(), self._units)

    def render(self) -> dict[str, bytes]:
        return {name: text.encode() for name, text in units.render(self.locations).items()}

    def is_for_this_store(self) -> bool:
        return units.are_installed_for(self.locations)

    def installed_python(self) -> str | None:
        return units.installed_python(self.locations)

    def fault(self) -> Fault | None:
        if fault := super().fault():
            return fault
        service = self._units.service
        with suppress(Unavailable):
            if self.is_for_this_store() and _state_of(service)["active"] == "failed":
                advice = f"see `journalctl --user -u {service}`, then `{self.install_command}`"
                return Fault(f"{service} has failed", advice)
        return None

    def starts_at_login(self) -> bool:
        return super().starts_at_login() and succeeds(*_SYSTEMCTL, "is-enabled", self._units.service)

    def has_manager(self) -> bool:
        return succeeds(*_SYSTEMCTL, "show", "--property=Version")

    def prepare(self) -> None:
        _systemctl("daemon-reload")
        _systemctl("stop", *self._units)

    def enable(self) -> None:
        _systemctl("enable", "--now", *self._units)

    def disable(self) -> None:
        _systemctl("disable", "--now", *(path.name for path in self.existing_files()))

    def remove(self) -> None:
        super().remove()
        with suppress(Unavailable):
            _systemctl("daemon-reload")

    def start(self) -> None:
        _systemctl("start", self._units.socket)

    def resume(self) -> None:
        _systemctl("start", *self._units)

    def begin_stop(self) -> bool:
        return succeeds(*_SYSTEMCTL, "stop", "--no-block", self._units.service)

    def stop_if_active(self) -> bool:
        if not succeeds(*_SYSTEMCTL, "is-active", self._units.socket):
            return False
        _systemctl("stop", *self._units)
        return True

    def is_running(self) -> bool:
        return succeeds(*_SYSTEMCTL, "is-active", self._units.service)

    def restart(self) -> None:
        restart_unit(self._units.service)

    def states(self) -> dict[str, dict[str, str]]:
        return {name: _state_of(name) for name in self._units}

    def log_advice(self) -> str:
        return f"`journalctl --user -u {self._units.service.removesuffix('.service')}` has the log."


def _state_of(unit: str) -> dict[str, str]:
    properties: dict[str, str] = {}
    for line in _systemctl("show", "--property=ActiveState,UnitFileState", unit).splitlines():
        key, _, value = line.partition("=")
        properties[key] = value
    return {"active": properties.get("ActiveState", "unknown"), "enabled": properties.get("UnitFileState", "unknown")}


def own_scope(locations: Locations, environment: dict[str, str]) -> list[str]:
    """Return what to put before a command for it to run in a unit of its own. It is empty where that cannot be done.

    Without one, a daemon is in its caller's cgroup, and is killed when the caller's unit stops. It is a scope and no
    service, so that it inherits the caller's environment and output, and no secret is on a command line.
    """
    in_scope = ["systemd-run", "--user", "--scope", "--quiet", "--collect"]
    if not succeeds(*in_scope, "--", "true", environment=environment):
        return []
    # Several stores have daemons, and several clients may start one at once.
    unit = f"sessiond-{locations.profile or 'default'}-{secrets.token_hex(4)}.scope"
    return [*in_scope, f"--unit={unit}", "--description=sessiond, started by a client", "--"]
