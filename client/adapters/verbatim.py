"""A framework's item, kept beside the messages that were made of it, so that it can be given back exactly.

It is JSON in a string, where nothing can change a number or half a surrogate pair. A long text that the messages have
too is not kept twice: the string says where in them it is.
"""

import json
from collections.abc import Iterator
from typing import Any, cast

# The keys and indexes that lead to a value within JSON.
_Path = tuple[str | int, ...]
_MIN_SHARED_CHARACTERS = 60


def pack(item: Any, messages: list[dict[str, Any]]) -> str:
    """Serialize an item, with a reference in place of each long text that is in the messages' content too."""
    # A copy, in a list so that even an item that is only a text has a container.
    wrapped = [json.loads(json.dumps(item))]
    content_paths = {text: path for path, text in _long_texts(_contents(messages))}
    references = [
        (item_path, content_paths[text])
        for item_path, text in _long_texts(wrapped)
        if text in content_paths and _is_valid_unicode(text)
    ]
    for item_path, _ in references:
        _set(wrapped, item_path, "")
    return json.dumps([wrapped, references], separators=(",", ":"))


def unpack(packed: str, messages: list[dict[str, Any]] | None) -> Any:
    """Restore an item. Without its messages, the texts that it shares with them are blank."""
    wrapped, references = json.loads(packed)
    if messages:
        for item_path, content_path in references:
            _set(wrapped, item_path, _get(_contents(messages), content_path))
    return wrapped[0]


def _contents(messages: list[dict[str, Any]]) -> list[Any]:
    return [message["content"] for message in messages]


def _long_texts(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, str]]:
    if isinstance(value, str):
        if len(value) >= _MIN_SHARED_CHARACTERS:
            yield path, value
    elif isinstance(value, dict):
        for key, child in cast("dict[str, Any]", value).items():
            yield from _long_texts(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(cast("list[Any]", value)):
            yield from _long_texts(child, (*path, index))


def _get(root: Any, path: _Path) -> Any:
    value = root
    for step in path:
        value = value[step]
    return value


def _set(root: Any, path: _Path, value: Any) -> None:
    container = _get(root, path[:-1])
    container[path[-1]] = value


def _is_valid_unicode(text: str) -> bool:
    """Tell whether a text has no half of a surrogate pair, which a message would not keep."""
    return text.isascii() or text.encode(errors="ignore").decode() == text
