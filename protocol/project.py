"""The project that a folder is in, and which other folders belong to it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .limits import PATH_CHARACTERS


class Checkout(NamedTuple):
    """A repository's main folder, which is the same from each of its worktrees, and the top of one of those."""

    repository: str
    worktree: str


class _GitFolders(NamedTuple):
    """A working tree of git's: its top folder, and the folder that git keeps its data in."""

    top: Path
    git_folder: Path

    @property
    def common_folder(self) -> Path:
        """The git folder that all worktrees share."""
        return _path_in(self.git_folder / "commondir") or self.git_folder


class Project:
    """A git repository with its worktrees, subfolders and submodules, or else a folder with its subfolders.

    Another repository is another project, wherever it lies. The home folder and those above it hold all of a person's
    projects, so there the project is that one folder. Links are followed. Calls block.
    """

    def __init__(self, start: Path, home: Path) -> None:
        self._home = _real(home)
        start = _real(start)
        checkout = _checkout_around(start, self._home)
        # The git folder that all worktrees share.
        self._repository = None
        # The folder that stands for the project: the same from any of its worktrees and subfolders.
        self.folder = start
        if checkout:
            self._repository = checkout.common_folder
            self.folder = self._repository.parent if self._repository.name == ".git" else checkout.top

    def has(self, folder: str) -> bool:
        """Tell whether a session's folder belongs to the project. It need not exist any more."""
        if not _is_usable(folder):
            return False
        path = _real(Path(folder))
        checkout = _checkout_around(path, self._home)
        if self._repository:
            # Git keeps the data of worktrees and submodules inside the repository's own.
            is_checked_out = checkout is not None and checkout.git_folder.is_relative_to(self._repository)
            return is_checked_out or any(map(path.is_relative_to, _deleted_worktrees(self._repository)))
        if self._home.is_relative_to(self.folder):
            return path == self.folder
        return checkout is None and path.is_relative_to(self.folder)

    def surely_has(self, folder: str) -> bool:
        """As `has`, but outside a repository the subfolders do not count: each may be a project of its own."""
        return self.has(folder) and (self._repository is not None or _real(Path(folder)) == self.folder)


def checkout_of(path: str, home: Path) -> Checkout | None:
    """Where a path is in a git repository, if it is. It need not exist any more. It blocks."""
    if not _is_usable(path):
        return None
    real_path = _real(Path(path))
    checkout = _checkout_around(real_path, _real(home))
    if checkout is None:
        return None
    # An agent's other paths go through the same links as this one.
    depth = len(real_path.relative_to(checkout.top).parts)
    as_named = os.path.normpath(os.path.join(path, *[os.pardir] * depth))
    top = as_named if _real(Path(as_named)) == checkout.top else str(checkout.top)
    return Checkout(str(_main_folder(checkout)), top)


def _main_folder(checkout: _GitFolders) -> Path:
    common = checkout.common_folder
    if common == checkout.git_folder:
        return checkout.top
    # A hidden one is `.git`, or the `.bare` of a layout that has only worktrees. Any other is a bare repository.
    return common.parent if common.name.startswith(".") else common


def _is_usable(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path and len(path) <= PATH_CHARACTERS


def _checkout_around(path: Path, home: Path) -> _GitFolders | None:
    for folder in (path, *path.parents):
        # A repository of dotfiles does not make one project of all that is under it.
        if home.is_relative_to(folder):
            break
        marker = folder / ".git"
        if os.path.isdir(marker):
            return _GitFolders(folder, _real(marker))
        if git_folder := _path_in(marker, prefix="gitdir: "):
            return _GitFolders(folder, git_folder)
    return None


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
