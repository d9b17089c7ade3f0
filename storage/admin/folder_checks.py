"""Checks of the store's folder that need no log: permissions, free space and the caches' files."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ...protocol.limits import MIB
from ..log.admin import Finding

_LITTLE_ROOM = 50 * MIB
# What people write by hand, and other stores.
_NOT_OURS = ("config.toml", "notes", "profiles")


def check_permissions(home: Path) -> Iterator[Finding]:
    right_modes: dict[Path, int] = {}
    for path, status in _walk(home.resolve()):
        right_mode = 0o700 if stat.S_ISDIR(status.st_mode) else 0o600
        is_private_and_usable = status.st_mode & (0o077 | right_mode) == right_mode
        if status.st_uid != os.geteuid():
            yield Finding(f"{path} belongs to another user, uid {status.st_uid}", "give it back with chown")
        elif not is_private_and_usable and not stat.S_ISLNK(status.st_mode):
            right_modes[path] = right_mode
    if not right_modes:
        return
    first, *others = right_modes
    problem = f"{first} has the wrong permissions, {stat.S_IMODE(first.lstat().st_mode):04o}"
    if others:
        problem += f", as have {len(others)} more"
    yield Finding(problem, "files become 0600 and folders 0700", partial(_set_modes, right_modes))


def _walk(home: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Every file and folder of ours that can be seen, the upper ones first. Links are not followed."""
    paths = [home]
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            status = path.lstat()
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                paths += [child for child in path.iterdir() if path != home or child.name not in _NOT_OURS]


def _set_modes(modes: dict[Path, int]) -> None:
    for path, mode in modes.items():
        path.chmod(mode)


def check_free_space(home: Path) -> Iterator[Finding]:
    free = shutil.disk_usage(home).free
    if free < _LITTLE_ROOM:
        yield Finding(f"the disk has {free // MIB} MiB free", "make room; the store's cache/ can be deleted")


def check_caches(home: Path) -> Iterator[Finding]:
    for path in sorted((home / "cache").glob("*.sqlite")):
        try:
            with closing(sqlite3.connect(path)) as database:
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
                (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.Error as error:
            verdict = str(error)
        if verdict != "ok":
            advice = "it is deleted, and the daemon builds it again from the logs"
            yield Finding(f"{path} is damaged: {' '.join(verdict.split())}", advice, partial(_delete_cache, path))


def _delete_cache(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
