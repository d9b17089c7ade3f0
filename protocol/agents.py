"""The coding agents whose transcripts are read, and where each keeps them.

An agent's row here is all that clients know of it. The rest is in storage/agents/builtin/<name>/.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .limits import CONFIG_BYTES


class HomeVariable(NamedTuple):
    """An environment variable that moves an agent's home."""

    name: str
    # The home, relative to the folder that the variable names.
    subfolder: str = ""


class Agent(NamedTuple):
    """A coding agent: its names, where it keeps transcripts, and how to make it resume one."""

    # With underscores for its hyphens, also the name of its folder in storage/agents/builtin/.
    name: str
    label: str
    # Relative to the user's home.
    default_home: str
    # Relative to the agent's home. A database stands here like a folder.
    transcript_folders: tuple[str, ...]
    # What comes between its program and a conversation's id, in the command that resumes it.
    resume_arguments: tuple[str, ...] = ()
    # The first that is set wins.
    home_variables: tuple[HomeVariable, ...] = ()
    # The variable that makes it keep the transcripts of all projects in one folder.
    flat_folder_variable: str | None = None
    # The setting that does so where that variable is not set. It is in settings.json.
    flat_folder_setting: str | None = None
    # The folder in a project whose settings.json overrides the one in the agent's home.
    project_settings_folder: str | None = None
    # Whether its conversations can be reopened, and others moved to it. Its spec must then have a writer.
    is_move_target: bool = False
    # The name of its program, if that is not `name`.
    program_name: str | None = None
    # The variable that gives it another database, by a path that is absolute or relative to its home.
    database_variable: str | None = None

    @property
    def program(self) -> str:
        return self.program_name or self.name

    def home(self, environ: Mapping[str, str]) -> Path:
        """The folder in which the agent keeps its settings and data."""
        for variable in self.home_variables:
            if folder := _folder_in_variable(environ, variable.name):
                return folder / variable.subfolder
        return _user_home(environ) / self.default_home

    def settings(self, environ: Mapping[str, str], cwd: str | None = None) -> dict[str, Any]:
        """What the agent's settings.json says, with that of the project in `cwd` on top."""
        settings = _settings_in(self.home(environ))
        if cwd and self.project_settings_folder:
            settings |= _settings_in(Path(cwd, self.project_settings_folder))
        return settings

    def flat_folder(self, environ: Mapping[str, str], cwd: str | None = None) -> Path | None:
        """The one folder for all its transcripts, if it has been given one. One within a project needs a `cwd`."""
        if self.flat_folder_variable and (folder := _folder_in_variable(environ, self.flat_folder_variable)):
            return folder
        setting = self.settings(environ, cwd).get(self.flat_folder_setting) if self.flat_folder_setting else None
        if not setting or not isinstance(setting, str):
            return None
        folder = Path(cwd or "") / _with_home_expanded(environ, setting)
        return Path(os.path.normpath(folder)) if folder.is_absolute() else None

    def chosen_database(self, environ: Mapping[str, str]) -> Path | None:
        """The database that it has been given in place of its usual one."""
        path = environ.get(self.database_variable) if self.database_variable else None
        return self.home(environ) / path if path else None

    def folders(self, environ: Mapping[str, str]) -> list[Path]:
        """All the folders in which the agent keeps transcripts."""
        home = self.home(environ)
        usual = [home / name for name in self.transcript_folders]
        chosen = self.flat_folder(environ) or self.chosen_database(environ)
        if chosen and chosen not in usual:
            return [chosen, *usual]
        return usual

    def is_installed(self, environ: Mapping[str, str]) -> bool:
        return self.home(environ).is_dir() or any(folder.is_dir() for folder in self.folders(environ))


_ROWS = (
    Agent(
        name="claude",
        label="Claude Code",
        default_home=".claude",
        transcript_folders=("projects",),
        resume_arguments=("--resume",),
        home_variables=(HomeVariable("CLAUDE_CONFIG_DIR"),),
        is_move_target=True,
    ),
    Agent(
        name="codex",
        label="Codex",
        default_home=".codex",
        transcript_folders=("sessions", "archived_sessions"),
        resume_arguments=("resume",),
        home_variables=(HomeVariable("CODEX_HOME"),),
        is_move_target=True,
    ),
    Agent(
        name="gemini",
        label="Gemini CLI",
        default_home=".gemini",
        transcript_folders=("tmp",),
        resume_arguments=("-r",),
        home_variables=(HomeVariable("GEMINI_CLI_HOME", ".gemini"),),
        is_move_target=True,
    ),
    Agent(
        name="pi",
        label="pi",
        default_home=".pi/agent",
        transcript_folders=("sessions",),
        resume_arguments=("--session",),
        home_variables=(HomeVariable("PI_CODING_AGENT_DIR"),),
        flat_folder_variable="PI_CODING_AGENT_SESSION_DIR",
        flat_folder_setting="sessionDir",
        project_settings_folder=".pi",
        is_move_target=True,
    ),
    Agent(
        name="opencode",
        label="opencode",
        default_home=".local/share/opencode",
        # Not its whole home, which also has checkouts of the user's projects. The last has what is written for it.
        transcript_folders=("opencode.db", "storage/session", "from-sessiond"),
        resume_arguments=("-s",),
        home_variables=(HomeVariable("XDG_DATA_HOME", "opencode"),),
        is_move_target=True,
        database_variable="OPENCODE_DB",
    ),
    Agent(
        name="copilot-cli",
        label="Copilot CLI",
        default_home=".copilot",
        transcript_folders=("session-state",),
        home_variables=(HomeVariable("COPILOT_HOME"),),
        is_move_target=True,
        program_name="copilot",
    ),
    Agent(
        name="openclaw",
        label="OpenClaw",
        default_home=".openclaw",
        transcript_folders=("agents",),
        resume_arguments=("tui", "--session"),
        home_variables=(HomeVariable("OPENCLAW_STATE_DIR"), HomeVariable("OPENCLAW_HOME", ".openclaw")),
    ),
)
AGENTS: dict[str, Agent] = {agent.name: agent for agent in _ROWS}
MOVE_TARGETS = tuple(agent.name for agent in _ROWS if agent.is_move_target)

# Requests are validated against these. A type checker cannot compute a `Literal`, so it takes any string.
if TYPE_CHECKING:
    AgentName = str
    Target = str
else:
    AgentName = Literal[tuple(AGENTS)]
    Target = Literal[MOVE_TARGETS]


def agent_named(name: str) -> Agent | None:
    """The agent that has this name, label, program or package name, such as `claude-code`."""
    normalized = name.lower().replace("-", " ")
    for agent in AGENTS.values():
        if normalized in (agent.name, agent.label.lower(), agent.program):
            return agent
    return None


def folder_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that the daemon needs to find the agents as this process does. Under systemd it has none."""
    names = [agent.flat_folder_variable for agent in AGENTS.values() if agent.flat_folder_variable]
    names += [variable.name for agent in AGENTS.values() for variable in agent.home_variables]
    variables = {"HOME": str(_user_home(environ))}
    for name in names:
        if folder := _folder_in_variable(environ, name):
            variables[name] = str(folder)
    for agent in AGENTS.values():
        if agent.database_variable and (database := agent.chosen_database(environ)):
            variables[agent.database_variable] = str(database)
    return variables


def _user_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def _folder_in_variable(environ: Mapping[str, str], variable: str) -> Path | None:
    """The absolute folder that the variable names, if it is set."""
    value = environ.get(variable)
    if not value:
        return None
    return Path(os.path.abspath(_with_home_expanded(environ, value)))


def _with_home_expanded(environ: Mapping[str, str], path: str) -> Path:
    first, _, rest = path.partition("/")
    return _user_home(environ) / rest if first == "~" else Path(path)


def _settings_in(folder: Path) -> dict[str, Any]:
    """The object in the folder's settings.json. It is empty if that cannot be read, as it is to the agent."""
    try:
        path = folder / "settings.json"
        is_readable = path.is_file() and path.stat().st_size <= CONFIG_BYTES
        return {**json.loads(path.read_bytes())} if is_readable else {}
    except (OSError, ValueError, TypeError, RecursionError):
        return {}
