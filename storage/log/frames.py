"""The format of an archived log: a sequence of independent zstd frames, each of whole lines and with a checksum.

Each frame can be decompressed by itself, which has three uses:

- A read opens only the frames that it needs. It finds them by bisection, on the `seq` of each frame's first line.
- An append adds a frame and rewrites nothing. Reads pass over an incomplete last frame, so they can run beside it.
- Damage to one frame leaves the others readable, and `salvaged_lines` finds them by their magic number.

Concatenated frames are a valid zstd file, so `zstdcat` reads an archive, and a log that `zstd` compressed is read here.
"""

import io
import mmap
import os
import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard

from ...protocol.limits import LINE_BYTES, MIB
from .lines import decode, encode, peek_seq, with_mark
from .store import Damaged

# A frame ends with the line that takes its content to this size.
FRAME_BYTES = MIB
_MAX_CONTENT_BYTES = FRAME_BYTES + LINE_BYTES

# From RFC 8878, 3.1.1. A frame is a header that begins with the magic number, blocks, and perhaps a checksum.
_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_HEADER_BYTES = 18
_BLOCK_HEADER_BYTES = 3
_RUN_LENGTH_BLOCK = 1
_CHECKSUM_BYTES = 4

# A step is how many compressed bytes are given to the decompressor at a time.
# Our frames fit in one default step, so their checksum is verified before any line comes out.
_DEFAULT_STEP = MIB
_FIRST_LINE_STEP = 1 << 14
# Another tool's frame can be of any size, and a byte of it can stand for 32 KiB.
_UNKNOWN_SIZE_STEP = 256
# The step that fails gives nothing, so a small one loses little of a damaged frame.
_SALVAGE_STEP = 64


class Frame(NamedTuple):
    """A frame's place in its file, as byte offsets. `end` is exclusive."""

    start: int
    end: int


def pack(data: bytes) -> bytes:
    """Compress the data into one frame, and verify that, since the uncompressed copy is about to be removed."""
    frame = zstandard.ZstdCompressor(level=3, write_checksum=True).compress(data)
    if zstandard.decompress(frame) != data:
        raise OSError("a compressed frame does not read back as it was written")
    return frame


def unpack(frame: bytes) -> bytes:
    """Decompress one frame that `pack` made."""
    try:
        if not _states_usual_size(frame):
            raise zstandard.ZstdError("it states no size that a frame of ours has")
        return zstandard.decompress(frame)
    except zstandard.ZstdError as error:
        raise Damaged(f"a compressed frame is damaged ({error})") from None


def pack_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Compress the lines into frames of about `FRAME_BYTES` of content each."""
    pending: list[bytes] = []
    size = 0
    for line in lines:
        pending.append(line)
        size += len(line)
        if size >= FRAME_BYTES:
            yield pack(b"".join(pending))
            pending = []
            size = 0
    if pending:
        yield pack(b"".join(pending))


def lines_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """The lines in order, from the start of the frame that holds this `seq`."""
    frames = _complete_frames(file)
    index = _index_of_frame_holding(file, frames, seq)
    for frame in frames[index:]:
        yield from _frame_lines(file, frame)


def lines_back_from(file: BinaryIO, seq: int) -> Iterator[bytes]:
    """The lines in reverse order, from the end of the frame that holds this `seq`."""
    frames = _complete_frames(file)
    index = _index_of_frame_holding(file, frames, seq)
    for frame in reversed(frames[: index + 1]):
        yield from reversed(list(_frame_lines(file, frame)))


def all_lines(file: BinaryIO) -> Iterator[bytes]:
    """Every line in order. Raises `Damaged` after them if the file does not end with a complete frame."""
    frames = _complete_frames(file)
    for frame in frames:
        yield from _frame_lines(file, frame)
    if not frames or frames[-1].end != _size_of(file):
        raise Damaged("a compressed frame is cut short")


def salvaged_lines(file: BinaryIO) -> Iterator[bytes]:
    """The lines that can still be decompressed from a damaged archive. After a fault it goes on at the next frame."""
    file_size = _size_of(file)
    if not file_size:
        return
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_MAGIC)
        while start >= 0:
            complete = _frame_at(file, start, file_size)
            frame = complete or Frame(start, file_size)
            # Only a complete frame that decompresses is trusted about where it ends.
            search_from = start + 1
            try:
                # Verified first, so that no line of a frame that fails comes out unmarked.
                _verify(file, frame)
                yield from _frame_lines(file, frame)
                if complete:
                    search_from = frame.end
            except Damaged:
                if complete:
                    # Stop short of the checksum, which would fail the step that holds the last lines.
                    frame = Frame(start, frame.end - _CHECKSUM_BYTES)
                yield from _unverified_lines(file, frame)
            start = data.find(_MAGIC, search_from)


def salvaged_lines_from_bytes(data: bytes, scratch: Path) -> Iterator[bytes]:
    """The `salvaged_lines` of frames that are in memory, by way of a temporary file in the folder `scratch`."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.write(data)
        file.flush()
        yield from salvaged_lines(file)


def _unverified_lines(file: BinaryIO, frame: Frame) -> Iterator[bytes]:
    """The lines of a damaged frame, as far as it decompresses. Any may be altered, so each is marked for good."""
    with suppress(Damaged):
        for raw in _frame_lines(file, frame, _SALVAGE_STEP):
            try:
                yield encode(with_mark(decode(raw), "unverified"))
            except (Damaged, TypeError):
                yield raw


def _size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _header_at(file: BinaryIO, start: int) -> bytes:
    return os.pread(file.fileno(), _MAX_HEADER_BYTES, start)


def _states_usual_size(header: bytes) -> bool:
    """Whether a frame's header states a size that `pack` could have given it, which is safe to hold in memory."""
    return 0 <= zstandard.frame_content_size(header) <= _MAX_CONTENT_BYTES


def _frame_at(file: BinaryIO, start: int, file_size: int) -> Frame | None:
    """The complete frame that starts here, if any. Its end is found from its block headers, without decompressing."""
    header = _header_at(file, start)
    if not header.startswith(_MAGIC):
        return None
    try:
        position = start + zstandard.frame_header_size(header)
        checksum_bytes = _CHECKSUM_BYTES if zstandard.get_frame_parameters(header).has_checksum else 0
    except zstandard.ZstdError:
        return None
    while position + _BLOCK_HEADER_BYTES <= file_size:
        # From the lowest bit up: one bit for "last", two for the type, and the size (RFC 8878, 3.1.1.2).
        block_header = int.from_bytes(os.pread(file.fileno(), _BLOCK_HEADER_BYTES, position), "little")
        is_last = block_header & 1
        block_type = (block_header >> 1) & 0b11
        # A run-length block stores one byte, and its size says how often that is repeated.
        stored_bytes = 1 if block_type == _RUN_LENGTH_BLOCK else block_header >> 3
        position += _BLOCK_HEADER_BYTES + stored_bytes
        if is_last:
            end = position + checksum_bytes
            return Frame(start, end) if end <= file_size else None
    return None


def _complete_frames(file: BinaryIO) -> list[Frame]:
    """The file's frames, up to the first that is not complete, such as one that is being appended."""
    file_size = _size_of(file)
    frames: list[Frame] = []
    start = 0
    while frame := _frame_at(file, start, file_size):
        frames.append(frame)
        start = frame.end
    return frames


def _index_of_frame_holding(file: BinaryIO, frames: list[Frame], seq: int) -> int:
    def first_seq(frame: Frame) -> int:
        first_line = next(_frame_lines(file, frame, _FIRST_LINE_STEP), b"")
        return peek_seq(first_line)

    # The first frame need not be opened: it is the answer if no other is.
    return bisect_right(frames, seq, lo=1, key=first_seq) - 1


def _decompress(file: BinaryIO, frame: Frame, step: int) -> Iterator[bytes]:
    """The frame's content, in one chunk for each `step` compressed bytes."""
    decompressor = zstandard.ZstdDecompressor().decompressobj()
    try:
        if not _states_usual_size(_header_at(file, frame.start)):
            step = min(step, _UNKNOWN_SIZE_STEP)
        for offset in range(frame.start, frame.end, step):
            compressed = os.pread(file.fileno(), min(step, frame.end - offset), offset)
            yield decompressor.decompress(compressed)
    except zstandard.ZstdError as error:
        raise Damaged(f"a compressed frame is damaged ({error})") from None


def _verify(file: BinaryIO, frame: Frame) -> None:
    """Raise `Damaged` if the frame does not decompress, or fails its checksum."""
    for _ in _decompress(file, frame, _DEFAULT_STEP):
        pass


def _frame_lines(file: BinaryIO, frame: Frame, step: int = _DEFAULT_STEP) -> Iterator[bytes]:
    """The lines of one frame. What is too long for a line comes in pieces."""
    pieces: list[bytes] = []
    size = 0
    for chunk in _decompress(file, frame, step):
        # One step can give a whole large line, which `readline` would copy without letting another thread run.
        for piece in iter(partial(io.BytesIO(chunk).readline, MIB), b""):
            pieces.append(piece)
            size += len(piece)
            if piece.endswith(b"\n") or size >= LINE_BYTES:
                yield b"".join(pieces)
                pieces = []
                size = 0
    if pieces:
        yield b"".join(pieces)
