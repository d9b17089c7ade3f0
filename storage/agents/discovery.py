"""Finding the transcripts among the files in a folder. The rest, such as settings and keys, are never opened."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...protocol.agents import AGENTS
from .paths import DEFAULT_FOLDERS, OPTIONAL_COMPRESSION, agent_path_of
from .registry import SPECS

# The hidden folders that a search enters.
_AGENT_HOMES = {Path(agent.default_home).parts[0] for agent in AGENTS.values()}


def _any_agent_pattern() -> str:
    """A regex for a transcript's path in a folder of no particular agent's."""
    ignored = [name for spec in SPECS.values() for name in spec.ignored_file_names]
    extra = [name for spec in SPECS.values() for name in spec.extra_file_names]
    unless_ignored = "".join(rf"(?!(?:{name}){OPTIONAL_COMPRESSION}\Z)" for name in ignored)
    file_names = "|".join([rf"{unless_ignored}[^/]+\.jsonl", *extra])
    return rf"(?:.+/)?(?:{file_names}){OPTIONAL_COMPRESSION}"


_ANY_AGENT_PATTERN = _any_agent_pattern()
_PIECE_PATTERNS = [rf"/(?:{ending})\Z" for spec in SPECS.values() for ending in spec.piece_paths]


def _is_transcript_path(agent: str | None, relative: str) -> bool:
    pattern = _ANY_AGENT_PATTERN if agent is None else SPECS[agent].pattern
    return re.fullmatch(pattern, relative, re.DOTALL) is not None


def is_beside_transcripts(path: Path) -> bool:
    """Whether the file lies in an agent's default folder of transcripts, but is not one."""
    found = agent_path_of(path)
    return found is not None and not _is_transcript_path(found.agent, found.relative)


def is_piece_of_transcript(path: Path) -> bool:
    """Whether the file has a part of a conversation that is read through another file."""
    return any(re.search(pattern, str(path)) for pattern in _PIECE_PATTERNS)


def _steps_to_transcripts() -> list[tuple[str, str]]:
    """Each folder on the way from an agent's home to its transcripts, with the name that leads on from it."""
    steps: list[tuple[str, str]] = []
    for folder in DEFAULT_FOLDERS:
        names = folder.strip("/").split("/")
        for depth in range(1, len(names)):
            steps.append(("/" + "/".join(names[:depth]), names[depth]))
    return steps


_STEPS_TO_TRANSCRIPTS = _steps_to_transcripts()


def names_to_search(folder: Path, names: list[str]) -> list[str]:
    """Those of the names in a folder that a search for transcripts looks at.

    It skips hidden names other than agents' homes. In an agent's home it takes only the way to the transcripts.
    """
    next_steps = {name for ending, name in _STEPS_TO_TRANSCRIPTS if str(folder).endswith(ending)}
    if next_steps:
        return [name for name in names if name in next_steps]
    return [name for name in names if name in _AGENT_HOMES or not name.startswith(".")]


class Root(NamedTuple):
    """A folder that is followed, or one file."""

    path: Path
    # Set if it is one of this agent's folders of transcripts.
    agent: str | None = None

    def includes(self, path: Path) -> bool:
        """Whether a transcript at this path would be followed. The file need not exist."""
        if path == self.path:
            return True
        if self.path not in path.parents:
            return False
        relative = path.relative_to(self.path)
        if not _is_transcript_path(self.agent, str(relative)):
            return False
        if self.agent:
            return True
        return self._is_searched(relative) and not is_beside_transcripts(path)

    def _is_searched(self, relative: Path) -> bool:
        """Whether a search from the root takes every step of this path."""
        folder = self.path
        for name in relative.parts:
            if not names_to_search(folder, [name]):
                return False
            folder /= name
        return True

    def files(self, under: Path | None = None) -> Iterator[Path]:
        """Yield its transcripts: all of them, or those `under` one of its folders."""
        if os.path.isfile(self.path):
            yield self.path
        for folder, subfolders, names in os.walk(under or self.path):
            if self.agent is None:
                subfolders[:] = names_to_search(Path(folder), subfolders)
            for name in names:
                path = Path(folder, name)
                if self.includes(path) and os.path.isfile(path):
                    yield path
