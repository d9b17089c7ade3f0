"""Pictures in messages, and the notes that stand in for what Anthropic's API refuses.

The limits are those of platform.claude.com/docs/en/build-with-claude/vision.
"""

import base64
import io
import re
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from ...protocol.jsontext import Object, is_object
from ...protocol.limits import NAME_CHARACTERS
from ...protocol.slices import joined, slices, slices_between
from ..log.messages import Message, is_text, text_of

_PART_TYPES = ("image", "image_url", "input_image")
_DATA_URL = re.compile(r"data:([^;,]*)(?:;[^;,]*)*?;base64,")
# How the bytes of each type that Anthropic accepts begin.
_SIGNATURES = {
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
# Of one picture. Sizes in bytes are of the base64.
_MAX_PIXELS = 8000
_MAX_BYTES = 10 * 2**20
# Of one request. With more than a few pictures, each must be small.
_FEW_PICTURES = 20
_MAX_PIXELS_AMONG_MANY = 2000
_MAX_PICTURES = 600
# A request may have 32 MB, and its text needs some of that.
_MAX_TOTAL_BYTES = 28_000_000

# Anthropic refuses a failed tool result that is empty.
EMPTY_FAILURE_NOTE = "[The tool failed, with no output.]"


class InlineImage(NamedTuple):
    """A picture that is in the message itself. `data` is in base64."""

    media_type: str
    data: str


class RefusedImage(Exception):
    """A picture that Anthropic would refuse. The argument says why."""

    @property
    def note(self) -> str:
        return f"[image left out: {self}]"


def is_image(part: Object) -> bool:
    return part.get("type") in _PART_TYPES


def image_url(part: Object) -> str | None:
    """Return the URL of a picture in any provider's shape, or None if the part is no picture or has no URL."""
    if not is_image(part):
        return None
    source = part.get("image_url") or part.get("source")
    if is_object(source) and "data" in source:
        return joined(chain([f"data:{source.get('media_type')};base64,"], slices(str(source["data"]))))
    url = source.get("url") if is_object(source) else source
    return url if isinstance(url, str) else None


def inline_image(part: Object) -> InlineImage | None:
    """Return the picture that a part holds, or None if it holds none or only links to one."""
    url = image_url(part) or ""
    header = _DATA_URL.match(url, endpos=NAME_CHARACTERS)
    return InlineImage(header[1], data=joined(slices_between(url, header.end(), len(url)))) if header else None


def for_anthropic(messages: list[Message]) -> list[Message]:
    """Return one request's messages with a note for each refused picture and each empty failed result.

    The pictures that stay are in Anthropic's shape. Where there are too many for one request, the newest stay.
    """
    pictures = _RequestPictures()
    newest_first = [with_failure_note(pictures.fitted(message)) for message in reversed(messages)]
    return newest_first[::-1]


def with_failure_note(message: Message) -> Message:
    """Return the message, with a note as its content if it is a failed result that has none."""
    content = message["content"]
    has_only_text = isinstance(content, str) or all(map(is_text, content))
    if message["role"] == "tool" and message.get("is_error") and has_only_text and not text_of(message).strip():
        return {**message, "content": EMPTY_FAILURE_NOTE}
    return message


def _checked(image: InlineImage) -> tuple[InlineImage, int]:
    """Return the picture with the type that its bytes have, and its longer side in pixels. Raises `RefusedImage`."""
    # It brings in urllib, which a daemon that never sees a picture can do without.
    import imagesize

    # Some encoders break their lines.
    data = joined("".join(part.split()) for part in slices(image.data))
    if len(data) > _MAX_BYTES:
        raise RefusedImage("over 10 MB")
    try:
        raw = base64.b64decode(data, validate=True)
    except ValueError:
        raise RefusedImage("damaged") from None
    media_type = next((name for name, signature in _SIGNATURES.items() if signature.match(raw)), None)
    if media_type is None:
        raise RefusedImage("not JPEG, PNG, GIF or WebP")
    width, height = imagesize.get(io.BytesIO(raw))  # pyright: ignore[reportUnknownMemberType]
    if min(width, height) < 1:
        raise RefusedImage("damaged")
    if max(width, height) > _MAX_PIXELS:
        raise RefusedImage(f"over {_MAX_PIXELS} pixels")
    return InlineImage(media_type, data), max(width, height)


@dataclass
class _RequestPictures:
    """The pictures that one request has so far, which decide whether it can take another."""

    count: int = 0
    total_bytes: int = 0
    longest_side: int = 0

    def fitted(self, message: Message) -> Message:
        """Add the pictures of a message, the last first, and return it with a note for each that is refused."""
        content = message["content"]
        if isinstance(content, str) or not any(map(is_image, content)):
            return message
        last_first = [self._fitted_part(part) if is_image(part) else part for part in reversed(content)]
        return {**message, "content": last_first[::-1]}

    def _fitted_part(self, part: Object) -> Object:
        try:
            source = self._added_source(part)
        except RefusedImage as refusal:
            return {"type": "text", "text": refusal.note}
        options = {name: part[name] for name in ("cache_control", "transformations") if name in part}
        return {"type": "image", "source": source, **options}

    def _added_source(self, part: Object) -> Object:
        """Add a picture, and return its `source`. Raises `RefusedImage`."""
        if image := inline_image(part):
            image, side = _checked(image)
            self._add(len(image.data), side)
            return {"type": "base64", "media_type": image.media_type, "data": image.data}
        url = image_url(part) or ""
        source = part.get("source")
        if url[:8].lower().startswith(("https://", "http://")):
            source = {"type": "url", "url": url}
        elif not (is_object(source) and source.get("type") == "file"):
            raise RefusedImage("not at hand")
        self._add(size=0, side=0)
        return source

    def _add(self, size: int, side: int) -> None:
        longest_side = max(self.longest_side, side)
        max_count = _MAX_PICTURES if longest_side <= _MAX_PIXELS_AMONG_MANY else _FEW_PICTURES
        if self.count >= max_count or self.total_bytes + size > _MAX_TOTAL_BYTES:
            raise RefusedImage("too many for one request")
        self.count += 1
        self.total_bytes += size
        self.longest_side = longest_side
