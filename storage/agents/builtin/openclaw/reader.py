"""Reading OpenClaw's transcripts: pi's format, with heartbeats and text of its own, in a database or in files."""

import re
from typing import Any

from .....protocol.jsontext import Object
from .....state.log.events import Bookmark
from ...feeds import Feed
from ...fields import as_object, as_text
from ...parts import UserInput, content_of, parts_in, split_injected, text_in, text_part
from ...reader import Metadata
from ...tree import ROOT
from ..pi.reader import PiReader
from .database import DatabaseFeed
from .index import index_beside

_HEARTBEAT_PREFIXES = ("[OpenClaw heartbeat poll]", "Read HEARTBEAT.md if it exists")
# It stands near the start of the first message that a sub-agent gets.
_BRIEFING_TAG = "[Subagent Context]"
_BRIEFING_TAG_WITHIN = 60
_INJECTED_PREFIXES = ("[OpenClaw ", _BRIEFING_TAG, "A new session was started via /new or /reset")
_INJECTED_SPANS = re.compile(
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^[^\n]{0,80}(?:\(untrusted[^\n)]{0,40}\):|⟦openclaw:ctx⟧)\n```json\n.*?(?:\n```|\Z)",
    re.DOTALL | re.MULTILINE,
)
# What OpenClaw sent on to a channel, or said itself, is recorded as a reply of one of these.
_PSEUDO_MODELS = ("delivery-mirror", "gateway-injected")
_TASK_START = re.compile(r"^\[Subagent Task\]:?\s*", re.MULTILINE)
_TASK_END = "Begin. Execute the assigned task to completion."


class OpenClawReader(PiReader):
    """The reader of OpenClaw's transcripts."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # No rewind reaches behind the last reset.
        self._last_reset_turn = ROOT
        # An entry that the next one can name as its parent without that being a rewind.
        self._append_parent_id = ""

    def begin_entry(self, record: Object) -> None:
        # An entry at the side never moves the leaf, and one that moves it points backwards: neither begins a turn.
        if record.get("appendMode") == "side" or record.get("type") == "leaf":
            return
        super().begin_entry(record)

    def move_tip_to(self, entry_id: Any) -> None:
        turn = ROOT if entry_id is None else self.tree.turns.get(as_text(entry_id), self._last_reset_turn)
        if entry_id != self._append_parent_id and turn >= self._last_reset_turn:
            super().move_tip_to(entry_id)

    def read_entry(self, entry_id: str, kind: str, record: Object) -> None:
        if kind == "leaf":
            self._read_leaf(record)
            return
        if kind == "reset":
            self._last_reset_turn = self.tree.tip
            self.add_compaction(entry_id, "")
        elif record.get("customType") != "openclaw.cache-ttl":
            super().read_entry(entry_id, kind, record)
        self._append_parent_id = entry_id if record.get("appendMode") == "side" else ""

    def _read_leaf(self, record: Object) -> None:
        """Apply a rewind."""
        self._append_parent_id = ""
        self.move_tip_to(record.get("targetId"))
        self.bookmark = None
        self._append_parent_id = as_text(record.get("appendParentId"))

    def read_message(self, entry_id: str, message: Object) -> None:
        if message.get("role") == "user":
            self._read_user_message(entry_id, message)
            return
        if message.get("provider") == "openclaw" and message.get("model") in _PSEUDO_MODELS:
            message = message | {"origin": "injected"}
            del message["model"]
        if message.get("role") == "toolResult" and as_object(message.get("details")).get("exitCode"):
            message = message | {"isError": True}
        super().read_message(entry_id, message)

    def _read_user_message(self, entry_id: str, message: Object) -> None:
        parts = parts_in(message.get("content"))
        opening = text_in(parts[0]).lstrip() if parts else ""
        provenance = as_object(message.get("provenance"))
        if opening.startswith(_HEARTBEAT_PREFIXES) or _is_from_heartbeat(provenance):
            super().read_message(entry_id, message | {"origin": "heartbeat"})
            return
        is_from_person = provenance.get("kind", "external_user") == "external_user"
        user_input = split_injected(parts, _INJECTED_PREFIXES, _INJECTED_SPANS)
        if _BRIEFING_TAG in opening[:_BRIEFING_TAG_WITHIN]:
            task = self._subagent_task(opening)
            user_input = UserInput(typed=[text_part(task)] if task else [], injected=[text_part(opening)])
        elif not is_from_person:
            user_input = user_input.all_injected()
        self.add_injected(entry_id, user_input, is_boilerplate=is_from_person)
        if user_input.typed:
            super().read_message(entry_id, message | {"content": content_of(user_input.typed)})

    def _subagent_task(self, briefing: str) -> str:
        if found := _TASK_START.search(briefing):
            return briefing[found.end() :].removesuffix(_TASK_END).strip()
        # Some versions give the task in the system prompt, and then only the parent's call has it.
        return self.feed.task_from_parent() if isinstance(self.feed, DatabaseFeed) else ""

    def finish(self) -> None:
        """Take the key, the title and the parent from the database's tables or the index."""
        metadata = self.metadata
        if isinstance(self.feed, DatabaseFeed):
            listed = self.feed.metadata
        else:
            listed = index_beside(self.feed.source.path).get(metadata.id or "", Metadata())
        metadata.id = listed.id or metadata.id
        metadata.title = listed.title or metadata.title
        if listed.parent:
            metadata.set_parent(listed.parent, listed.relation)
        # A sub-agent's key is only made up for the occasion.
        metadata.key = None if metadata.relation == "subagent" else listed.key


def _is_from_heartbeat(provenance: Object) -> bool:
    return provenance.get("kind") == "internal_system" and provenance.get("sourceTool", "heartbeat") == "heartbeat"
