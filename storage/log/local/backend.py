"""What a local backend supplies for `LocalLogStore`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from ....protocol.jsontext import Object
from ..admin import LogAdmin
from ..store import Area, Head, LogId, LogReader


class Append(NamedTuple):
    """An encoded batch of lines, and the head that it must follow."""

    expected: Head
    data: bytes
    # Whether it is a client's own small append. More are then likely to follow at once.
    is_urgent: bool = False


class LocalBackend(LogAdmin, Protocol):
    """A way of keeping logs on this machine's disk. Calls block."""

    def create(self, log: LogId, lines: Iterable[Object]) -> None:
        """Store a new log, or raise `Conflict` if it exists."""
        ...

    def create_encoded(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool) -> None:
        """As `create`, for lines that are encoded already. They can be stored compressed from the start."""
        ...

    def append(self, appends: Sequence[Append]) -> list[str | Exception]:
        """Append to several logs, which may share a sync. Gives each log's new version, or why it has not changed."""
        ...

    def is_busy(self) -> bool:
        """Whether an append would wait for other work."""
        ...

    def versions(self, area: Area) -> Iterator[tuple[str, str]]:
        """Each log's name and version, read as they are iterated. A log that is in two files comes once for each."""
        ...

    def is_current(self, head: Head) -> bool:
        """Quicker than comparing `version`, and may overlook a second copy of the log that was put beside it."""
        ...

    def reader(self, log: LogId) -> LogReader: ...

    def compress(self, log: LogId) -> None:
        """Keep a log compressed. It can still be read and appended to. Idempotent."""
        ...

    def can_decompress(self, head: Head) -> bool:
        """Whether `decompress` has anything to do, told without I/O."""
        ...

    def decompress(self, log: LogId) -> None:
        """Undo `compress`, where that makes appends cheaper. Idempotent."""
        ...
