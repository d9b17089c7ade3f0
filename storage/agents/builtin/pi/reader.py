"""pi's transcripts: a header, then entries that form a tree by `id` and `parentId` (a list in version 1)."""

import re
from typing import Any

from .....protocol.jsontext import Object, is_array, is_object
from .....state.compaction.summary import OUR_TAGS
from .....state.log.events import SourceRecord
from ....imports.spellings import read_messages
from ...fields import content_of, image_part, is_blank, mapping, objects, parts_in, text, usage_of
from ...reader import Reader
from ...tree import ROOT

_FIELDS = {"toolCallId": "tool_call_id", "toolName": "name", "isError": "is_error"}
# What an extension put into the conversation.
_INJECTED = ("custom", "hookMessage")
_NO_TURNS = ("branch_summary", "model_change", "thinking_level_change", "custom", "label")


def is_message_entry(record: Object) -> bool:
    return record.get("type") == "message" and is_object(record.get("message"))


def _part(part: Object) -> Object:
    """In Anthropic's shape, which `normalize` knows."""
    if part.get("type") == "toolCall":
        return part | {"type": "tool_use"}
    return image_part(part.get("mimeType"), part["data"]) if part.get("type") == "image" and "data" in part else part


class PiReader(Reader):
    def take(self, record: Object) -> None:
        kind = text(record.get("type"))
        if kind == "session":
            self._take_header(record)
            return
        self.begin_entry(record)
        self.take_time(record)
        name = text(record.get("id")) or f"line-{self.line}@{self.state.get('time')}"
        self.take_entry(name, kind, record)
        self.tree.turns[name] = self.tree.tip

    def _take_header(self, header: Object) -> None:
        self.take_time(header)
        if self.metadata.id or not self.is_full_read:
            return
        self.metadata.id, self.metadata.cwd = text(header.get("id")), text(header.get("cwd"))
        # A fork names its parent's file, which is `<time>_<id>.jsonl`.
        parent = text(header.get("parentSession") or header.get("branchedFrom"))
        if found := re.search(r"([A-Za-z0-9-]+)(?:\.jsonl)?$", parent[-200:]):
            self.metadata.parent, self.metadata.relation = found[1], "fork"

    def begin_entry(self, record: Object) -> None:
        if "parentId" in record and (self.is_full_read or self.tree.turns):
            self.move_to(record["parentId"])
        self.could_begin_at(self.feed.position())
        self.tree.grow()

    def move_to(self, entry: Any) -> None:
        turn = ROOT if entry is None else self.tree.turns.get(text(entry))
        if turn != self.tree.tip:
            self.require_full_read()
        # An entry that is not there was on a line that cannot be read. It need not end the branch.
        self.tree.tip = self.tree.tip if turn is None else turn

    def take_entry(self, name: str, kind: str, record: Object) -> None:
        if kind == "custom_message":
            own = {field: value for field, value in record.items() if field not in ("type", "parentId")}
            self.take_message(name, own | {"role": "custom"})
        elif is_message_entry(record) and record["message"].get("role") != "bashExecution":
            self.take_message(name, record["message"])
        elif kind == "compaction":
            self.compacted(name, text(record.get("summary")), self._usage(record))
        elif kind == "session_info":
            self.metadata.title = text(record.get("name"))
        elif kind in _NO_TURNS or is_message_entry(record):
            self.event(SourceRecord(record))
        else:
            self.unknown(record, kind)

    def _usage(self, given: Object) -> Object:
        usage = usage_of(given.get("usage"), ("input", "output", "cacheRead", "cacheWrite"))
        cost = mapping(mapping(given.get("usage")).get("cost")).get("total")
        return usage | {"cost": cost} if cost else usage

    def take_message(self, name: str, given: Object) -> None:
        fields = {_FIELDS.get(field, field): value for field, value in given.items()}
        fields |= {"id": name, "timestamp": None, "usage": self._usage(given) or None}
        opening = "".join(text(part.get("text")) for part in parts_in(fields.get("content"))[:1])
        if fields.get("role") in _INJECTED or (fields.get("role") == "user" and opening.startswith(OUR_TAGS)):
            fields |= {"role": "user", "origin": "injected"}
        if is_array(fields.get("content")):
            fields["content"] = [_part(part) for part in parts_in(fields["content"]) if not is_blank(part)]
        for item in read_messages(fields, self.feed.source, self.line):
            if "role" not in item:
                self.event(SourceRecord(given))
                continue
            content = item["content"] if isinstance(item["content"], str) else content_of(objects(item["content"]))
            self.say(item.get("id", name), item["role"], "").update(item, content=content)
