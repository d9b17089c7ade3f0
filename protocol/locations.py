"""Where the store, the socket and the settings are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .errors import Invalid

_DEFAULT_PROFILE = "default"


class Locations(NamedTuple):
    home: Path
    socket: Path
    config: Path
    profile: str | None = None

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The variables that lead a process here, where `environ` has the folders that it would go by."""
        profile = {"SESSIOND_PROFILE": self.profile or _DEFAULT_PROFILE}
        if not environ.get("SESSIOND_HOME") and locate({**environ, **profile}) == self:
            return profile
        return profile | {"SESSIOND_HOME": str(self.home.parents[1] if self.profile else self.home)}

    @property
    def spare_socket(self) -> Path:
        """For when the runtime folder is unknown, as under cron, or gone, as after a logout."""
        return self.home / "sessiond.sock"

    @property
    def lock(self) -> Path:
        return self.home / "sessiond.lock"


def xdg_folder(environ: Mapping[str, str], variable: str, default: str) -> Path:
    # The XDG specification has an empty or relative value ignored.
    value = environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path(environ.get("HOME") or Path.home()) / default


def locate(environ: Mapping[str, str] = os.environ) -> Locations:
    home, socket, config, _ = usual = _without_profile(environ)
    if (name := environ.get("SESSIOND_PROFILE") or _DEFAULT_PROFILE) == _DEFAULT_PROFILE:
        return usual
    # It becomes the name of a folder, on file systems that ignore case too, and of a systemd instance.
    if len(name) > 32 or name[0] == "-" or name.strip("abcdefghijklmnopqrstuvwxyz0123456789_-"):
        raise Invalid(f"profile: a name has up to 32 of a-z, 0-9, _ and -, and does not begin with -: {name[:60]!r}")
    own = Path("profiles", name)
    return Locations(home / own, socket.parent / own / socket.name, config.parent / own / config.name, name)


def _without_profile(environ: Mapping[str, str]) -> Locations:
    if chosen := environ.get("SESSIOND_HOME"):
        home = Path(chosen).expanduser().absolute()
        return Locations(home, home / "sessiond.sock", home / "config.toml")
    home = xdg_folder(environ, "XDG_DATA_HOME", ".local/share") / "sessiond"
    runtime = environ.get("XDG_RUNTIME_DIR", "")
    socket_folder = Path(runtime) / "sessiond" if os.path.isabs(runtime) else home
    config_folder = xdg_folder(environ, "XDG_CONFIG_HOME", ".config") / "sessiond"
    return Locations(home, socket_folder / "sessiond.sock", config_folder / "config.toml")


def make_private_folder(folder: Path) -> None:
    """Create a folder and its missing parents, each 0700."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
