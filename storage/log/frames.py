"""An archived log: independent zstd frames, cut at line ends, so that a read opens only those it needs."""

import io
import mmap
import os
import tempfile
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard

from ...protocol.limits import LINE_BYTES, MIB
from .lines import decode, encode, seq_in
from .store import Damaged

FRAME_BYTES = MIB
_MAGIC = b"\x28\xb5\x2f\xfd"
_LONGEST_HEADER = 18
_CHECKSUM_BYTES = 4
_LARGEST = FRAME_BYTES + LINE_BYTES


class Frame(NamedTuple):
    start: int
    end: int


def pack(data: bytes) -> bytes:
    frame = zstandard.ZstdCompressor(level=3, write_checksum=True).compress(data)
    # The uncompressed copy is about to be removed.
    if zstandard.decompress(frame) != data:
        raise OSError("a compressed frame does not read back as it was written")
    return frame


def unpack(frame: bytes) -> bytes:
    """One that `pack` made."""
    try:
        if not 0 <= zstandard.frame_content_size(frame) <= _LARGEST:
            raise zstandard.ZstdError("it states no size that a frame of ours has")
        return zstandard.decompress(frame)
    except zstandard.ZstdError as error:
        raise Damaged(f"a compressed frame is damaged ({error})") from None


def pack_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for line in lines:
        pending += line
        if len(pending) >= FRAME_BYTES:
            yield pack(bytes(pending))
            pending.clear()
    if pending:
        yield pack(bytes(pending))


def _frame_at(file: BinaryIO, start: int, size: int) -> Frame | None:
    """Found from the block headers (RFC 8878, 3.1.1.2), with nothing decompressed. None if it is not whole."""
    header = os.pread(file.fileno(), _LONGEST_HEADER, start)
    if not header.startswith(_MAGIC):
        return None
    try:
        end = start + zstandard.frame_header_size(header)
        checksum = _CHECKSUM_BYTES if zstandard.get_frame_parameters(header).has_checksum else 0
    except zstandard.ZstdError:
        return None
    while end + 3 <= size:
        block = int.from_bytes(os.pread(file.fileno(), 3, end), "little")
        is_last, is_one_repeated_byte = block & 1, (block >> 1) & 3 == 1
        end += 3 + (1 if is_one_repeated_byte else block >> 3)
        if is_last:
            return Frame(start, end + checksum) if end + checksum <= size else None
    return None


def _frames(file: BinaryIO) -> list[Frame]:
    """The whole frames. One that is being appended is left out."""
    size = os.fstat(file.fileno()).st_size
    frames: list[Frame] = []
    while frame := _frame_at(file, frames[-1].end if frames else 0, size):
        frames.append(frame)
    return frames


def _inflate(file: BinaryIO, frame: Frame, step: int) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor().decompressobj()
    try:
        # Another tool's frame can be of any size, and a byte of it can stand for 32 KiB.
        if not 0 <= zstandard.frame_content_size(os.pread(file.fileno(), _LONGEST_HEADER, frame.start)) <= _LARGEST:
            step = min(step, 256)
        for at in range(frame.start, frame.end, step):
            yield decompressor.decompress(os.pread(file.fileno(), min(step, frame.end - at), at))
    except zstandard.ZstdError as error:
        raise Damaged(f"a compressed frame is damaged ({error})") from None


def _lines(file: BinaryIO, frame: Frame, step: int = MIB) -> Iterator[bytes]:
    """Our frames fit in one default step, so their checksum is checked before any line comes out."""
    begun = bytearray()
    for data in _inflate(file, frame, step):
        for line in io.BytesIO(data):
            begun += line
            if line.endswith(b"\n") or len(begun) >= LINE_BYTES:
                yield bytes(begun)
                begun.clear()
    if begun:
        yield bytes(begun)


def _position(file: BinaryIO, frames: list[Frame], seq: int) -> int:
    """Of the frame that holds this `seq`."""
    after = bisect_right(frames, seq, 1, key=lambda frame: seq_in(next(_lines(file, frame, 1 << 14), b"")))
    return after - 1


def lines_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """Starting with the frame that holds this `seq`."""
    frames = _frames(file)
    for frame in frames[_position(file, frames, seq) :]:
        yield from _lines(file, frame)


def lines_back_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    frames = _frames(file)
    for frame in reversed(frames[: _position(file, frames, seq) + 1]):
        yield from reversed(list(_lines(file, frame)))


def all_lines(file: BinaryIO) -> Iterator[bytes]:
    frames = _frames(file)
    for frame in frames:
        yield from _lines(file, frame)
    if not frames or frames[-1].end != os.fstat(file.fileno()).st_size:
        raise Damaged("a compressed frame is cut short")


def salvaged_lines(file: BinaryIO) -> Iterator[bytes]:
    """Whatever can still be decompressed, going on at the next frame after each fault."""
    size = os.fstat(file.fileno()).st_size
    if not size:
        return
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_MAGIC)
        while start >= 0:
            whole = _frame_at(file, start, size)
            try:
                # Once through first, so that no line of a frame that fails comes out as sound.
                deque(_inflate(file, whole or Frame(start, size), MIB), 0)
                yield from _lines(file, whole or Frame(start, size))
            except Damaged:
                yield from _unverified_lines(file, Frame(start, whole.end - _CHECKSUM_BYTES if whole else size))
                whole = None
            start = data.find(_MAGIC, whole.end if whole else start + 1)


def salvaged_from(data: bytes, scratch: Path) -> Iterator[bytes]:
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.write(data)
        file.flush()
        yield from salvaged_lines(file)


def _unverified_lines(file: BinaryIO, frame: Frame) -> Iterator[bytes]:
    """Of a frame that failed. Any line of it may be altered, and says so from now on."""
    # The step that fails gives nothing, so the steps are small and stop short of the checksum.
    with suppress(Damaged):
        for raw in _lines(file, frame, step=64):
            try:
                line = decode(raw)
                yield encode(line | {"_sd": {**line.get("_sd", {}), "unverified": True}})
            except (Damaged, TypeError):
                yield raw
