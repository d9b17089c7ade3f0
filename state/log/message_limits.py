"""The limits on the fields of a caller's message. A log may hold messages past them, from imports and transcripts."""

from typing import Annotated, TypedDict

from ...protocol.limits import KEY_CHARACTERS, LIST_ITEMS, MAP_ITEMS, NAME_CHARACTERS, REQUEST_BYTES, TEXT_CHARACTERS
from ...protocol.methods.declaration import Fields, ShortText, at_most
from .messages import Message
from .validation import BadField, parse

# Some gateways put a model's signed reasoning into it.
_CallId = Annotated[str, at_most(TEXT_CHARACTERS)]
# A caller may give these any type. Strings among them are indexed or listed.
_UNTYPED_CHARACTERS = {"ref": KEY_CHARACTERS, "model": NAME_CHARACTERS}


class _LimitedCall(TypedDict):
    """The fields of a `ToolCall` that have limits of their own."""

    id: _CallId
    name: ShortText


class LimitedMessage(TypedDict, total=False):
    """Each string, list and map of a `Message`, with its limit."""

    content: Annotated[str, at_most(REQUEST_BYTES)] | Annotated[list[Fields], at_most(LIST_ITEMS)]
    timestamp: ShortText
    id: Annotated[str, at_most(KEY_CHARACTERS)] | int
    name: ShortText
    agent: ShortText
    tool_calls: Annotated[list[_LimitedCall], at_most(MAP_ITEMS)]
    tool_call_id: _CallId
    usage: Fields


def check_limits(message: Message) -> None:
    """Raise `BadField` if a field is past its limit."""
    parse(message, LimitedMessage)
    for name, limit in _UNTYPED_CHARACTERS.items():
        value = message.get(name)
        if isinstance(value, str) and len(value) > limit:
            raise BadField(name, f"may have at most {limit:,} characters")
