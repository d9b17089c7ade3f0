"""Where the store, the socket and the settings are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .errors import Invalid

_DEFAULT_PROFILE = "default"
_PROFILE_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")

# The values of the setting `store`. `storage/log/backends.py` has a backend for each.
STORES = ("files", "sqlite", "postgres")


class Locations(NamedTuple):
    """The paths of one profile: its store's folder, its socket and its config.toml."""

    home: Path
    socket: Path
    config: Path
    # None for the default profile.
    profile: str | None = None

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Give the variables that make a process use these locations, if `environ` is the rest of its environment."""
        profile = {"SESSIOND_PROFILE": self.profile or _DEFAULT_PROFILE}
        if not environ.get("SESSIOND_HOME") and locate({**environ, **profile}) == self:
            return profile
        # A profile's store is profiles/NAME in the default one.
        default_home = self.home.parents[1] if self.profile else self.home
        return profile | {"SESSIOND_HOME": str(default_home)}

    @property
    def fallback_socket(self) -> Path:
        """A second socket, for when the runtime folder is unknown, as under cron, or gone, as after a logout."""
        return self.home / "sessiond.sock"

    @property
    def lock(self) -> Path:
        return self.home / "sessiond.lock"


def xdg_folder(environ: Mapping[str, str], variable: str, default: str) -> Path:
    """Give the folder that an XDG variable names, or else `default` under the user's home."""
    value = environ.get(variable, "")
    # The XDG specification has an empty or relative value ignored.
    if os.path.isabs(value):
        return Path(value)
    return Path(environ.get("HOME") or Path.home()) / default


def locate(environ: Mapping[str, str] = os.environ) -> Locations:
    """Find the locations of the profile that the environment chooses."""
    default = _without_profile(environ)
    name = environ.get("SESSIOND_PROFILE") or _DEFAULT_PROFILE
    if name == _DEFAULT_PROFILE:
        return default
    # It becomes the name of a folder, on file systems that ignore case too, and of a systemd instance.
    if len(name) > 32 or name.startswith("-") or not _PROFILE_CHARACTERS.issuperset(name):
        raise Invalid(f"profile: a name has up to 32 of a-z, 0-9, _ and -, and does not begin with -: {name[:60]!r}")
    subfolder = Path("profiles", name)
    return Locations(
        home=default.home / subfolder,
        socket=default.socket.parent / subfolder / default.socket.name,
        config=default.config.parent / subfolder / default.config.name,
        profile=name,
    )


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
