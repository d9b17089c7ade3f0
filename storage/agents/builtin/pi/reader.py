"""Reading pi's transcripts: a header, then entries that form a tree by `id` and `parentId` (a list in version 1)."""

import re
from typing import Any

from .....protocol.jsontext import Object, is_array, is_object
from .....protocol.times import parse_time
from .....state.context.tags import OUR_TAGS, is_one_quotation
from .....state.log.events import SourceRecord
from ....imports.spellings import read_messages
from ...fields import UsageFields, as_object, as_objects, as_text, usage_of
from ...parts import UserInput, content_of, image_part, is_blank, parts_in, text_in
from ...reader import Reader
from ...tree import ROOT
from .prompts import user_input_of

_RENAMED_FIELDS = {"toolCallId": "tool_call_id", "toolName": "name", "isError": "is_error"}
_USAGE_FIELDS = UsageFields("input", "output", "cacheRead", "cacheWrite")
# The roles of what an extension put into the conversation.
_INJECTED_ROLES = ("custom", "hookMessage")
_CHAT_ROLES = ("user", "assistant", "toolResult", *_INJECTED_ROLES)
# What sessiond's extension tells of other conversations. It does not go along in a move.
_RECAP_TYPE = "sessiond-recap"
# The roles of the messages that are kept as events.
_EVENT_ROLES = ("bashExecution", "branchSummary", "compactionSummary")
# The entries that are kept as events.
_EVENT_TYPES = ("branch_summary", "model_change", "thinking_level_change", "custom", "label", "context_edit", "usage")
# A transcript's file is named `<time>_<id>.jsonl`.
_ID_IN_PATH = re.compile(r"([A-Za-z0-9-]+)(?:\.jsonl)?$")
_PATH_END_CHARACTERS = 200


def is_message_entry(record: Object) -> bool:
    return record.get("type") == "message" and is_object(record.get("message"))


class PiReader(Reader):
    """The reader of pi's transcripts. Its public methods are the steps that a variant of the format can override."""

    def read_record(self, record: Object) -> None:
        kind = as_text(record.get("type"))
        if kind == "session":
            self._read_header(record)
            return
        self.begin_entry(record)
        self.note_time(record)
        entry_id = as_text(record.get("id")) or f"line-{self.line}@{self.state.get('time')}"
        self.read_entry(entry_id, kind, record)
        self.tree.turns[entry_id] = self.tree.tip

    def _read_header(self, header: Object) -> None:
        self.note_time(header)
        if self.metadata.id or not self.is_full_read:
            return
        self.metadata.id = as_text(header.get("id"))
        self.metadata.cwd = as_text(header.get("cwd"))
        parent_path = as_text(header.get("parentSession") or header.get("branchedFrom"))
        if found := _ID_IN_PATH.search(parent_path[-_PATH_END_CHARACTERS:]):
            self.metadata.set_parent(found[1], "fork")
            self.state["forked_at"] = self.state.get("time")

    def begin_entry(self, record: Object) -> None:
        """Begin a turn after the entry's parent."""
        is_at_bookmark = not self.is_full_read and not self.tree.turns
        if "parentId" in record and not is_at_bookmark:
            self.move_tip_to(record["parentId"])
        self.set_bookmark(self.feed.position())
        self.tree.begin_turn()

    def move_tip_to(self, entry_id: Any) -> None:
        """Make the conversation go on from this entry, or from its start if that is None."""
        turn = ROOT if entry_id is None else self.tree.turns.get(as_text(entry_id))
        if turn != self.tree.tip:
            self.require_full_read()
        # An entry that is not there was on a line that cannot be read. It need not end the branch.
        if turn is not None:
            self.tree.tip = turn

    def read_entry(self, entry_id: str, kind: str, record: Object) -> None:
        if kind == "custom_message":
            message = {name: value for name, value in record.items() if name not in ("type", "parentId")}
            self.read_message(entry_id, message | {"role": "custom"})
        elif is_message_entry(record):
            self._read_message_entry(entry_id, record)
        elif kind == "compaction":
            # One that sessiond supplied only quotes this log, and must not pass for the agent's own.
            summary = as_text(record.get("summary"))
            is_ours = record.get("fromHook") and is_one_quotation(summary)
            self.add_compaction(entry_id, "" if is_ours else summary, self._own_usage_in(record))
        elif kind == "session_info":
            self.metadata.title = as_text(record.get("name"))
        elif kind in _EVENT_TYPES:
            self.add_event(SourceRecord(record, usage=self._own_usage_in(record)))
        else:
            self.add_unknown_record(record, kind)

    def _read_message_entry(self, entry_id: str, record: Object) -> None:
        message = record["message"]
        role = message.get("role")
        if role == "user":
            self.read_user_message(entry_id, message)
        elif role in _CHAT_ROLES:
            self.read_message(entry_id, message)
        elif role in _EVENT_ROLES:
            self.add_event(SourceRecord(record))
        # A system message is pi's own prompt, or a change to it.
        elif role != "system":
            self.add_unknown_record(record, f"message/{role}")
        if role == "toolResult" and (usage := self._own_usage_in(message)):
            # The tool has asked a model itself.
            self.add_event(SourceRecord({"type": "usage", "id": entry_id}, usage=usage))

    def _own_usage_in(self, record: Object) -> Object | None:
        """The usage for an event, unless the entry is a fork's copy of one that its parent has paid for."""
        forked_at = as_text(self.state.get("forked_at"))
        is_copy = forked_at and parse_time(self.state["time"]) < parse_time(forked_at)
        return None if is_copy else _usage_in(record) or None

    def read_user_message(self, entry_id: str, message: Object) -> None:
        self.add_prompt(entry_id, message, user_input_of(parts_in(message.get("content"))), is_boilerplate=False)

    def add_prompt(self, entry_id: str, message: Object, user_input: UserInput, is_boilerplate: bool) -> None:
        """Add what was injected into a user's message, and then the message with only what was typed."""
        if not user_input.injected and user_input.typed == parts_in(message.get("content")):
            self.read_message(entry_id, message)
            return
        self.add_injected(entry_id, user_input, is_boilerplate)
        if user_input.typed:
            self.read_message(entry_id, message | {"content": content_of(user_input.typed)})

    def read_message(self, entry_id: str, message: Object) -> None:
        """Add one of pi's messages. They are near enough to plain chat for the importer's `read_messages`."""
        for item in read_messages(_as_chat_message(entry_id, message), self.feed.source, self.line):
            if "role" not in item:
                self.add_event(SourceRecord(message))
                continue
            content = item["content"]
            if not isinstance(content, str):
                content = content_of(as_objects(content))
            added = self.add_message(item.get("id", entry_id), item["role"], content)
            added.update(item, content=content)
            if message.get("customType") == _RECAP_TYPE:
                added["_sd"] = added.get("_sd", {}) | {"boilerplate": True}


def _as_chat_message(entry_id: str, message: Object) -> Object:
    fields = {_RENAMED_FIELDS.get(name, name): value for name, value in message.items()}
    fields |= {"id": entry_id, "timestamp": None, "usage": _usage_in(message) or None}
    parts = parts_in(fields.get("content"))
    is_from_sessiond = fields.get("role") == "user" and parts and text_in(parts[0]).startswith(OUR_TAGS)
    if is_from_sessiond or fields.get("role") in _INJECTED_ROLES:
        fields |= {"role": "user", "origin": "injected"}
    if is_array(fields.get("content")):
        fields["content"] = [_converted_part(part) for part in parts if not is_blank(part)]
    return fields


def _converted_part(part: Object) -> Object:
    """The part in Anthropic's shape, which normalization knows."""
    if part.get("type") == "toolCall":
        return part | {"type": "tool_use"}
    if part.get("type") == "image" and "data" in part:
        return image_part(part.get("mimeType"), part["data"])
    return part


def _usage_in(record: Object) -> Object:
    """The token counts of a message or a compaction, with their cost if pi gives one."""
    counts = record.get("usage")
    usage = usage_of(counts, _USAGE_FIELDS)
    if cost := as_object(as_object(counts).get("cost")).get("total"):
        usage["cost"] = cost
    return usage
