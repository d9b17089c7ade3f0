"""The project that a folder is in, and which other folders belong to it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .limits import PATH_CHARACTERS


class _Checkout(NamedTuple):
    """A working tree of git's: its top folder, and the folder that git keeps its data in."""

    top: Path
    git_folder: Path


class Project:
    """A git repository with its worktrees, subfolders and submodules, or else a folder with its subfolders.

    Another repository is another project, wherever it lies. The home folder and those above it hold all of a person's
    projects, so there the project is that one folder. Links are followed. Calls block.
    """

    def __init__(self, start: Path, home: Path) -> None:
        self._home = _real(home)
        start = _real(start)
        checkout = self._checkout_around(start)
        # The git folder that all worktrees share.
        self._repository = None
        # The folder that stands for the project: the same from any of its worktrees and subfolders.
        self.folder = start
        if checkout:
            self._repository = _path_in(checkout.git_folder / "commondir") or checkout.git_folder
            self.folder = self._repository.parent if self._repository.name == ".git" else checkout.top

    def has(self, folder: str) -> bool:
        """Tell whether a session's folder belongs to the project. It need not exist any more."""
        if not os.path.isabs(folder) or "\0" in folder or len(folder) > PATH_CHARACTERS:
            return False
        path = _real(Path(folder))
        checkout = self._checkout_around(path)
        if self._repository:
            # Git keeps the data of worktrees and submodules inside the repository's own.
            is_checked_out = checkout is not None and checkout.git_folder.is_relative_to(self._repository)
            return is_checked_out or any(map(path.is_relative_to, _deleted_worktrees(self._repository)))
        if self._holds_home(self.folder):
            return path == self.folder
        return checkout is None and path.is_relative_to(self.folder)

    def surely_has(self, folder: str) -> bool:
        """As `has`, but outside a repository the subfolders do not count: each may be a project of its own."""
        return self.has(folder) and (self._repository is not None or _real(Path(folder)) == self.folder)

    def _checkout_around(self, path: Path) -> _Checkout | None:
        for folder in (path, *path.parents):
            # A repository of dotfiles does not make one project of all that is under it.
            if self._holds_home(folder):
                break
            marker = folder / ".git"
            if os.path.isdir(marker):
                return _Checkout(folder, _real(marker))
            if git_folder := _path_in(marker, prefix="gitdir: "):
                return _Checkout(folder, git_folder)
        return None

    def _holds_home(self, folder: Path) -> bool:
        return self._home.is_relative_to(folder)


def _deleted_worktrees(repository: Path) -> Iterator[Path]:
    """Yield the worktrees that git still lists although their folders are gone."""
    for pointer in repository.glob("worktrees/*/gitdir"):
        marker = _path_in(pointer)
        if marker and not os.path.exists(marker.parent):
            yield marker.parent


def _path_in(file: Path, prefix: str = "") -> Path | None:
    """Read one of git's files that hold a path, which may be relative to the file's folder."""
    try:
        text = os.fsdecode(file.read_bytes()) if file.is_file() else ""
        if not text or not text.startswith(prefix):
            return None
        return _real(file.parent / text.removeprefix(prefix).rstrip("\r\n"))
    except (OSError, ValueError):
        return None


def _real(path: Path) -> Path:
    """Follow the links in a path. Unlike `Path.resolve`, this raises nothing for a loop of links."""
    return Path(os.path.realpath(path))
