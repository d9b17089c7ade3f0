"""How many tokens a message takes, estimated on the high side."""

from ..protocol.jsontext import Object, dumps
from .messages import Message, arguments_text, is_text

# The role and the delimiters that a provider puts around a message, and around a call.
FRAME_TOKENS = 5
CALL_FRAME_TOKENS = 12
# Providers scale an image down to about this, whatever its size in bytes.
IMAGE_TOKENS = 1600
IMAGE_PARTS = ("image", "image_url", "input_image")

_LETTERS = b"abcdefghijklmnopqrstuvwxyz "


def count_text(text: str) -> int:
    data = text.encode()
    others = len(data.translate(None, _LETTERS))
    return (3 * (len(data) - others) + 8 * others + 9) // 10


def count_message(message: Message) -> int:
    content = message["content"]
    tokens = FRAME_TOKENS + (count_text(content) if isinstance(content, str) else sum(map(_count_part, content)))
    if "name" in message:
        tokens += count_text(message["name"])
    for call in message.get("tool_calls", ()):
        tokens += CALL_FRAME_TOKENS + count_text(call["name"]) + count_text(arguments_text(call))
    return tokens


def _count_part(part: Object) -> int:
    if is_text(part) or (part.get("type") == "reasoning" and isinstance(part.get("text"), str)):
        return count_text(part["text"]) + 1
    return IMAGE_TOKENS if part.get("type") in IMAGE_PARTS else count_text(dumps(part).decode())
