"""A process's exclusive hold on a store, and what keeps it from writing once the store has been moved or replaced.

A lock belongs to a file, while the store is used by its path. So a claim also notes which file each path led to, and
is lost as soon as one leads elsewhere.
"""

import errno
import fcntl
import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from ..protocol.errors import Conflict
from ..protocol.locations import Locations, make_private_folder
from . import home
from .log import durable

# The audit events of the calls that change files. `open` is one only with one of the flags.
_CHANGING_EVENTS = frozenset({"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "sqlite3.connect"})
_CHANGING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT

# The claims that this process has.
_claims: "list[Claim]" = []


class StoreLost(OSError):
    """The error of a process whose store is no longer the one at its path. Callers treat it as a disk that fails."""


class LockFile:
    """A locked file that has its holder's pid. The kernel frees the lock when the process dies."""

    def __init__(self, path: Path, what: str, wait: bool = False) -> None:
        """Raises `Conflict` if another process has it. `what` names the thing that it guards, for that error."""
        self._path = path
        self._what = what
        self._descriptor = self._take(wait)

    def _take(self, wait: bool) -> int:
        make_private_folder(self._path.parent)
        descriptor = durable.open_private(str(self._path), os.O_RDWR | os.O_CREAT)
        if not _lock(descriptor, wait):
            os.close(descriptor)
            raise _held_by_another(self._what, self._path)
        # The pid is a courtesy, and a full disk must still be readable.
        with suppress(OSError):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, b"%d\n" % os.getpid())
        return descriptor

    def renew(self) -> None:
        """Take the lock again if its file was removed or replaced. Raises `Conflict` if another process was quicker."""
        if not _leads_to(self._path, os.fstat(self._descriptor)):
            removed, self._descriptor = self._descriptor, self._take(wait=False)
            os.close(removed)

    def close(self) -> None:
        os.close(self._descriptor)


class Claim:
    """The right to write to a store, which one process has at a time.

    The folder itself is locked, since a lock file can be removed. The lock file tells others who has the store.
    """

    def __init__(self, locations: Locations, wait: bool = False) -> None:
        """Lock the store, making its folder if it is new. One from a newer version is refused untouched."""
        self._locations = locations
        self._what = f"the store at {locations.home}"
        # The file that each path must go on leading to.
        self._anchors: dict[str, os.stat_result] = {}
        self._loss: str | None = None
        self._folders = ExitStack()
        home.read_marker(locations.home)
        make_private_folder(locations.home)
        try:
            self.anchor(locations.home, wait)
            self._lock_file = LockFile(locations.lock, self._what, wait)
        except BaseException:
            self._folders.close()
            raise
        _claims.append(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def anchor(self, path: Path, wait: bool = False) -> None:
        """Make the claim depend on this path's leading where it does now.

        An inode's number is reused once nobody has it open. So a folder is kept open here, and a file by the caller.
        """
        if not path.is_dir():
            self._anchors = self._anchors | {str(path): path.stat()}
            return
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._folders.callback(os.close, descriptor)
        if not _lock(descriptor, wait):
            raise _held_by_another(self._what, self._locations.lock)
        self._anchors = self._anchors | {str(path): os.fstat(descriptor)}

    def loss(self) -> str | None:
        """Say how the store was lost, or None if it was not. A lost claim stays lost."""
        if self._loss is None:
            for path, anchored in self._anchors.items():
                if not _leads_to(path, anchored):
                    self._loss = f"{path} was moved, removed or replaced while sessiond was using it"
                    break
        return self._loss

    def check(self) -> None:
        """Raise `StoreLost` unless the store is still in its place."""
        if loss := self.loss():
            raise StoreLost(errno.ESTALE, loss)

    def renew_lock_file(self) -> None:
        """Put the lock file back if it was removed. An earlier release, which locks only that, may have taken it."""
        try:
            self._lock_file.renew()
        except Conflict as conflict:
            self._loss = str(conflict)

    def close(self) -> None:
        _claims.remove(self)
        # A client starts the next daemon as soon as the lock file is free.
        self._folders.close()
        self._lock_file.close()


def enforce_claims() -> None:
    """From now on, have each call of this process that changes a file raise `StoreLost` if a claim is lost.

    The path may by then lead into another daemon's store. An audit hook covers every such call, in any thread, and
    the tidying up after a failed one too. Files that are already open are still the old store's.
    """
    sys.addaudithook(_audit)


def check_claims() -> None:
    """Raise `StoreLost` if this process has lost a claim."""
    for claim in _claims:
        claim.check()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _CHANGING_EVENTS and (event != "open" or arguments[2] & _CHANGING_FLAGS):
        check_claims()


def _leads_to(path: Path | str, file: os.stat_result) -> bool:
    """Whether a path names this very file."""
    try:
        return os.path.samestat(os.stat(path), file)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _lock(descriptor: int, wait: bool) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _held_by_another(what: str, lock_file: Path) -> Conflict:
    holder = ""
    with suppress(OSError):
        holder = lock_file.read_text(errors="replace").strip()
    pid = f" (pid {holder})" if holder.isdecimal() else ""
    return Conflict(f"another sessiond{pid} already has {what}; `sessions stop` stops it")
