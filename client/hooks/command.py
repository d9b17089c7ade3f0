"""The command line that runs the hook: making one, and knowing one again."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...protocol.locations import locate

MODULE = "sessiond.client.hooks"
# -P keeps the agent's working folder, where another `sessiond` may lie, off the import path.
_PYTHON_OPTIONS = ("-P", "-m", MODULE)
# Should the program be gone, its shell's complaint and status would be shown, and Gemini CLI would refuse the prompt.
_NEVER_FAIL = "2>/dev/null || true"
_XDG_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME")


class HookCommand(NamedTuple):
    """A call of the hook. Its variables choose the store, since an agent's environment need not be the installer's."""

    python: str
    agent: str
    variables: dict[str, str]

    def words(self) -> list[str]:
        assignments = [f"{name}={value}" for name, value in self.variables.items()]
        return [self.python, *_PYTHON_OPTIONS, self.agent, *assignments]

    def for_shell(self) -> str:
        # Agents put values in place of `$NAME` before the shell sees any quotes. So the quotes end after each `$`.
        quoted = shlex.join(self.words()).replace("$", "$''")
        return f"{quoted} {_NEVER_FAIL}"


def command_for(agent: str, environ: Mapping[str, str]) -> HookCommand:
    """The command that reaches this installation, and the store that this environment chooses."""
    variables = {"SESSIOND_HOME": ""} | locate(environ).environment(environ)
    if not variables["SESSIOND_HOME"]:
        variables |= {name: environ[name] for name in _XDG_VARIABLES if os.path.isabs(environ.get(name, ""))}
    return HookCommand(sys.executable, agent, variables)


def from_words(words: list[str]) -> HookCommand | None:
    """The call of the hook that these words are, if they are one."""
    match words:
        case [python, "-P", "-m", module, agent, *rest] if module == MODULE:
            assignments = (word.partition("=") for word in rest)
            return HookCommand(python, agent, {name: value for name, equals, value in assignments if equals})
        case _:
            return None


def from_shell(line: str) -> HookCommand | None:
    try:
        return from_words(shlex.split(line))
    except ValueError:
        return None


def sessions_command(environ: Mapping[str, str]) -> str:
    """What an agent is to type to reach this store with `sessions`."""
    locations = locate(environ)
    is_on_path = any(os.access(Path(folder, "sessions"), os.X_OK) for folder in os.get_exec_path(environ))
    beside_python = Path(sys.executable).with_name("sessions")
    words = ["sessions" if is_on_path or not beside_python.exists() else str(beside_python)]
    if locations.profile:
        words += ["--profile", locations.profile]
    store = environ.get("SESSIOND_HOME")
    return (f"SESSIOND_HOME={shlex.quote(store)} " if store else "") + shlex.join(words)
