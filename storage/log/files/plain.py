"""Finding lines in an uncompressed log. The `seq`s are in order, so bisection does the work of an index."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from ....protocol.limits import LINE_BYTES
from ...buffers import BUFFER_BYTES
from ..lines import peek_seq, split_lines

_BLOCK_BYTES = 1 << 16


def lines_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """The lines in order, starting at or a little before the one with this `seq`."""
    return lines_at(file, _offset_near(file, seq))


def lines_at(file: BinaryIO, offset: int = 0) -> Iterator[bytes]:
    """The lines from that offset on. Bisection wants a small buffer, so this reads through a larger one of its own."""
    with open(file.fileno(), "rb", buffering=BUFFER_BYTES, closefd=False) as buffered:
        buffered.seek(offset)
        yield from split_lines(buffered)


def lines_back_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """The lines in reverse order, starting at the one with this `seq`."""
    end = _offset_after(file, seq)
    # The pieces of a line whose start is not reached yet, last first.
    pieces: list[bytes] = []
    while end:
        start = max(0, end - _BLOCK_BYTES)
        file.seek(start)
        before_first_newline, *line_starts = file.read(end - start).split(b"\n")
        for line_start in reversed(line_starts):
            if line_start or any(pieces):
                yield b"".join([line_start, *reversed(pieces), b"\n"])
            pieces = []
        pieces.append(before_first_newline)
        end = start
    if any(pieces):
        yield b"".join([*reversed(pieces), b"\n"])


def last_lines(descriptor: int, most_bytes: int) -> Iterator[bytes]:
    """The lines in about the last `most_bytes` of the file, in reverse order and without their newlines."""
    file_size = os.lseek(descriptor, 0, os.SEEK_END)
    end = file_size
    # The end of a line whose start is not reached yet.
    partial_line = b""
    while end and file_size - end < most_bytes:
        start = max(0, end - _BLOCK_BYTES)
        block = os.pread(descriptor, end - start, start)
        partial_line, *lines = (block + partial_line).split(b"\n")
        yield from filter(None, reversed(lines))
        end = start
    if partial_line and end == 0:
        yield partial_line


def _offset_near(file: BinaryIO, seq: int) -> int:
    """The start of a line whose seq is at most `seq`, about a block or less before the line with that `seq`."""
    if seq <= 1:
        return 0
    low = 0
    high = os.fstat(file.fileno()).st_size
    # Most reads are of the end, so two places near it are probed before the bisection begins.
    guesses = [high - _BLOCK_BYTES // 8, high - 4 * _BLOCK_BYTES]
    while high - low > _BLOCK_BYTES:
        has_guess = guesses and guesses[0] > low
        probe = guesses.pop(0) if has_guess else (low + high) // 2
        file.seek(probe)
        # A probe lands within a line, so it is the next line that is looked at.
        line_start = probe + len(file.readline(LINE_BYTES))
        if line_start < high and _is_at_or_before(file.readline(LINE_BYTES), seq):
            low = line_start
        else:
            high = probe
    return low


def _offset_after(file: BinaryIO, seq: int) -> int:
    """The end of the line with this `seq`."""
    offset = _offset_near(file, seq)
    file.seek(offset)
    for line in split_lines(file):
        if not _is_at_or_before(line, seq):
            break
        offset += len(line)
    return offset


def _is_at_or_before(line: bytes, seq: int) -> bool:
    """Whether the line is complete and its seq is at most `seq`. One with no newline may be in mid-append."""
    return line.endswith(b"\n") and peek_seq(line) <= seq
