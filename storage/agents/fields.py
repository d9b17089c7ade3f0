"""Taking values from records whose shape no one has promised. A value of the wrong type counts as absent."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object, is_array, is_object
from ...state.tokens.usage import count_in


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: Any) -> Object:
    return value if is_object(value) else {}


def items(value: Any) -> list[Any]:
    return value if is_array(value) else []


def objects(value: Any) -> list[Object]:
    return [item for item in items(value) if is_object(item)]


def text_part(value: str) -> Object:
    return {"type": "text", "text": value}


def parts_in(content: Any) -> list[Object]:
    """Content that is a string, one part, or a list of either."""
    listed = content if is_array(content) else [content]
    return [text_part(part) if isinstance(part, str) else part for part in listed if isinstance(part, str | dict)]


def is_blank(part: Object) -> bool:
    return part.get("type") == "text" and not text(part.get("text"))


def content_of(parts: list[Object]) -> str | list[Object]:
    """Plain text where that says it all."""
    parts = [part for part in parts if not is_blank(part)]
    if len(parts) == 1 and parts[0].get("type") == "text":
        return text(parts[0]["text"])
    return parts or ""


def image_part(media_type: Any, data: Any) -> Object:
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def usage_of(given: Any, names: tuple[str, str, str, str], includes_cache: bool = False) -> Object:
    """In Anthropic's spelling. `names` are the agent's for the input, the output, and the cache read and written."""
    if not is_object(given):
        return {}
    sent, received, read, written = (count_in(given, name) for name in names)
    return {
        "input_tokens": max(0, sent - (read + written) * includes_cache),
        "output_tokens": received,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    }


def separated(
    parts: list[Object], is_injected: Callable[[str], object], spans: re.Pattern[str] | None = None
) -> tuple[list[Object], list[Object]]:
    """What a person typed, and what the agent added: whole parts, and `spans` within parts."""
    typed: list[Object] = []
    injected: list[Object] = []
    for part in parts:
        if part.get("type") != "text":
            typed.append(part)
            continue
        rest = text(part.get("text"))
        if spans and (found := [span[0] for span in spans.finditer(rest)]):
            injected += map(text_part, found)
            rest = spans.sub("", rest).strip()
        if rest:
            (injected if is_injected(rest.lstrip()) else typed).append(text_part(rest))
    return typed, injected


def json_in(path: Path) -> Object:
    """What a file beside a transcript says, if it is there and can be read."""
    try:
        return mapping(jsontext.loads(path.read_bytes())) if path.is_file() else {}
    except (OSError, SessiondError):
        return {}
