"""How an agent's hooks stand: whether they are there, and whether they can work."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TypedDict

from ...protocol.errors import SessiondError
from ...protocol.locations import locate
from ...protocol.results.agents import Place
from .command import MODULE, HookCommand
from .files import read_file
from .setups import Setup

_IMPORT_TIMEOUT_SECONDS = 10


class HookStatus(TypedDict):
    """One agent's hooks. `followed` and `trusted` are None where they cannot be known, or do not apply."""

    agent: str
    path: str
    installed: bool
    followed: bool | None
    trusted: bool | None
    problems: list[str]


def status_of(setup: Setup, followed: Sequence[Place] | None) -> HookStatus:
    """Look at one agent's hooks. `followed` is None if the daemon cannot be asked."""
    status: HookStatus = {
        "agent": setup.name,
        "path": str(setup.path),
        "installed": False,
        "followed": None if followed is None or setup.is_context_engine else is_followed(setup, followed),
        "trusted": None,
        "problems": [],
    }
    try:
        text = read_file(setup.path) or ""
        command = setup.installed_command(text)
        if command is None:
            return status
        status["installed"] = True
        status["trusted"] = setup.is_trusted(text)
        status["problems"] += [*_problems_of_command(setup, text, command), *setup.obstacles(text)]
    except (SessiondError, OSError) as error:
        status["problems"].append(f"{setup.path} cannot be used: {cause_of(error)}")
        return status
    if status["trusted"] is False:
        status["problems"].append("Codex skips the hooks until you trust them: start `codex`, and type /hooks")
    if status["followed"] is False:
        status["problems"].append(
            f"it is not followed, so it is told nothing; `sessions follow {setup.name}` mends that"
        )
    return status


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def is_followed(setup: Setup, followed: Sequence[Place]) -> bool:
    """Whether any of the agent's transcripts are. A user who follows only some projects' has chosen so."""
    folders = [Path(os.path.realpath(folder)) for folder in setup.agent.folders(os.environ)]
    places = [Path(os.path.realpath(place["path"])) for place in followed]
    return any(place.is_relative_to(folder) or folder.is_relative_to(place) for place in places for folder in folders)


def _problems_of_command(setup: Setup, text: str, command: HookCommand) -> list[str]:
    mend = f"`sessions hooks install {setup.name}`"
    if not _has_sessiond(command.python):
        return [f"its program is gone: {command.python} does not run sessiond; {mend} mends that"]
    store = locate({**os.environ, **command.variables}).home
    if store != locate().home:
        return [f"it is for another store, {store}; {mend} moves it to this one"]
    if setup.with_hook(text, command) != text:
        return [f"it is incomplete, or another version's; {mend} mends that"]
    return []


@cache
def _has_sessiond(python: str) -> bool:
    try:
        trial = [python, "-P", "-c", f"import {MODULE}.answer"]
        return not subprocess.run(trial, input=b"", capture_output=True, timeout=_IMPORT_TIMEOUT_SECONDS).returncode
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return False
