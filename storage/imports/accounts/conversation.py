"""What the conversations of all services have in common: a tree of messages, of which one branch is live."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ....protocol.jsontext import Object, is_object
from ....protocol.limits import TITLE_CHARACTERS
from ....protocol.times import format_time
from ....state.imports.metadata import id_prefix
from ....state.log.events import SourceRecord, fields_of
from ....state.sessions.titles import one_line, shorten
from ...agents.fields import as_list, as_object, as_text
from ...agents.parts import content_of, text_part
from ..source import Record, Source

_TYPE_NAME_CHARACTERS = 60


class Node(NamedTuple):
    """A place in a conversation's tree, and the service's message there."""

    id: str
    parent: str | None
    time: int | None
    message: Object


def holds_conversations(sample: list[Any], is_conversation: Callable[[Any], bool]) -> bool:
    return any(is_conversation(value) for outer in sample for value in _unwrapped(outer))


def conversations_in(source: Source, is_conversation: Callable[[Any], bool]) -> Iterator[Record]:
    """Read a file's conversations, one at a time, and report what else it has."""
    for line, outer in source.records():
        for value in _unwrapped(outer):
            if is_conversation(value):
                yield Record(line, value)
            else:
                source.problem(line, f"not imported: expected a conversation, not {str(value)[:60]!r}")


def _unwrapped(value: Any) -> list[Any]:
    """Some exports have their conversations in an object, under that name."""
    if isinstance(value, list):
        return as_list(value)
    return as_list(as_object(value).get("conversations")) or [value]


def title_of(value: Any) -> str | None:
    return shorten(one_line(as_text(value)), TITLE_CHARACTERS) or None


def walk(nodes: list[Node], tip: Any) -> Iterator[tuple[Node, bool]]:
    """Give each node after its parent, and whether it is on the live branch. That comes last wherever the tree forks.

    The live branch ends at the node whose id is `tip`. If there is none such, it leads to the latest message.
    """
    by_id = {node.id: node for node in nodes}
    live = _path_to(by_id, tip if isinstance(tip, str) and tip in by_id else _latest_leaf(nodes))
    children: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in sorted(by_id.values(), key=lambda node: (node.id in live, node.time or 0)):
        children[node.parent if node.parent in by_id else None].append(node)

    seen: set[str] = set()
    # Nodes whose parents form a circle have no root, and are reached only from the rest of this list.
    for root in [*children[None], *by_id.values()]:
        pending = [root]
        while pending:
            node = pending.pop()
            if node.id not in seen:
                seen.add(node.id)
                yield node, node.id in live
                pending += reversed(children[node.id])


def _latest_leaf(nodes: list[Node]) -> str | None:
    parents = {node.parent for node in nodes}
    leaves = [node for node in nodes if node.id not in parents] or nodes
    # Of those with the same time, the last in the file.
    return max(reversed(leaves), key=lambda node: node.time or 0).id if leaves else None


def _path_to(by_id: dict[str, Node], tip: str | None) -> set[str]:
    path: set[str] = set()
    while tip is not None and tip in by_id and tip not in path:
        path.add(tip)
        tip = by_id[tip].parent
    return path


def placed(items: Iterable[Object], node: Node, is_live: bool, source_format: str) -> Iterator[Object]:
    """Give the items that were made of one node their time, and the messages among them their branch and full id.

    A message may come with an `id`, which then tells it from the node's others.
    """
    for item in items:
        if node.time is not None:
            item["timestamp"] = format_time(node.time)
        if "role" in item:
            suffix = f"#{item['id']}" if "id" in item else ""
            item["id"] = id_prefix(source_format) + node.id + suffix
            if not is_live:
                item["abandoned"] = True
        yield item


def message(role: str, parts: list[Object], **fields: Any) -> Object:
    """Make a message, leaving out empty fields."""
    return {"role": role, "content": content_of(parts), **{name: value for name, value in fields.items() if value}}


def injected(text: str, name: str | None = None) -> Object:
    """Make a message of what the service told its model, and no person typed."""
    return message("user", [text_part(text)], origin="injected", id=name)


def attached_text(file_name: str, text: str) -> str:
    return f"[Attached: {file_name}]\n{text}" if file_name else text


def reasoning_part(text: str) -> Object:
    return {"type": "reasoning", "text": text}


def attachment_part(name: Any) -> Object:
    """Make the part that stands for a file which the export names, and whose content is not kept."""
    return {"type": "attachment", "name": as_text(name)}


def unknown_record(record: Any, kind: Any, source: Source) -> Object:
    """Keep what is not understood as an event, and tell the user."""
    name = str(kind)[:_TYPE_NAME_CHARACTERS] if kind else "(none)"
    source.note(None, f"content of the unknown type {name!r} is kept as events")
    return fields_of(SourceRecord(record if is_object(record) else {"value": record}, name))


def other_fields(conversation: Object, *read_names: str) -> Object:
    """Keep a conversation's remaining fields as an event."""
    return fields_of(SourceRecord({name: value for name, value in conversation.items() if name not in read_names}))
