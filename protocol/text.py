"""Decoding the text that a person saved or piped in, whose encoding nothing declares."""

import io
from contextlib import suppress

# With or without a byte order mark.
UTF_8 = "utf-8-sig"


def detect_encoding(data: bytes) -> str:
    """Name the codec that decodes `data`. Binary data, which has none, gets UTF-8.

    chardet is not asked about valid UTF-8. It takes some of it for UTF-7 or HZ, and even for ASCII it loads models
    that cost 0.1 s and keep 34 MB. UTF-16 with no byte order mark can be valid UTF-8 too, but opens with a NUL.
    """
    if b"\0" not in data[:2]:
        with suppress(UnicodeDecodeError):
            data.decode()
            return UTF_8
    import chardet

    # Among all of its encodings, chardet takes a short Western text for a DOS or Macintosh code page.
    detected = chardet.detect(data, max_bytes=len(data), encoding_era=chardet.EncodingEra.MODERN_WEB)
    return detected["encoding"] or UTF_8


def decode(data: bytes) -> str:
    """Decode the text, with a newline for each kind of line ending, and U+FFFD for bytes that cannot be decoded."""
    return io.TextIOWrapper(io.BytesIO(data), detect_encoding(data), errors="replace").read()
