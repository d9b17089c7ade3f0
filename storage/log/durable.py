"""File operations that are private, and that survive a power cut once they return."""

import os
import sys
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

TEMPORARY = ".tmp"


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # Plain fsync leaves the data in the drive's cache there.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def sync_folder(folder: Path) -> None:
    """Without this, a rename or a new name can be lost."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Generator[BinaryIO]:
    """A file that takes `path`'s place whole, or not at all."""
    temporary = path.with_name(f".{path.name}{TEMPORARY}")
    try:
        with open(temporary, "wb", opener=private) as file:
            yield file
            file.flush()
            sync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def create(path: Path, pieces: Iterable[bytes]) -> None:
    """If it fails there is no such file: a name whose sync failed could be lost with all that is written under it."""
    try:
        with replacing(path) as file:
            file.writelines(pieces)
    except OSError:
        path.unlink(missing_ok=True)
        raise


def remove(path: Path) -> None:
    path.unlink()
    sync_folder(path.parent)
