"""How many tokens a message takes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...protocol.jsontext import Object, dump_text, is_array, is_object
from ..log.messages import Message, arguments_text
from .estimate import estimate
from .media import IMAGE_TOKENS, media_tokens
from .rough import rough_count

# The role and the delimiters that a provider puts around a message, and around a call.
FRAME_TOKENS = 4
_CALL_FRAME_TOKENS = 12
IMAGE_PARTS = ("image", "image_url", "input_image")
# The text that a model is given beside a document.
_CAPTION_FIELDS = ("title", "context", "filename")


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
        if (tokens := media_tokens(part)) is not None:
            return tokens + sum(self.text(part[name]) for name in _CAPTION_FIELDS if isinstance(part.get(name), str))
        if kind in IMAGE_PARTS:
            return IMAGE_TOKENS
        source = part.get("source")
        if is_object(source) and is_array(source.get("content")):
            # A document that is made of parts, some of which may be pictures.
            inner_tokens = sum(self._part(inner) for inner in source["content"] if is_object(inner))
            return inner_tokens + self._part(part | {"source": None})
        return self.text(dump_text(part))


def _higher_count(text: str) -> int:
    return max(estimate(text), rough_count(text))


# What budgets and limits are held to, unless a tokenizer is chosen.
ESTIMATE = TokenCounter(estimate)
# What a session's own figures are counted with, whatever counts its contexts. Its calibration is of this count too.
ROUGH = TokenCounter(rough_count)
# For what must hold by both of those.
CAUTIOUS = TokenCounter(_higher_count)
