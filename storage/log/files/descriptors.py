"""Keeping busy logs' files open, since opening one costs more than appending to it."""

import os
from typing import NamedTuple

# Connections need descriptors too.
_MOST_KEPT = 32


class OpenFile(NamedTuple):
    """A file that is open for appending, as it was when it was last looked at."""

    descriptor: int
    status: os.stat_result


def open_to_append(path: str) -> OpenFile:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        return OpenFile(descriptor, os.fstat(descriptor))
    except OSError:
        os.close(descriptor)
        raise


class KeptDescriptors:
    """Descriptors to append with, by path. It is for one thread at a time."""

    def __init__(self) -> None:
        # The one that was last used is last.
        self._files: dict[str, OpenFile] = {}

    def take(self, path: str) -> OpenFile | None:
        """The kept file, if the path still leads to it. The caller closes it, or has it kept again."""
        kept = self._files.pop(path, None)
        if kept is None:
            return None
        try:
            status = os.stat(path)
        except OSError:
            status = None
        if status and os.path.samestat(status, kept.status):
            return OpenFile(kept.descriptor, status)
        os.close(kept.descriptor)
        return None

    def keep(self, path: str, file: OpenFile) -> None:
        self._files[path] = file
        if len(self._files) > _MOST_KEPT:
            os.close(self._files.pop(next(iter(self._files))).descriptor)

    def close_all(self) -> None:
        while self._files:
            _, file = self._files.popitem()
            os.close(file.descriptor)
