"""Which of the files in an agent's folders are transcripts. The rest, such as settings and keys, are never opened."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...protocol.agents import AGENTS
from .feeds import open_regular

_PACKED = r"(?:\.gz|\.zst)?"
_LINES = rf"[^/]+\.jsonl{_PACKED}"
_SET_ASIDE = r"[^/]+(?<!\.trajectory)\.jsonl(?:\.(?:reset|deleted)\.[^/]+)?"
_DATABASE = r"openclaw-agent\.sqlite"
# From the agent's folder of transcripts.
_PATTERNS = {
    "claude": rf"[^/]+/(?:.+/agent-)?{_LINES}",
    "codex": rf"(?:.+/)?{_LINES}",
    "gemini": rf"[^/]+/chats/.+\.jsonl?{_PACKED}",
    "pi": rf"(?:.+/)?{_LINES}",
    "openclaw": rf"[^/]+/(?:agent/{_DATABASE}|sessions/(?![^/]*\.checkpoint\.){_SET_ASIDE}{_PACKED})",
    None: rf"(?:.+/)?(?:{_SET_ASIDE}|session-[^/]+\.json|{_DATABASE}){_PACKED}",
}
_HOMES = {Path(agent.default_home).parts[0] for agent in AGENTS.values()}
_FOLDERS = {
    f"/{agent.default_home}/{folder}/": agent.name for agent in AGENTS.values() for folder in agent.transcript_folders
}
_TIME = re.compile(rb'"(?:timestamp|startTime)": ?"(\d{4}-[^"]{5,40})"')


def area_of(path: Path) -> tuple[str, str] | None:
    """The agent in whose usual folder of transcripts this lies, and the way to it from there."""
    for folder, agent in _FOLDERS.items():
        if (parts := str(path).rpartition(folder))[1]:
            return agent, parts[2]
    return None


def is_beside_transcripts(path: Path) -> bool:
    """Whether it is one of the other files in an agent's folder."""
    area = area_of(path)
    return area is not None and not re.fullmatch(_PATTERNS[area[0]], area[1], re.DOTALL)


def worth_a_look(folder: Path, names: list[str]) -> list[str]:
    """Of the names in a folder: no hidden ones but agents' homes, and in those only the way to their transcripts."""
    leading = {
        rest.partition("/")[0]
        for way in _FOLDERS
        for cut in range(1, len(way) - 1)
        if way[cut] == "/" and str(folder).endswith(way[:cut]) and (rest := way[cut + 1 :])
    }
    return [name for name in names if (name in leading if leading else name in _HOMES or not name.startswith("."))]


class Root(NamedTuple):
    """A folder that is followed, or one file."""

    path: Path
    agent: str | None = None

    def holds(self, path: Path) -> bool:
        """Whether a transcript of this name would be followed."""
        if path == self.path or self.path not in path.parents:
            return path == self.path
        way = path.relative_to(self.path)
        if not re.fullmatch(_PATTERNS[self.agent], str(way), re.DOTALL):
            return False
        steps = (self.path.joinpath(*way.parts[: n + 1]) for n in range(len(way.parts)))
        return bool(self.agent) or (
            all(worth_a_look(step.parent, [step.name]) for step in steps) and not is_beside_transcripts(path)
        )

    def files(self, under: Path | None = None) -> Iterator[Path]:
        if os.path.isfile(self.path):
            yield self.path
        for folder, folders, names in os.walk(under or self.path):
            folders[:] = worth_a_look(Path(folder), folders) if self.agent is None else folders
            yield from (path for name in names if self.holds(path := Path(folder, name)) and os.path.isfile(path))


def age(path: Path) -> tuple[bytes, int]:
    """By which parents sort before their forks: the first time that a file states, and when it was last written."""
    with suppress(OSError), open_regular(path) as file:
        found = _TIME.search(file.read(1 << 14))
        return found[1] if found else b"", os.fstat(file.fileno()).st_mtime_ns
    return b"", 0
