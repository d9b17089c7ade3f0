"""The parts of a message's content: making them, and telling what a person typed from what the agent injected."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ...protocol.jsontext import Object, is_array
from ...protocol.slices import joined, slices_between
from .fields import as_text


def text_part(text: str) -> Object:
    return {"type": "text", "text": text}


def image_part(media_type: Any, data: Any) -> Object:
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def text_in(part: Object) -> str:
    """The part's text, which is empty if it has none."""
    text = part.get("text")
    return text if isinstance(text, str) else ""


def is_blank(part: Object) -> bool:
    return part.get("type") == "text" and not text_in(part)


def parts_in(content: Any) -> list[Object]:
    """The parts of content that is a string, one part, or a list of either."""
    values = content if is_array(content) else [content]
    return [text_part(value) if isinstance(value, str) else value for value in values if isinstance(value, str | dict)]


def content_of(parts: list[Object]) -> str | list[Object]:
    """The content to store for these parts: plain text where that says it all."""
    parts = [part for part in parts if not is_blank(part)]
    if len(parts) == 1 and parts[0].get("type") == "text":
        return as_text(parts[0]["text"])
    return parts or ""


def all_start_with(parts: list[Object], prefixes: tuple[str, ...]) -> bool:
    return all(text_in(part).startswith(prefixes) for part in parts)


class UserInput(NamedTuple):
    """The parts of a user's message, sorted by who wrote them."""

    # By a person.
    typed: list[Object]
    # By the agent.
    injected: list[Object]

    def all_injected(self) -> "UserInput":
        """The same parts, with none of them taken for typed."""
        return UserInput([], self.injected + self.typed)


def split_injected(
    parts: list[Object], prefixes: tuple[str, ...], find_spans: Callable[[str], Iterable[tuple[int, int]]]
) -> UserInput:
    """Sort the parts. What is injected is any text that starts with one of `prefixes`, and the spans within a text."""
    typed: list[Object] = []
    injected: list[Object] = []
    for part in parts:
        if part.get("type") != "text":
            typed.append(part)
            continue
        text = text_in(part)
        if spans := list(find_spans(text)):
            injected += [text_part(text[start:end]) for start, end in spans]
            text = joined(_around(spans, text)).strip()
        if not text:
            continue
        if text.lstrip().startswith(prefixes):
            injected.append(text_part(text))
        else:
            typed.append(text_part(text))
    return UserInput(typed, injected)


def _around(spans: list[tuple[int, int]], text: str) -> Iterator[str]:
    """The slices of the text that lie outside the spans."""
    position = 0
    for start, end in spans:
        yield from slices_between(text, position, start)
        position = end
    yield from slices_between(text, position, len(text))
