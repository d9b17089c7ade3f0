"""Feeds: one conversation's records, wherever they are kept, read from the start or from a bookmark."""

import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object, is_object
from ...protocol.limits import REQUEST_BYTES
from ...state.log.events import Bookmark, Cursor
from ..imports.source import Source
from ..log.history import StoredHistory

# It begins the place of the records in a session's own log.
LOG_PLACE_PREFIX = "log:"
# More blanks than this at an end of a line are rare.
_MOST_BLANKS = 100
# How much of a file's first line goes into a fingerprint.
_FIRST_LINE_BYTES = 1 << 16


class NeedsFullRead(Exception):
    """The error for a bookmark that will not do: what follows it cannot be understood without what precedes it."""


class Position(NamedTuple):
    """The place of a record in a feed."""

    offset: int
    line: int
    # A checksum that tells whether the same record is still there.
    fingerprint: str

    def matches(self, bookmark: Bookmark) -> bool:
        return self == (bookmark.offset, bookmark.line, bookmark.fingerprint)


class Feed(Protocol):
    """The records of one conversation, as its agent wrote them."""

    @property
    def source(self) -> Source:
        """The file that has the records. Problems are reported to it."""
        ...

    @property
    def agent(self) -> str | None:
        """The name of the agent, if that is known without a look at the records."""
        ...

    @property
    def place(self) -> str:
        """The name by which a session's cursor refers to this feed."""
        ...

    @property
    def stamp(self) -> str:
        """A version that changes when the records do."""
        ...

    def has_only_grown(self, cursor: Cursor) -> bool:
        """Whether records have at most been appended since the cursor was stored."""
        ...

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        """Yield each record with its line number. Raises `NeedsFullRead` if the bookmark no longer fits."""
        ...

    def position(self) -> Position | None:
        """The position of the record that was last yielded, if a read could begin there."""
        ...


def place_of(path: str | os.PathLike[str]) -> str:
    """The path as valid UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def stamp_of(status: os.stat_result) -> str:
    """A file's version, which changes when it is written or replaced."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def open_regular(path: Path) -> BinaryIO:
    """Open a regular file. Any other counts as missing, since opening a pipe could block for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FileNotFoundError(path)
    return path.open("rb")


def is_first_line_incomplete(path: Path) -> bool:
    """Whether the agent has yet to finish writing the file's first line."""
    with path.open("rb") as file:
        line = file.readline(REQUEST_BYTES)
    is_unfinished_record = line.startswith(b"{") and not line.endswith(b"\n")
    return is_unfinished_record or not line.strip()


def _stripped(raw: bytes) -> memoryview:
    """As `raw.strip()`, without copying a large line."""
    head, tail = raw[:_MOST_BLANKS], raw[-_MOST_BLANKS:]
    if head.isspace() or tail.isspace():
        return memoryview(raw.strip())
    leading, trailing = len(head) - len(head.lstrip()), len(tail) - len(tail.rstrip())
    return memoryview(raw)[leading : len(raw) - trailing]


class FileFeed:
    """A feed of the records in a transcript file."""

    agent = None

    def __init__(self, source: Source) -> None:
        self.source = source
        self.place = place_of(source.path)
        # Taken before the file is read, so that a write during the read is never taken for known.
        self._status = source.path.stat()
        self.stamp = stamp_of(self._status)
        self._first_line_checksum = 0

    def has_only_grown(self, cursor: Cursor) -> bool:
        inode, _, rest = cursor.stamp.partition(":")
        size, _, _ = rest.partition(":")
        is_same_file = inode == str(self._status.st_ino)
        return is_same_file and size.isdecimal() and int(size) < self._status.st_size

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        with self.source.path.open("rb") as file:
            self._first_line_checksum = zlib.crc32(file.readline(_FIRST_LINE_BYTES).strip())
        records = self.source.objects((start.offset, start.line) if start else None)
        if start:
            report = self.source.report
            problems_before = dict(report.problems), report.problem_counts.copy()
            first = next(records, None)
            position = self.position()
            if first is None or position is None or not position.matches(start):
                # The bookmark may have fallen inside a line, and that is no fault of the file's.
                report.problems, report.problem_counts = problems_before
                raise NeedsFullRead
            yield first
        yield from records

    def position(self) -> Position | None:
        last = self.source.last_line
        if last is None:
            return None
        # A rewrite in place keeps the inode, but hardly the first line as well as this one and its offset.
        checksum = zlib.crc32(_stripped(last.raw), self._first_line_checksum)
        return Position(last.offset, last.number, f"{checksum:08x}")


class LogFeed:
    """A feed of the agent's records that a program has handed over, and that are stored in a session's own log."""

    agent = None

    def __init__(self, source: Source, history: StoredHistory, since: int, through: int) -> None:
        self.source = source
        self.place = f"{LOG_PLACE_PREFIX}{since}"
        self.stamp = str(through)
        self._history = history
        self._since = since
        self._seq = 0

    def has_only_grown(self, cursor: Cursor) -> bool:
        return True

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        after_seq = start.offset - 1 if start else self._since
        for line in self._history.raw_lines(after_seq):
            if line.get("type") != "agent_record":
                continue
            self._seq = line["seq"]
            try:
                record = self.source.parse(self._seq, line["text"].encode())
            except SessiondError:
                continue
            if is_object(record):
                yield self._seq, record

    def position(self) -> Position | None:
        return Position(self._seq, self._seq, "")
