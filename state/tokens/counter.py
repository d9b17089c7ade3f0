"""How many tokens a message takes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...protocol.jsontext import Object, dumps
from ..log.messages import Message, arguments_text, is_text
from .estimate import estimate

# The role and the delimiters that a provider puts around a message, and around a call.
FRAME_TOKENS = 4
_CALL_FRAME_TOKENS = 12
# Providers scale an image down to about this, whatever its size in bytes.
_IMAGE_TOKENS = 1600
IMAGE_PARTS = ("image", "image_url", "input_image")


class TokenCounter(NamedTuple):
    """Counts messages with a count of text: our estimate, or a real tokenizer's."""

    text: Callable[[str], int]

    def message(self, message: Message) -> int:
        content = message["content"]
        tokens = FRAME_TOKENS + (self.text(content) if isinstance(content, str) else sum(map(self._part, content)))
        if "name" in message:
            tokens += self.text(message["name"])
        for call in message.get("tool_calls", ()):
            tokens += _CALL_FRAME_TOKENS + self.text(call["name"]) + self.text(arguments_text(call))
        return tokens

    def messages(self, messages: Iterable[Message]) -> int:
        return sum(map(self.message, messages))

    def _part(self, part: Object) -> int:
        if is_text(part) or (part.get("type") == "reasoning" and isinstance(part.get("text"), str)):
            return self.text(part["text"]) + 1
        if part.get("type") == "opaque" and isinstance(tokens := part.get("tokens"), int) and 0 <= tokens < 2**32:
            return tokens
        return _IMAGE_TOKENS if part.get("type") in IMAGE_PARTS else self.text(dumps(part).decode())


# What a session's own figures are in, whatever a context is counted with.
ESTIMATE = TokenCounter(estimate)
