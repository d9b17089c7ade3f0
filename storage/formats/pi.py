"""pi's transcripts: a header, then entries that form a tree by `id` and `parentId` (a list in version 1)."""

import re
from collections.abc import Iterator
from typing import Any

from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.times import format_time
from . import chat
from .source import Source, Transcript
from .spellings import kept, read_messages, read_time

_FIELDS = {"toolCallId": "tool_call_id", "toolName": "name", "isError": "is_error"}
# What an extension put into the conversation.
_INJECTED = ("custom", "hookMessage")
_KNOWN = {
    "session",
    "session_info",
    "compaction",
    "branch_summary",
    "model_change",
    "thinking_level_change",
    "custom",
    "label",
}


def _is_message(value: Any) -> bool:
    return is_object(value) and value.get("type") == "message" and is_object(value.get("message"))


def recognizes(sample: list[Any]) -> bool:
    has_header = bool(sample) and is_object(sample[0]) and sample[0].get("type") == "session" and "cwd" in sample[0]
    return has_header or any(_is_message(value) and "role" in value["message"] for value in sample)


def read(source: Source) -> Iterator[Transcript]:
    entry: Object = {"agent": "pi"}
    parents: dict[str, str | None] = {}
    leaf = None
    for _, record in source.objects():
        if record.get("type") == "session":
            entry |= {"id": record.get("id"), "parentId": _parent(record)}
        elif isinstance(record.get("id"), str) and "parentId" in record:
            parent = record["parentId"]
            # A parent that is not there was on a line that cannot be read. It need not end the branch.
            parents[record["id"]] = parent if parent is None or str(parent) in parents else leaf
            leaf = record["id"]
        if record.get("type") == "session_info":
            entry["title"] = record.get("name")
    # The live branch ends at the last entry.
    off_branch = set(parents)
    while leaf in off_branch:
        off_branch.remove(leaf)
        leaf = parents[leaf]
    yield Transcript(chat.particulars(entry, source, "pi"), _items(source, off_branch))


def _parent(header: Object) -> str | None:
    """A fork names its parent's file, `<time>_<id>.jsonl`."""
    found = re.search(r"_([\w-]+)\.jsonl$", str(header.get("parentSession") or header.get("branchedFrom")))
    return found[1] if found else None


def _items(source: Source, off_branch: set[str]) -> Iterator[Object]:
    for line, record in source.objects():
        if (message := _message(record)) is None:
            if str(record.get("type")) not in _KNOWN and not _is_message(record):
                source.note(None, f"records of the unknown type {str(record.get('type'))[:40]!r} are kept as events")
            instant = read_time(record.get("timestamp"), source, line)
            yield kept(record) | ({} if instant is None else {"timestamp": format_time(instant)})
            continue
        for item in read_messages(message, source, line):
            yield (item | {"abandoned": True} if "role" in item and str(record.get("id")) in off_branch else item)


def _message(record: Object) -> Object | None:
    """None for what is no turn: the header, compactions, changes of model, the user's own shell commands."""
    if record.get("type") == "custom_message":
        given = {name: value for name, value in record.items() if name not in ("type", "id", "parentId")}
        given["role"] = "custom"
    elif _is_message(record) and record["message"].get("role") != "bashExecution":
        given = record["message"]
    else:
        return None
    message = {_FIELDS.get(name, name): value for name, value in given.items()}
    message |= {name: record[name] for name in ("id", "timestamp") if name in record}
    if message.get("role") in _INJECTED:
        message |= {"role": "user", "origin": "injected"}
    if is_array(content := message.get("content")):
        message["content"] = [_part(part) if is_object(part) else part for part in content]
    return message


def _part(part: Object) -> Object:
    """In Anthropic's shape, which `normalize` knows."""
    if part.get("type") == "toolCall":
        return part | {"type": "tool_use"}
    if part.get("type") == "image" and "data" in part:
        return {"type": "image", "source": {"type": "base64", "media_type": part.get("mimeType"), "data": part["data"]}}
    return part
