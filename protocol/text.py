"""Decoding the text that a person saved or piped in, whose encoding nothing declares."""

import io

# With or without a byte order mark.
UTF_8 = "utf-8-sig"


def detect_encoding(data: bytes) -> str:
    """Name the codec that decodes `data`. What chardet takes for binary, such as a terminal's output, is UTF-8."""
    # Imported late, since it takes a tenth of a second.
    import chardet

    # Among all of its encodings, chardet takes a short Western text for a DOS or Macintosh code page.
    detected = chardet.detect(data, max_bytes=max(len(data), 1), encoding_era=chardet.EncodingEra.MODERN_WEB)
    return detected["encoding"] or UTF_8


def decode(data: bytes) -> str:
    """Decode the text, with a newline for each kind of line ending, and U+FFFD for bytes that cannot be decoded."""
    return io.TextIOWrapper(io.BytesIO(data), detect_encoding(data), errors="replace").read()
