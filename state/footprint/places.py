"""Giving a file one path, whichever worktree of its repository it was changed in."""

import posixpath
import re
from typing import NamedTuple

# Where agents and people keep worktrees inside a repository. Those are often gone before a transcript is read.
_INNER_WORKTREE = re.compile(r"^/(?:\.claude/worktrees|\.worktrees)/[^/]+(?=/)")


class Place(NamedTuple):
    """Where a session works. Any of it may be unknown."""

    cwd: str | None = None
    worktree: str | None = None
    repository: str | None = None

    def whole_path(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd or "", path))

    def main_path(self, whole_path: str) -> str:
        """The path that the file has in the repository's main folder. One outside the repository keeps its own."""
        for top in (self.worktree, self.repository):
            if top and self.repository and is_under(whole_path, top):
                return self.repository + _INNER_WORKTREE.sub("", whole_path.removeprefix(top))
        return whole_path

    def has(self, whole_path: str) -> bool:
        """Whether a path is in the session's project. With no folder known, any relative one is."""
        return not posixpath.isabs(whole_path) or any(top and is_under(whole_path, top) for top in self)


def is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")
