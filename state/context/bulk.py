"""Bounding the memory that a context takes.

A budget of tokens bounds only text. A message of a few tokens can carry megabytes beside it, in a field of the caller's
own, a picture or an opaque part. That is its *bulk*.
"""

from collections.abc import Iterable, Iterator
from typing import cast

from ...protocol.json_slices import rough_size
from ...protocol.limits import CONTEXT_BULK_BYTES
from ..log.messages import Message, arguments_text, is_text
from .truncation import text_with_omissions

# About what a parsed value takes beside its text.
_VALUE_BYTES = 64
# An ordinary message has less bulk than this, and is never changed.
_ORDINARY_BYTES = 1 << 14
_KNOWN_FIELDS = Message.__required_keys__ | Message.__optional_keys__


def _size(value: object, most: int) -> int:
    return rough_size(value, most, _VALUE_BYTES)


def _bulk_of(message: Message, most: int) -> int:
    content = message["content"]
    text_size = (
        len(content) if isinstance(content, str) else sum(len(part["text"]) for part in content if is_text(part))
    )
    return _size(message, text_size + most) - text_size


def _without_bulk(message: Message) -> Message:
    """Return the message with all its text and calls, and little else. It is marked `clipped`."""
    known = ((name, value) for name, value in message.items() if name in _KNOWN_FIELDS)
    small = {name: value for name, value in known if _size(value, _ORDINARY_BYTES) <= _ORDINARY_BYTES}
    light = cast("Message", small)
    light["content"] = text_with_omissions(message)
    light["_sd"] = {**light.get("_sd", {}), "clipped": True}
    if "tool_call_id" in message:
        light["tool_call_id"] = message["tool_call_id"]
    if "tool_calls" in message and "tool_calls" not in light:
        light["tool_calls"] = [
            {"id": call["id"], "name": call["name"], "arguments": arguments_text(call)}
            for call in message["tool_calls"]
        ]
    return light


class BulkLimit:
    """A limit on the bulk of the messages that are held at once. Those that come first keep theirs."""

    def __init__(self) -> None:
        self._room = CONTEXT_BULK_BYTES

    def apply(self, messages: Iterable[Message]) -> Iterator[Message]:
        return map(self._within_room, messages)

    def _within_room(self, message: Message) -> Message:
        bulk = _bulk_of(message, max(self._room, _ORDINARY_BYTES))
        if bulk <= _ORDINARY_BYTES:
            return message
        if bulk > self._room:
            return _without_bulk(message)
        self._room -= bulk
        return message
