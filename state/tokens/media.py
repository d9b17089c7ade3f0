"""The tokens of a PDF, a sound or a picture, which go by its pages or its length and not by its bytes."""

import base64
import io
import logging
import math
import string
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from ...protocol.jsontext import Object, is_object
from ...protocol.slices import slices

# Providers scale an image down to about this, whatever its size in bytes.
IMAGE_TOKENS = 1600
# A page is given as its text, which Anthropic puts at 1,500 to 3,000 tokens, and as a picture.
PAGE_TOKENS = 3000 + IMAGE_TOKENS
# Gemini's rates. A video has its sound too.
AUDIO_TOKENS_PER_SECOND = 32
_VIDEO_TOKENS_PER_SECOND = 263 + AUDIO_TOKENS_PER_SECOND
# What is assumed of a file that cannot be read, and of one that is only linked to.
_BYTES_PER_PAGE = 50_000
_AUDIO_BYTES_PER_SECOND = 4000
_VIDEO_BYTES_PER_SECOND = 100_000
_LINKED_SECONDS = 60

# Providers spell a file's part in many ways, but with few words. These fields hold the object that has the file.
_WRAPPER_FIELDS = (
    *("source", "file", "document", "resource", "audio", "input_audio", "audio_url", "video", "video_url"),
    *("image", "image_url", "inlineData", "inline_data", "fileData", "file_data"),
)
# These hold its base64, its URL or its id.
_CONTENT_FIELDS = ("data", "file_data", "base64", "bytes", "blob", "audio")
_LINK_FIELDS = ("url", "file_url", "image_url", "audio_url", "uri", "fileUri", "file_uri", "file_id")
_MEDIA_TYPE_FIELDS = ("media_type", "mime_type", "mediaType", "mimeType")
# By a word in a part's type, in order of precedence: its media type, if it names none.
_USUAL_MEDIA_TYPES = {
    "image": "image/*",
    "audio": "audio/*",
    "video": "video/*",
    "document": "application/pdf",
    "file": "application/pdf",
}
_PDF_IN_BASE64 = "JVBERi0"
_NOT_BASE64 = bytes(range(256)).translate(None, f"{string.ascii_letters}{string.digits}+/-_".encode())
_AUDIO_SUFFIXES = ("wav", "mp3", "m4a", "aac", "ogg", "opus", "flac", "aiff")
# Sound with no header. Its rate is taken for the lowest in use: 16 kHz of 16 bits.
_RAW_AUDIO_TYPES = ("audio/pcm", "audio/l16")
_RAW_AUDIO_BYTES_PER_SECOND = 32_000
_MOST_REMEMBERED = 1000

# It would log what is odd about each user's file.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


class _File(NamedTuple):
    """A file in a message. `data` is its base64, or None if the message only links to it."""

    media_type: str
    data: str | None


# By a file's media type and a hash of it. A context counts each message several times, and reading a file is slow.
_remembered: dict[tuple[str, int], int] = {}


def media_tokens(part: Object) -> int | None:
    """The tokens of a part that has a PDF, a sound, a video or a picture, or None for any other part."""
    file = _file_in(part)
    if file is None:
        return None
    if file.media_type.startswith("image/"):
        return IMAGE_TOKENS
    if not file.media_type.startswith(("application/pdf", "audio/", "video/")):
        return None
    key = (file.media_type, hash(file.data))
    tokens = _remembered.get(key)
    if tokens is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        tokens = _remembered[key] = _file_tokens(file)
    return tokens


def _file_in(part: Object) -> _File | None:
    layers = list(_layers(part))
    content = _first_text(layers, _CONTENT_FIELDS) or _first_text(layers, _LINK_FIELDS)
    if not content:
        return None
    media_type = _first_text(layers, _MEDIA_TYPE_FIELDS)
    if content.startswith("data:"):
        header, _, data = content.partition(",")
        media_type = header.removeprefix("data:").partition(";")[0] or media_type
    elif _first_text(layers, _CONTENT_FIELDS) and "://" not in content[:12]:
        data = content
    else:
        data = None
    if data and data.startswith(_PDF_IN_BASE64):
        media_type = "application/pdf"
    return _File(media_type.lower() or _implied_media_type(layers), data)


def _layers(part: Object) -> Iterator[Object]:
    """The part, and the objects within it that may have its file."""
    yield part
    for name in _WRAPPER_FIELDS:
        if is_object(part.get(name)):
            yield from _layers(part[name])


def _first_text(layers: list[Object], names: tuple[str, ...]) -> str:
    values = (layer.get(name) for layer in layers for name in names)
    return next((value for value in values if isinstance(value, str) and value), "")


def _implied_media_type(layers: list[Object]) -> str:
    """The media type that a file's name or its part's type suggests, or "" if the part is no file's."""
    part = layers[0]
    # A part with no type is named by its field, as in `{"document": …}`.
    kind = str(part.get("type") or " ".join(part)).lower()
    usual = next((media_type for word, media_type in _USUAL_MEDIA_TYPES.items() if word in kind), "")
    _, has_suffix, suffix = _first_text(layers, ("filename",)).lower().rpartition(".")
    file_format = suffix if has_suffix else _first_text(layers, ("format",))
    if usual == "audio/*" and file_format:
        return f"audio/{file_format}"
    if usual != "application/pdf":
        return usual
    if file_format in _AUDIO_SUFFIXES:
        return f"audio/{file_format}"
    is_text = any(layer.get("type") == "text" for layer in layers)
    return usual if file_format in ("", "pdf") and not is_text else ""


def _file_tokens(file: _File) -> int:
    content = None if file.data is None else _decoded(file.data)
    if file.media_type.startswith("application/pdf"):
        return PAGE_TOKENS * (1 if content is None else _page_count(content))
    is_video = file.media_type.startswith("video/")
    if content is None:
        seconds = _LINKED_SECONDS
    elif file.media_type.startswith(_RAW_AUDIO_TYPES):
        seconds = len(content) / _RAW_AUDIO_BYTES_PER_SECOND
    else:
        seconds = _seconds(content) or len(content) / (_VIDEO_BYTES_PER_SECOND if is_video else _AUDIO_BYTES_PER_SECOND)
    return max(1, math.ceil(seconds)) * (_VIDEO_TOKENS_PER_SECOND if is_video else AUDIO_TOKENS_PER_SECOND)


def _decoded(data: str) -> bytes:
    """The bytes of base64 in either alphabet, padded or not. Of other text, as many bytes as it would stand for."""
    try:
        return b"".join(map(base64.urlsafe_b64decode, _whole_groups(data)))
    except ValueError:
        return bytes(len(data) * 3 // 4)


def _whole_groups(data: str) -> Iterator[bytes]:
    """Base64 in slices that can each be decoded, without line breaks and the like."""
    left_over = b""
    for part in slices(data):
        digits = left_over + part.encode("ascii").translate(None, _NOT_BASE64)
        end = len(digits) - len(digits) % 4
        yield digits[:end]
        left_over = digits[end:]
    yield left_over + b"=="


def _page_count(content: bytes) -> int:
    import pypdf

    try:
        # `len(reader.pages)` would read every page.
        pages = cast("Any", pypdf.PdfReader(io.BytesIO(content)).root_object["/Pages"])
        count = int(pages["/Count"])
    except Exception:
        # A damaged file can raise anything, and its message must still be stored.
        count = 0
    return count if 0 < count <= len(content) else max(1, math.ceil(len(content) / _BYTES_PER_PAGE))


def _seconds(content: bytes) -> float | None:
    from tinytag import TinyTag

    try:
        tag = TinyTag.get(file_obj=io.BytesIO(content), tags=False)
    except Exception:
        # As for a PDF.
        return None
    seconds = tag.duration
    if tag.bitrate and content.startswith(b"RIFF"):
        # A WAV that was streamed has a header that claims no length, or the greatest.
        seconds_by_size = len(content) * 8 / 1000 / tag.bitrate
        seconds = min(seconds or seconds_by_size, seconds_by_size)
    # No codec takes under a byte a second.
    return seconds if seconds and 0 < seconds <= len(content) else None
