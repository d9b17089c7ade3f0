"""Where a log's file is, and its version. A log is `<area>/<name>.jsonl`, or `<area>/archive/<name>.jsonl.zst`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ....protocol.errors import NotFound
from ....state.sessions.ids import ANY_ID
from ..store import Area, Head, LogId

PLAIN_SUFFIX = ".jsonl"
COMPRESSED_SUFFIX = ".jsonl.zst"
# A version is a letter for the file's form, its size, `@` and its change time. With both files, it is both.
_PLAIN_MARK = "p"
_COMPRESSED_MARK = "z"
_REMEMBERED_PATHS = 256


class OpenLog(NamedTuple):
    """A log's file, open for reading. It stays readable if the log then moves."""

    file: BinaryIO
    is_compressed: bool


def version_of(status: os.stat_result, is_compressed: bool) -> str:
    """The version of one file. Its change time, unlike its modification time, cannot be copied from a backup."""
    mark = _COMPRESSED_MARK if is_compressed else _PLAIN_MARK
    return f"{mark}{status.st_size}@{status.st_ctime_ns}"


def sizes_in(version: str) -> list[int]:
    """The size of each file that a version covers."""
    return [int(size) for size in re.findall(r"(\d+)@", version)]


def is_of_compressed_log(version: str) -> bool:
    return version.startswith(_COMPRESSED_MARK)


def _version_at(path: str, is_compressed: bool) -> str:
    try:
        return version_of(os.stat(path), is_compressed)
    except FileNotFoundError:
        return ""


def _versions_in(folder: Path, suffix: str, is_compressed: bool) -> Iterator[tuple[str, str]]:
    """The version of each file in one folder, with its log's name."""
    if not folder.exists():
        return
    # Through a descriptor, the kernel need not walk the folder's path for each file.
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as files:
            for file in files:
                name = file.name.removesuffix(suffix)
                if name != file.name and ANY_ID.fullmatch(name):
                    try:
                        yield name, version_of(file.stat(), is_compressed)
                    except FileNotFoundError:
                        continue
    finally:
        os.close(descriptor)


class LogPaths:
    """The layout of a store's folder. Paths are strings, since making a `Path` takes longer than a system call."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._prefix = str(home)
        # An append asks several times.
        self.plain = lru_cache(_REMEMBERED_PATHS)(self._plain)

    def folder(self, area: Area) -> Path:
        return self._home / area

    def archive_folder(self, area: Area) -> Path:
        return self._home / area / "archive"

    def _plain(self, log: LogId) -> str:
        return f"{self._prefix}/{log.area}/{_checked(log.name)}{PLAIN_SUFFIX}"

    def compressed(self, log: LogId) -> str:
        return f"{self._prefix}/{log.area}/archive/{_checked(log.name)}{COMPRESSED_SUFFIX}"

    def path(self, log: LogId, compressed: bool) -> Path:
        return Path(self.compressed(log) if compressed else self.plain(log))

    def names(self, area: Area) -> list[str]:
        names: set[str] = set()
        for folder, suffix in ((self.folder(area), PLAIN_SUFFIX), (self.archive_folder(area), COMPRESSED_SUFFIX)):
            if folder.exists():
                names.update(file.removesuffix(suffix) for file in os.listdir(folder) if file.endswith(suffix))
        return sorted(filter(ANY_ID.fullmatch, names))

    def version(self, log: LogId) -> str | None:
        if not ANY_ID.fullmatch(log.name):
            return None
        version = _version_at(self.plain(log), False) + _version_at(self.compressed(log), True)
        return version or None

    def versions(self, area: Area) -> Iterator[tuple[str, str]]:
        """The version of each file, with its log's name."""
        plain = _versions_in(self.folder(area), PLAIN_SUFFIX, is_compressed=False)
        return chain(plain, _versions_in(self.archive_folder(area), COMPRESSED_SUFFIX, is_compressed=True))

    def is_current(self, head: Head) -> bool:
        """Most logs in use are plain, and then one `stat` tells."""
        plain_version = _version_at(self.plain(head.log), is_compressed=False)
        if plain_version and head.version == plain_version:
            return True
        return head.version == self.version(head.log)

    def open(self, log: LogId) -> OpenLog:
        # The third try is for a log that is decompressed between the first two.
        for is_compressed in (False, True, False):
            path = self.compressed(log) if is_compressed else self.plain(log)
            with suppress(FileNotFoundError):
                return OpenLog(open(path, "rb"), is_compressed)
        raise NotFound(f"the log of {log.name} is gone")


def _checked(name: str) -> str:
    if not ANY_ID.fullmatch(name):
        raise ValueError(f"not a log's name: {name!r}")
    return name
