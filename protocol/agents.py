"""The coding agents whose transcripts are read, and where each keeps them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

AgentName = Literal["claude", "codex", "gemini", "pi", "openclaw"]
Target = Literal["claude", "codex", "gemini", "pi"]


class Agent(NamedTuple):
    # Also that of its program.
    name: AgentName
    label: str
    # Under the user's home, unless a variable moves it.
    default_home: str
    # Under its home.
    transcript_folders: tuple[str, ...]
    # Each variable that moves its home, and the way from its value to there. The first that is set wins.
    variables: tuple[tuple[str, str], ...]
    # What comes between its program and a conversation's id.
    resume: tuple[str, ...]

    def home(self, environ: Mapping[str, str]) -> Path:
        for variable, rest in self.variables:
            if folder := _folder(environ, variable):
                return folder / rest
        return _user_home(environ) / self.default_home

    def flat_folder(self, environ: Mapping[str, str]) -> Path | None:
        """pi can be told to keep the transcripts of all projects in one folder."""
        return _folder(environ, _PI_SESSIONS) if self.name == "pi" else None

    def folders(self, environ: Mapping[str, str]) -> list[Path]:
        usual = [self.home(environ) / name for name in self.transcript_folders]
        flat = self.flat_folder(environ)
        return [flat, *usual] if flat and flat not in usual else usual

    def is_installed(self, environ: Mapping[str, str]) -> bool:
        return self.home(environ).is_dir() or any(folder.is_dir() for folder in self.folders(environ))


_PI_SESSIONS = "PI_CODING_AGENT_SESSION_DIR"
AGENTS: dict[str, Agent] = {
    agent.name: agent
    for agent in (
        Agent("claude", "Claude Code", ".claude", ("projects",), (("CLAUDE_CONFIG_DIR", ""),), ("--resume",)),
        Agent("codex", "Codex", ".codex", ("sessions", "archived_sessions"), (("CODEX_HOME", ""),), ("resume",)),
        Agent("gemini", "Gemini CLI", ".gemini", ("tmp",), (("GEMINI_CLI_HOME", ".gemini"),), ("-r",)),
        Agent("pi", "pi", ".pi/agent", ("sessions",), (("PI_CODING_AGENT_DIR", ""),), ("--session",)),
        Agent(
            "openclaw",
            "OpenClaw",
            ".openclaw",
            ("agents",),
            (("OPENCLAW_STATE_DIR", ""), ("OPENCLAW_HOME", ".openclaw")),
            ("tui", "--session"),
        ),
    )
}


def agent_named(spelling: str) -> Agent | None:
    """Also by its label or its package's name, such as `claude-code`."""
    plain = spelling.lower().replace("-", " ")
    return next((agent for agent in AGENTS.values() if plain in (agent.name, agent.label.lower())), None)


def _user_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def _folder(environ: Mapping[str, str], variable: str) -> Path | None:
    if not (value := environ.get(variable)):
        return None
    first, _, rest = value.partition("/")
    return _user_home(environ) / rest if first == "~" else Path(os.path.abspath(value))


def folder_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """What the daemon needs to find the agents as this process does. Under systemd it has none of them itself."""
    names = [_PI_SESSIONS, *(variable for agent in AGENTS.values() for variable, _ in agent.variables)]
    return {"HOME": str(_user_home(environ))} | {name: str(path) for name in names if (path := _folder(environ, name))}
