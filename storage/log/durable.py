"""File operations that are private, and that survive a power cut once they return."""

import os
import sys
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ...protocol.limits import MIB
from ..buffers import BUFFER_BYTES

# The suffix of a file that is still being written.
TEMPORARY_SUFFIX = ".tmp"
# A sync waits for those that reached the disk before it. So a large write is synced in steps, and others go between.
_STEP_BYTES = 8 * MIB


def open_private(path: str, flags: int) -> int:
    """Open a file so that, if it is new, only its owner has access. It is an `opener` for `open`."""
    return os.open(path, flags, 0o600)


def create_if_missing(path: Path) -> None:
    """Make an empty private file, unless there is one. It syncs nothing."""
    os.close(open_private(str(path), os.O_CREAT | os.O_RDWR))


def sync(descriptor: int) -> None:
    """Make an open file's data durable."""
    if sys.platform == "darwin":
        import fcntl

        # Plain fsync leaves the data in the drive's cache there.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def write(descriptor: int, data: bytes) -> None:
    """Write all the data. It is left to the caller to sync the last of it."""
    unwritten = memoryview(data)
    while unwritten:
        count = os.write(descriptor, unwritten[:_STEP_BYTES])
        unwritten = unwritten[count:]
        if unwritten:
            sync(descriptor)


def write_pieces(file: BinaryIO, pieces: Iterable[bytes]) -> None:
    """As `write`, for a buffered file."""
    unsynced_bytes = 0
    for piece in pieces:
        for start in range(0, len(piece), _STEP_BYTES):
            if unsynced_bytes >= _STEP_BYTES:
                sync(file.fileno())
                unsynced_bytes = 0
            unsynced_bytes += file.write(piece[start : start + _STEP_BYTES])


def sync_folder(folder: Path) -> None:
    """Make a folder's entries durable. Without this, a rename, a removal or a new name can be lost."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Generator[BinaryIO]:
    """Yield a file to write, which takes `path`'s place whole or not at all.

    It is synced under a temporary name before it is renamed, so `path` never names data that is not on disk.
    """
    temporary = path.with_name(f".{path.name}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "wb", buffering=BUFFER_BYTES, opener=open_private) as file:
            yield file
            file.flush()
            sync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def create(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a new file whole. If that fails, there is no such file.

    It is removed even if only the folder's sync failed, since its name could then be lost with all later appends.
    """
    try:
        with replacing(path) as file:
            write_pieces(file, pieces)
    except OSError:
        path.unlink(missing_ok=True)
        raise


def remove(path: Path) -> None:
    """Delete a file, so that a power cut cannot bring it back."""
    path.unlink()
    sync_folder(path.parent)
