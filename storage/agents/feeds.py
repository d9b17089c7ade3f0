"""One conversation's records, wherever its agent keeps them, from the start or from a bookmark."""

import os
import stat
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from ...protocol.jsontext import Object
from ...state.log.events import Bookmark, Cursor, Relation
from ..imports.source import Source


class NeedsWhole(Exception):
    """What follows the bookmark cannot be understood without what precedes it."""


@dataclass
class Facts:
    """What a transcript, and the files beside it, say of the conversation. `id` and `parent` are the agent's."""

    agent: str | None = None
    id: str | None = None
    # The id that it should have in the store, where that is not `id`.
    name: str | None = None
    cwd: str | None = None
    parent: str | None = None
    relation: Relation | None = None
    title: str | None = None
    key: str | None = None
    created: str | None = None
    # Records at which a fork that names no parent could begin. The first is where this one does.
    roots: list[str] = field(default_factory=list[str])


class Position(NamedTuple):
    offset: int
    line: int
    fingerprint: str


class Feed(Protocol):
    # Problems are reported to it.
    @property
    def source(self) -> Source: ...

    @property
    def place(self) -> str: ...

    # It changes when the records do.
    @property
    def stamp(self) -> str: ...

    def has_only_grown(self, cursor: Cursor) -> bool: ...

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        """Each with its line's number. Raises `NeedsWhole` if the bookmark no longer fits."""
        ...

    def position(self) -> Position | None:
        """Of the record that was last given, if reading could begin there."""
        ...


def place_of(path: str | os.PathLike[str]) -> str:
    """A path as valid UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def open_regular(path: Path) -> BinaryIO:
    """To open a pipe would be to wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FileNotFoundError(path)
    return path.open("rb")


class FileFeed:
    def __init__(self, source: Source) -> None:
        self.source, self.place = source, place_of(source.path)
        # From before it is read, so that a write during the reading is never taken for known.
        self._status = source.path.stat()
        self.stamp = stamp_of(self._status)
        self._head = 0

    def has_only_grown(self, cursor: Cursor) -> bool:
        inode, size, _ = [*cursor.stamp.split(":"), "", ""][:3]
        return inode == str(self._status.st_ino) and size.isdecimal() and int(size) < self._status.st_size

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        with self.source.path.open("rb") as file:
            self._head = zlib.crc32(file.readline(1 << 16).strip())
        records = self.source.objects((start.offset, start.line) if start else None)
        if start:
            first = next(records, None)
            if first is None or self.position() != (start.offset, start.line, start.fingerprint):
                raise NeedsWhole
            yield first
        yield from records

    def position(self) -> Position | None:
        """A rewrite in place keeps the inode, but hardly the first line as well as this one and its offset."""
        if (last := self.source.last_line) is None:
            return None
        return Position(last.offset, last.number, f"{zlib.crc32(last.raw.strip(), self._head):08x}")
