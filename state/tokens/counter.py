"""How many tokens a message takes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...protocol.jsontext import Object, dumps
from ..log.messages import Message, arguments_text
from .estimate import estimate

# The role and the delimiters that a provider puts around a message, and around a call.
FRAME_TOKENS = 4
_CALL_FRAME_TOKENS = 12
# Providers scale an image down to about this, whatever its size in bytes.
_IMAGE_TOKENS = 1600
IMAGE_PARTS = ("image", "image_url", "input_image")


class TokenCounter(NamedTuple):
    """A counter of messages' tokens. `text` counts those of a text: it is our estimate, or a real tokenizer."""

    text: Callable[[str], int]

    def message(self, message: Message) -> int:
        content = message["content"]
        tokens = FRAME_TOKENS
        if isinstance(content, str):
            tokens += self.text(content)
        else:
            tokens += sum(map(self._part, content))
        if "name" in message:
            tokens += self.text(message["name"])
        for call in message.get("tool_calls", ()):
            tokens += _CALL_FRAME_TOKENS + self.text(call["name"]) + self.text(arguments_text(call))
        return tokens

    def messages(self, messages: Iterable[Message]) -> int:
        return sum(map(self.message, messages))

    def _part(self, part: Object) -> int:
        kind = part.get("type")
        if kind in ("text", "reasoning") and isinstance(part.get("text"), str):
            return self.text(part["text"]) + 1
        if kind == "opaque":
            declared = part.get("tokens")
            if isinstance(declared, int) and 0 <= declared < 2**32:
                return declared
        if kind in IMAGE_PARTS:
            return _IMAGE_TOKENS
        return self.text(dumps(part).decode())


# A session's own figures are always counted with this, whatever counts its contexts.
ESTIMATE = TokenCounter(estimate)
