"""Decoding the text that a person saved or piped in, whose encoding nothing declares."""

import io

from .errors import Invalid

# With or without a byte order mark.
UTF_8 = "utf-8-sig"


def detect_encoding(data: bytes) -> str:
    """Name the codec that decodes `data`. What chardet takes for binary, such as a terminal's output, is UTF-8."""
    # Imported late, since it takes a tenth of a second.
    import chardet

    # Among all of its encodings, chardet takes a short Western text for a DOS or Macintosh code page.
    detected = chardet.detect(data, max_bytes=max(len(data), 1), encoding_era=chardet.EncodingEra.MODERN_WEB)
    return detected["encoding"] or UTF_8


def check_one_encoding(data: bytes, encoding: str) -> None:
    """Refuse a text that was taken for a legacy encoding although much of it is UTF-8, which that would garble."""
    if encoding.lower().startswith("utf-"):
        return
    lines = {number: line for number, line in enumerate(data.splitlines(), 1) if not line.isascii()}
    not_utf_8 = [number for number, line in lines.items() if line.decode(errors="ignore").encode() != line]
    # A short line in a legacy encoding can be valid UTF-8 by chance.
    if not_utf_8 and len(not_utf_8) <= len(lines) * 3 / 4:
        raise Invalid(f"line {not_utf_8[0]} is not UTF-8, but other lines are; correct it, or remove it")


def decode(data: bytes) -> str:
    """Decode the text, with a newline for each kind of line ending, and U+FFFD for bytes that cannot be decoded."""
    encoding = detect_encoding(data)
    check_one_encoding(data, encoding)
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()
