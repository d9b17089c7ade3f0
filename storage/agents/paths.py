"""What a path alone says about a transcript, and the parts from which specs build their patterns."""

from pathlib import Path
from typing import NamedTuple

from ...protocol.agents import AGENTS

OPTIONAL_COMPRESSION = r"(?:\.gz|\.zst)?"
JSONL_FILE = rf"[^/]+\.jsonl{OPTIONAL_COMPRESSION}"

# The agent's name for each default folder of transcripts, written as a part of a path: "/.agent/sessions/".
DEFAULT_FOLDERS = {
    f"/{agent.default_home}/{folder}/": agent.name for agent in AGENTS.values() for folder in agent.transcript_folders
}


class AgentPath(NamedTuple):
    """A path inside one of an agent's default folders of transcripts."""

    agent: str
    # From that folder.
    relative: str


def agent_path_of(path: Path) -> AgentPath | None:
    """The agent in whose default folder of transcripts the path lies, under any user's home."""
    for folder, agent in DEFAULT_FOLDERS.items():
        _, found, relative = str(path).rpartition(folder)
        if found:
            return AgentPath(agent, relative)
    return None
