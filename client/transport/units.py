"""The systemd user units, with this installation's paths in them."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import Invalid, Unavailable
from ...protocol.locations import Locations, xdg_folder

# -P keeps the working folder, where another `sessiond` may lie, off the import path.
DAEMON_ARGUMENTS = ("-P", "-m", "sessiond.daemon")


class Names(NamedTuple):
    socket: str
    service: str


def names(locations: Locations) -> Names:
    """Each profile is an instance, with files of its own, since each may have been installed from another place."""
    stem = f"sessiond@{locations.profile}" if locations.profile else "sessiond"
    return Names(f"{stem}.socket", f"{stem}.service")


def folder() -> Path:
    return xdg_folder(os.environ, "XDG_CONFIG_HOME", ".config") / "systemd" / "user"


def _literal(text: str) -> str:
    if re.search(r"[\x00-\x1f]", text):
        raise Invalid(f"a unit file cannot name {text!r}, which has a control character")
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _listen_line(locations: Locations) -> str:
    return f"ListenStream={_literal(str(locations.socket))}"


def render(locations: Locations) -> dict[str, str]:
    """Each unit's text, by its name."""
    if len(os.fsencode(locations.socket)) > 107:
        raise Invalid(f"systemd cannot listen at {locations.socket}, which is over 107 bytes; shorten SESSIOND_HOME")
    # The manager does not have this shell's environment, so the unit carries what chose the store.
    environment = locations.environment(os.environ)
    if "SESSIOND_HOME" not in environment:
        for variable, default in (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")):
            environment[variable] = str(xdg_folder(os.environ, variable, default))
    start = [f"ExecStart={_quoted(sys.executable)} {' '.join(DAEMON_ARGUMENTS)}"]
    start += [f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()]
    service, socket = (
        files("sessiond.systemd").joinpath(f"sessiond.{kind}").read_text() for kind in ("service", "socket")
    )
    own = names(locations)
    service = service.replace("=sessiond.socket", f"={own.socket}")
    return {
        own.service: re.sub(r"(?m)^#.*\nExecStart=.*", lambda _: "\n".join(start), service),
        own.socket: re.sub(r"(?m)^ListenStream=.*", lambda _: _listen_line(locations), socket),
    }


def serves(locations: Locations) -> bool:
    """Whether the installed units are for this store."""
    try:
        return _listen_line(locations) in (folder() / names(locations).socket).read_text().splitlines()
    except (OSError, Invalid):
        return False


def is_outdated(locations: Locations) -> bool:
    """Whether installed units name another store, or a Python that is gone."""
    paths = [folder() / name for name in names(locations)]
    if not any(path.exists() for path in paths):
        return False
    with suppress(OSError):
        found = re.search(r'(?m)^ExecStart="((?:\\.|[^"])*)"', paths[1].read_text())
        python = re.sub(r"\\(.)", r"\1", found[1]).replace("%%", "%") if found else sys.executable
        return not (serves(locations) and os.access(python, os.X_OK))
    return True


def systemctl(*arguments: str) -> str:
    command = ["systemctl", "--user", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    except OSError:
        raise Unavailable("there is no systemctl here") from None
    if done.returncode:
        raise Unavailable(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
