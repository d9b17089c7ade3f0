"""Reading standard input, which may never end."""

import io
import sys
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, BinaryIO

from ...protocol.errors import TooLarge
from ...protocol.json_size import check_request_values
from ...protocol.limits import MIB, NAME_CHARACTERS, REQUEST_BYTES


def read_all() -> str:
    """Read text for a request. It stops as soon as that is more than a request may hold."""
    from ...protocol.text import decode

    data = sys.stdin.buffer.read(REQUEST_BYTES + 1)
    if len(data) > REQUEST_BYTES:
        raise TooLarge(
            f"standard input is over the limit of {REQUEST_BYTES // MIB} MiB, so nothing was stored; split it"
        )
    return decode(data)


def read_answer() -> str:
    """Read the line that answers a question, or the start of a long one."""
    return sys.stdin.readline(NAME_CHARACTERS)


def confirm(question: str) -> bool:
    """Ask on standard error. Anything but a yes is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return read_answer().strip().lower() in ("y", "yes")


class _RequestLines(io.RawIOBase):
    """A stream with a JSON request on each line. It ends before a line that is past a request's limits."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self._line = io.BytesIO()
        self.refusal: TooLarge | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._line.readinto(buffer):
            return size
        if self.refusal:
            return 0
        line = self._source.readline(REQUEST_BYTES + 1)
        try:
            if len(line) > REQUEST_BYTES:
                raise TooLarge(f"a line of standard input is over the limit of {REQUEST_BYTES // MIB} MiB")
            check_request_values(line)
        except TooLarge as error:
            self.refusal = error
            return 0
        self._line = io.BytesIO(line)
        return self._line.readinto(buffer)


@contextmanager
def limited_to_requests() -> Generator[None]:
    """End standard input at a line past a request's limits, for a library that reads any length. Then raise why."""
    original = sys.stdin
    lines = _RequestLines(original.buffer)
    sys.stdin = io.TextIOWrapper(io.BufferedReader(lines), "utf-8")
    try:
        yield
    finally:
        sys.stdin = original
    if lines.refusal:
        raise lines.refusal
