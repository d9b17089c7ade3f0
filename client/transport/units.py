"""The systemd user units, with this installation's paths in them."""

import os
import re
import sys
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import Invalid
from ...protocol.locations import Locations, xdg_folder
from .service import DAEMON_COMMAND, require_nameable, store_environment

_MAX_SOCKET_PATH_BYTES = 107
# systemd refuses a program whose path has a quote or a backslash. It expands `$` in the name that it passes to the
# program, from which Python finds its packages. A shell takes any path as an argument, and is replaced by the program.
_NEEDS_SHELL = r"""["'\\$]"""
_THROUGH_SHELL = """/bin/sh -c 'exec "$$@"' sh """


class Names(NamedTuple):
    """The file names of one store's two units."""

    socket: str
    service: str


def names(locations: Locations) -> Names:
    """Name the units.

    Each profile is an instance, with files of its own, since each may have been installed from another place.
    """
    stem = f"sessiond@{locations.profile}" if locations.profile else "sessiond"
    return Names(f"{stem}.socket", f"{stem}.service")


def folder() -> Path:
    return xdg_folder(os.environ, "XDG_CONFIG_HOME", ".config") / "systemd" / "user"


def _escape(text: str) -> str:
    """Keep systemd from expanding specifiers in the text."""
    require_nameable(text, "a unit file")
    return text.replace("%", "%%")


def _quote(text: str) -> str:
    escaped = _escape(text).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def _unescape_quoted(text: str) -> str:
    """Undo `_quote`, given what is between the quotes."""
    return re.sub(r"\\(.)", r"\1", text).replace("%%", "%")


def _listen_line(locations: Locations) -> str:
    return f"ListenStream={_escape(str(locations.socket))}"


def _template(name: str) -> str:
    return files("sessiond.systemd").joinpath(name).read_text()


def _render_service(locations: Locations) -> str:
    python, *arguments = DAEMON_COMMAND
    shell = _THROUGH_SHELL if re.search(_NEEDS_SHELL, python) else ""
    program = _quote(python).replace("$", "$$")
    lines = [f"ExecStart={shell}{program} {' '.join(arguments)}"]
    for name, value in store_environment(locations).items():
        lines.append("Environment=" + _quote(f"{name}={value}"))
    text = _template("sessiond.service").replace("=sessiond.socket", f"={names(locations).socket}")
    # The comment above the template's ExecStart goes with it.
    return re.sub(r"(?m)^#.*\nExecStart=.*", lambda _: "\n".join(lines), text)


def _render_socket(locations: Locations) -> str:
    return re.sub(r"(?m)^ListenStream=.*", lambda _: _listen_line(locations), _template("sessiond.socket"))


def render(locations: Locations) -> dict[str, str]:
    """Return each unit's text, by its name."""
    if len(os.fsencode(locations.socket)) > _MAX_SOCKET_PATH_BYTES:
        raise Invalid(
            f"systemd cannot listen at {locations.socket}, which is over {_MAX_SOCKET_PATH_BYTES} bytes;"
            " shorten SESSIOND_HOME"
        )
    unit_names = names(locations)
    return {unit_names.service: _render_service(locations), unit_names.socket: _render_socket(locations)}


def are_installed_for(locations: Locations) -> bool:
    """Tell whether units are installed, and are for this store."""
    try:
        socket_unit = (folder() / names(locations).socket).read_text("utf-8", "replace")
        return _listen_line(locations) in socket_unit.split("\n")
    except (OSError, Invalid):
        return False


def installed_python(locations: Locations) -> str | None:
    """Return the program that the installed service runs, or None if its unit cannot be read."""
    try:
        service_unit = (folder() / names(locations).service).read_text("utf-8", "replace")
    except OSError:
        return None
    match = re.search(rf'(?m)^ExecStart=(?:{re.escape(_THROUGH_SHELL)})?"((?:\\.|[^"])*)"', service_unit)
    return _unescape_quoted(match[1]).replace("$$", "$") if match else sys.executable
