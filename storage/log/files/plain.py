"""Finding lines in an uncompressed log. The `seq`s are in order, so it needs no index."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from ....protocol.limits import LINE_BYTES
from ..lines import lines_in, seq_in

_BLOCK = 1 << 16


def _offset_near(file: BinaryIO, seq: int) -> int:
    """The start of a line whose seq is at most `seq`, about a block or less before that line."""
    low, high = 0, os.fstat(file.fileno()).st_size
    # Most reads are of the end, so that is tried first.
    tries = [high - 4 * _BLOCK, high - _BLOCK // 8]
    while high - low > _BLOCK and seq > 1:
        middle = tries.pop() if tries and tries[-1] > low else (low + high) // 2
        file.seek(middle)
        start = middle + len(file.readline(LINE_BYTES))
        line = file.readline(LINE_BYTES) if start < high else b""
        if line.endswith(b"\n") and seq_in(line) <= seq:
            low = start
        else:
            high = middle
    return low


def lines_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """Starting at or a little before the line with this `seq`."""
    file.seek(_offset_near(file, seq))
    yield from lines_in(file)


def lines_back_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """Starting at the line with this `seq`."""
    end = _offset_near(file, seq)
    file.seek(end)
    while (line := file.readline(LINE_BYTES)).endswith(b"\n") and seq_in(line) <= seq:
        end += len(line)
    # The pieces of a line whose start is not reached yet, last first.
    pieces: list[bytes] = []
    while end:
        start = max(0, end - _BLOCK)
        file.seek(start)
        first, *rest = file.read(end - start).split(b"\n")
        end = start
        for piece in reversed(rest):
            if line := piece + b"".join(reversed(pieces)):
                yield line + b"\n"
            pieces = []
        pieces.append(first)
    if line := b"".join(reversed(pieces)):
        yield line + b"\n"


def last_lines(descriptor: int, most_bytes: int) -> Iterator[bytes]:
    """Last first, without their newlines: those that lie wholly in so many bytes."""
    end = size = os.lseek(descriptor, 0, os.SEEK_END)
    rest = b""
    while end and size - end < most_bytes:
        start = max(0, end - _BLOCK)
        rest, *lines = (os.pread(descriptor, end - start, start) + rest).split(b"\n")
        yield from filter(None, reversed(lines))
        end = start
    if rest and not end:
        yield rest
