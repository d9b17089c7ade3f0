"""From a file's bytes to its text: decompression and the choice of an encoding."""

import codecs
import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, TextIO, cast

import zstandard

from ...protocol.errors import Invalid
from ...protocol.limits import MIB, UNPACKED_BYTES, UNPACKED_RATIO
from ...protocol.text import UTF_8, check_one_encoding, detect_encoding
from ..buffers import BUFFER_BYTES
from ..cancellation import check_cancelled
from .report import Unreadable

_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# chardet holds all that it examines in memory.
_DETECTED_BYTES = 16 * MIB


@contextmanager
def open_unpacked(path: Path, scratch: Path) -> Generator[BinaryIO]:
    """Open a file as seekable bytes. One that is compressed is unpacked to a temporary file in `scratch`."""
    with path.open("rb", buffering=BUFFER_BYTES) as file:
        decompressor = _decompressor(file)
        if decompressor is None:
            yield file
            return
        with tempfile.TemporaryFile(buffering=BUFFER_BYTES, dir=scratch) as unpacked:
            try:
                # It is measured first, so that one which is refused takes no room.
                _check_unpacked_size(decompressor, os.fstat(file.fileno()).st_size)
                unpacked.writelines(chunks_of(_decompressor(file) or file))
            except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
                raise Unreadable(f"cannot be decompressed: {error}") from None
            unpacked.seek(0)
            yield cast("BinaryIO", unpacked)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Read the rest of a file, for as long as it is wanted."""
    while chunk := file.read(MIB):
        check_cancelled()
        yield chunk


def _decompressor(file: BinaryIO) -> BinaryIO | None:
    """Make a reader that decompresses the file from its start. None if it is not compressed."""
    magic = os.pread(file.fileno(), 4, 0)
    file.seek(0)
    if magic.startswith(_GZIP_MAGIC):
        return cast("BinaryIO", gzip.open(file))
    if magic == _ZSTD_MAGIC:
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    return None


def unpacked_limit(packed_size: int) -> int:
    """The most that a compressed file of this size may unpack to."""
    return max(UNPACKED_BYTES, UNPACKED_RATIO * packed_size)


def too_much_unpacked(limit: int) -> Unreadable:
    return Unreadable(f"it unpacks to over {limit // MIB} MiB; if that is right, unpack it first")


def _check_unpacked_size(decompressor: BinaryIO, packed_size: int) -> None:
    limit = unpacked_limit(packed_size)
    size = 0
    for chunk in chunks_of(decompressor):
        size += len(chunk)
        if size > limit:
            raise too_much_unpacked(limit)


def detect_file_encoding(file: BinaryIO) -> str:
    """Name a file's encoding. ASCII and both forms of UTF-8 are all `UTF_8`."""
    file.seek(0)
    encoding = detect_encoding(file.read(_DETECTED_BYTES))
    return UTF_8 if codecs.lookup(encoding).name in ("ascii", "utf-8", UTF_8) else encoding


def check_file_encoding(file: BinaryIO, encoding: str) -> None:
    """Refuse a file that mixes UTF-8 with the encoding that it was taken to have."""
    file.seek(0)
    try:
        check_one_encoding(file.read(_DETECTED_BYTES), encoding)
    except Invalid as error:
        raise Unreadable(str(error)) from None
    file.seek(0)


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-")


def open_text(file: BinaryIO, encoding: str) -> TextIO:
    """Decode a file from its start, with any line ending.

    In UTF-8, bytes that cannot be decoded stay in the text as surrogate escapes, so that their line can be reported.
    """
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="surrogateescape" if encoding == UTF_8 else "replace")


def replace_escapes(text: str) -> str:
    """Put U+FFFD in place of surrogate escapes."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
