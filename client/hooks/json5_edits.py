"""Reading, setting and removing a setting of a JSON5 text, by the keys that lead to it."""

from collections.abc import Sequence
from typing import Any

from ...protocol.errors import Invalid
from .codex_trust import value_at
from .json5_document import Json5Document
from .json_document import JsonDocument, Node


def value_of(text: str, keys: Sequence[str]) -> Any:
    return value_at(Json5Document.of_settings(text).root.value, *keys)


def _nodes_along(document: JsonDocument, keys: Sequence[str]) -> list[Node]:
    """The root, and the node of each key for as far as the document has them."""
    nodes = [document.root]
    for depth, key in enumerate(keys):
        if document.text[nodes[-1].start] != "{":
            raise Invalid(f'its "{".".join(keys[:depth])}" is not an object')
        member = nodes[-1].member(key)
        if member is None:
            break
        nodes.append(member)
    return nodes


def with_value(text: str, keys: Sequence[str], value: Any) -> str:
    document = Json5Document.of_settings(text)
    nodes = _nodes_along(document, keys)
    missing = keys[len(nodes) - 1 :]
    if not missing:
        return text if nodes[-1].value == value else document.replaced(nodes[-1], value)
    for key in reversed(missing[1:]):
        value = {key: value}
    return document.appended(nodes[-1], missing[0], value)


def with_item(text: str, keys: Sequence[str], item: str) -> str:
    items = value_of(text, keys)
    if items is None:
        return with_value(text, keys, [item])
    if not isinstance(items, list):
        raise Invalid(f'its "{".".join(keys)}" is not an array')
    document = Json5Document.of_settings(text)
    return text if item in items else document.appended(_nodes_along(document, keys)[-1], None, item)


def without(text: str, keys: Sequence[str], item: str | None = None) -> str:
    """Take out a member, or an item of that member, and whatever held nothing else."""
    if value_of(text, keys) is None:
        return text
    document = Json5Document.of_settings(text)
    nodes = _nodes_along(document, keys)
    if item is not None:
        found = next((child for child in nodes[-1].children if child.value == item), None)
        if found is None:
            return text
        nodes.append(found)
    while len(nodes) > 2 and len(nodes[-2].children) == 1 and not document.has_comments_in(nodes[-2]):
        nodes.pop()
    return document.removed(nodes[-2], nodes[-1])
