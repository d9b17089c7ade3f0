"""Where the store, the socket and the settings are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Locations(NamedTuple):
    home: Path
    socket: Path
    config: Path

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
