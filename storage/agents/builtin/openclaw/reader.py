"""Reading OpenClaw's transcripts: pi's format, with heartbeats and text of its own, in a database or in files."""

from hashlib import blake2b
from typing import Any

from .....protocol.jsontext import Object, dumps
from .....state.log.events import Bookmark
from ...feeds import Feed
from ...fields import as_object, as_text
from ...parts import UserInput, parts_in, text_part
from ...tree import ROOT
from ..pi.reader import PiReader
from .database import DatabaseFeed
from .index import listing_of
from .layout import unique_id
from .prompts import inbound_of, task_in

# What OpenClaw sent on to a channel, or said itself, is recorded as a reply of one of these.
_PSEUDO_MODELS = ("delivery-mirror", "gateway-injected")


class OpenClawReader(PiReader):
    """The reader of OpenClaw's transcripts."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # No rewind reaches behind the last reset.
        self._last_reset_turn = ROOT
        # An entry that the next one can name as its parent without that being a rewind.
        self._append_parent_id = ""
        self._reply_digests: set[bytes] = set()

    def begin_entry(self, record: Object) -> None:
        # An entry at the side never moves the leaf, and one that moves it points backwards: neither begins a turn.
        if record.get("appendMode") == "side" or record.get("type") == "leaf":
            return
        # The gateway writes these while the agent runs, under any parent or none.
        if _is_pseudo_reply(as_object(record.get("message"))):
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
        if _is_pseudo_reply(message):
            message = message | {"origin": "injected"}
            del message["model"]
        elif message.get("role") == "assistant" and self._is_copy(message):
            message = message | {"usage": None}
        if message.get("role") == "toolResult" and as_object(message.get("details")).get("exitCode"):
            message = message | {"isError": True}
        super().read_message(entry_id, message)

    def _is_copy(self, reply: Object) -> bool:
        """Whether the reply has been read before. To shorten a result, OpenClaw appends all that follows it again."""
        if not reply.get("timestamp"):
            return False
        digest = blake2b(dumps([reply.get(name) for name in ("timestamp", "content", "usage")])).digest()
        if digest not in self._reply_digests:
            self._reply_digests.add(digest)
            return False
        # A read from here would not know it for one.
        self.bookmark = None
        return True

    def read_user_message(self, entry_id: str, message: Object) -> None:
        parts = parts_in(message.get("content"))
        inbound = inbound_of(parts)
        provenance = as_object(message.get("provenance"))
        if inbound.is_heartbeat or _is_from_heartbeat(provenance):
            self.read_message(entry_id, message | {"origin": "heartbeat"})
            return
        is_from_person = provenance.get("kind", "external_user") == "external_user"
        if inbound.is_briefing:
            task = self._subagent_task(inbound.opening)
            user_input = UserInput(typed=[text_part(task)] if task else [], injected=parts)
            self.add_prompt(entry_id, message, user_input, is_boilerplate=is_from_person)
        elif inbound.is_own_prompt or not is_from_person:
            self.add_prompt(entry_id, message, UserInput([], parts), is_boilerplate=False)
        else:
            envelope = {"envelope": inbound.envelope} if inbound.envelope else {}
            self.add_prompt(entry_id, message | envelope, inbound.parts, is_boilerplate=True)

    def _subagent_task(self, briefing: str) -> str:
        task = task_in(briefing)
        # Some versions give the task in the system prompt, and then only the parent's call has it.
        if task is None and isinstance(self.feed, DatabaseFeed):
            return self.feed.task_from_parent()
        return task or ""

    def finish(self) -> None:
        """Take the key, the title and the parent from the database's tables or the index."""
        metadata = self.metadata
        path = self.feed.source.path
        listed = self.feed.metadata if isinstance(self.feed, DatabaseFeed) else listing_of(path, metadata.id or "")
        metadata.id = listed.id or metadata.id
        metadata.title = listed.title or metadata.title
        if listed.parent:
            metadata.set_parent(unique_id(listed.parent, path), listed.relation)
        if metadata.id and (unique := unique_id(metadata.id, path)) != metadata.id:
            metadata.former_id = metadata.session_id = metadata.id
            metadata.id = unique
        # A sub-agent's key is only made up for the occasion.
        metadata.key = None if metadata.relation == "subagent" else listed.key


def _is_from_heartbeat(provenance: Object) -> bool:
    return provenance.get("kind") == "internal_system" and provenance.get("sourceTool", "heartbeat") == "heartbeat"


def _is_pseudo_reply(message: Object) -> bool:
    return message.get("provider") == "openclaw" and message.get("model") in _PSEUDO_MODELS
