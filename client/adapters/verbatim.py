"""A framework's item, kept beside the messages that were made of it, so that it can be given back exactly.

It is JSON in a string, where nothing can change a number or half a surrogate pair. A long text that the messages have
too is not kept twice: the string says where in them it is.
"""

import json
from collections.abc import Iterator
from typing import Any, cast

_WORTH_SHARING = 60


def _texts(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(value, str):
        if len(value) >= _WORTH_SHARING:
            yield path, value
    elif isinstance(value, dict | list):
        container = cast("Any", value)
        for step in cast("Any", container if isinstance(value, dict) else range(len(container))):
            yield from _texts(container[step], (*path, step))


def _at(value: Any, path: Any) -> Any:
    for step in path:
        value = value[step]
    return value


def _is_stored_as_it_is(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore").decode() == text


def packed(item: Any, messages: list[dict[str, Any]]) -> str:
    held = [json.loads(json.dumps(item))]
    places = {text: path for path, text in _texts([message["content"] for message in messages])}
    shared = [(path, places[text]) for path, text in _texts(held) if text in places and _is_stored_as_it_is(text)]
    for path, _ in shared:
        _at(held, path[:-1])[path[-1]] = ""
    return json.dumps([held, shared], separators=(",", ":"))


def unpacked(verbatim: str, messages: list[dict[str, Any]] | None) -> Any:
    """Without the messages, its long texts are blank."""
    held, shared = json.loads(verbatim)
    for path, place in shared if messages else ():
        _at(held, path[:-1])[path[-1]] = _at([message["content"] for message in messages or ()], place)
    return held[0]


def fields_of(value: Any) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else [] if value is None else [value]


def data_part(kind: Any, value: Any) -> dict[str, Any]:
    """For what has no counterpart among our parts. It is shown, and counted, but not searched."""
    return {"type": "data", "text": f"{kind}: {json.dumps(value, ensure_ascii=False)}"}


def plain_if_text(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    return parts[0]["text"] if len(parts) == 1 and parts[0]["type"] == "text" else parts or ""
