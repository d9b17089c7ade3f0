"""Text as editors and shells save it."""

import codecs
import io
from typing import BinaryIO, TextIO

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def _windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("sessiond.windows_1252", _windows_1252)


def open_text(file: BinaryIO) -> TextIO:
    """Decode a seekable file, with any line ending.

    UTF-16 and UTF-32 are known by their mark, or by the zeros beside a first ASCII character. The
    rest is UTF-8, whose stray bytes stay in the text as surrogate escapes: see `as_utf8`.
    """
    head = file.read(4)
    file.seek(0)
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    zeros = "".join("-" if byte else "0" for byte in head)
    encoding = encoding or {"-0-0": "utf-16-le", "0-0-": "utf-16-be"}.get(zeros)
    if encoding:
        return io.TextIOWrapper(file, encoding, errors="replace")
    return io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape")


def as_utf8(text: str) -> tuple[bytes, bool]:
    """The text in UTF-8, and whether it had stray bytes, which are read as Windows-1252."""
    try:
        return text.encode(), False
    except UnicodeEncodeError:
        raw = text.encode(errors="surrogateescape")
        return raw.decode(errors="sessiond.windows_1252").encode(), True


def decode(data: bytes) -> str:
    return as_utf8(open_text(io.BytesIO(data)).read())[0].decode()
