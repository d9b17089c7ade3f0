"""The service that starts a store's daemon at login, whichever manager runs it."""

import os
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import Invalid, Unavailable
from ...protocol.locations import Locations, xdg_folder
from .timeouts import chosen_timeout

# -P keeps the working folder, where another `sessiond` may lie, off the import path.
DAEMON_COMMAND = (sys.executable, "-P", "-m", "sessiond.daemon")
_QUESTION_TIMEOUT_SECONDS = 5
# A manager gives a daemon 90 seconds to stop, and as many to start.
RESTART_TIMEOUT_SECONDS = 200
_PROGRAM_TIMEOUT_SECONDS = 40
# `subprocess` cannot wait for ever but by having no timeout, nor for a month.
_LONGEST_TIMEOUT_SECONDS = 86_400


class Fault(NamedTuple):
    """What is wrong with an installed service, and what to do."""

    problem: str
    advice: str


class Service(ABC):
    """One store's service. A method that needs the manager raises `Unavailable` if that fails. A question says no."""

    # The manager's name.
    manager: str
    # How long after `start` it may take until a client can connect.
    start_seconds: float

    def __init__(self, locations: Locations, folder: Path, names: tuple[str, ...]) -> None:
        """`names` are those of its files in `folder`."""
        self.locations = locations
        self.folder = folder
        self.names = names

    @property
    def install_command(self) -> str:
        profile = f" --profile {self.locations.profile}" if self.locations.profile else ""
        return f"sessions{profile} service install"

    # Its files

    @abstractmethod
    def render(self) -> dict[str, bytes]:
        """Return each file's contents, by its name."""

    @abstractmethod
    def is_for_this_store(self) -> bool:
        """Tell whether it is installed, and for this store."""

    @abstractmethod
    def installed_python(self) -> str | None:
        """Return the program that the installed files run, or None if they cannot be read."""

    def existing_files(self) -> list[Path]:
        return [self.folder / name for name in self.names if (self.folder / name).exists()]

    def write(self) -> None:
        rendered = self.render()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, contents in rendered.items():
            (self.folder / name).write_bytes(contents)

    def is_outdated(self) -> bool:
        """Tell whether installed files are incomplete, or name another store or a Python that is gone."""
        if not self.existing_files():
            return False
        python = self.installed_python()
        return not (self.is_for_this_store() and python and os.access(python, os.X_OK))

    def fault(self) -> Fault | None:
        if not self.is_outdated():
            return None
        return Fault(
            f"the service's files in {self.folder} are incomplete, or are for another store or a Python that is gone",
            f"`{self.install_command}` writes them anew",
        )

    def starts_at_login(self) -> bool:
        return self.is_for_this_store() and not self.is_outdated()

    # Its manager

    @abstractmethod
    def has_manager(self) -> bool:
        """Tell whether the manager is there, and answers."""

    @abstractmethod
    def prepare(self) -> None:
        """Have the manager forget the files as they were, and stop what it ran by them."""

    @abstractmethod
    def enable(self) -> None:
        """Start it now, and at each login."""

    @abstractmethod
    def disable(self) -> None:
        """Stop it, before its files are removed."""

    def remove(self) -> None:
        for path in self.existing_files():
            path.unlink()

    @abstractmethod
    def start(self) -> None:
        """Start it for a client that is about to connect."""

    @abstractmethod
    def begin_stop(self) -> bool:
        """Have the manager stop the daemon and not restart it. It does not wait, and tells whether it could."""

    @abstractmethod
    def stop_if_active(self) -> bool:
        """Stop it so that the manager does not start it again, and tell whether it was active."""

    def resume(self) -> None:
        """Undo `stop_if_active`."""
        self.start()

    @abstractmethod
    def is_running(self) -> bool:
        """Tell whether the manager is running the daemon, as far as it says."""

    @abstractmethod
    def restart(self) -> None:
        """Have the manager stop the daemon in good order, and start it anew."""

    @abstractmethod
    def states(self) -> dict[str, dict[str, str]]:
        """Return what the manager says of each file, by its name."""

    @abstractmethod
    def log_advice(self) -> str:
        """Return a sentence that says where the daemon's log is."""


def store_environment(locations: Locations) -> dict[str, str]:
    """Return the variables that chose the store. A service carries them, since its manager lacks this shell's."""
    environment = locations.environment(os.environ)
    if "SESSIOND_HOME" not in environment:
        environment["XDG_DATA_HOME"] = str(xdg_folder(os.environ, "XDG_DATA_HOME", ".local/share"))
        environment["XDG_CONFIG_HOME"] = str(xdg_folder(os.environ, "XDG_CONFIG_HOME", ".config"))
    return environment


def require_nameable(text: str, kind_of_file: str) -> None:
    """Refuse a path or a variable that a manager would refuse in its file, or would read as another."""
    for character in text:
        code = ord(character)
        is_control = code < 0x20 or code == 0x7F
        is_surrogate = 0xD800 <= code <= 0xDFFF
        is_noncharacter = 0xFDD0 <= code <= 0xFDEF or code & 0xFFFF >= 0xFFFE
        if is_control or is_surrogate or is_noncharacter:
            cause = "has a control character" if is_control else "is not valid UTF-8"
            raise Invalid(f"{kind_of_file} cannot name {text!r}, which {cause}; use a folder with another name")


def run_program(*command: str, timeout: float | None = None, environment: dict[str, str] | None = None) -> str:
    """Run one of a manager's programs and return its output. Raises `Unavailable` if it fails, or hangs."""
    timeout = min(timeout or chosen_timeout() or _PROGRAM_TIMEOUT_SECONDS, _LONGEST_TIMEOUT_SECONDS)
    try:
        process = subprocess.run(
            command,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            check=False,
            timeout=timeout,
            env=environment,
        )
    except OSError as error:
        if error.errno is None:
            raise
        raise Unavailable(f"there is no {command[0]} here") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"`{' '.join(command)}` did not answer within {timeout:g} s") from None
    if process.returncode:
        raise Unavailable(f"`{' '.join(command)}` failed: {process.stderr.strip()}")
    return process.stdout


def succeeds(*command: str, environment: dict[str, str] | None = None) -> bool:
    """Put a quick question to a manager. One that hangs or is missing says no."""
    try:
        run_program(*command, timeout=_QUESTION_TIMEOUT_SECONDS, environment=environment)
    except Unavailable:
        return False
    return True
