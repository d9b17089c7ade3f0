"""Reading opencode's conversations, in the shape that `opencode export` prints.

That is one record, `{info, messages: [{info, parts}]}`. The database and the older files give the same with no
`messages`, and then each message as a record of its own.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from .....protocol.jsontext import Object, dumps
from .....protocol.times import parse_time
from .....state.log.events import Bookmark, SourceRecord
from .....state.log.messages import text_of
from ...feeds import Feed, Position
from ...fields import as_object, as_objects, as_text
from ...parts import text_in
from ...reader import Reader
from . import older_files
from .database import DatabaseFeed
from .parts import KNOWN_TYPES, Step, steps_of, user_input_of

# What a conversation is called until the model has named it.
_PLACEHOLDER_TITLE = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT")


class OpencodeReader(Reader):
    """The reader of opencode's conversations.

    A fork copies its parent's messages under new ids, but with the same times. So a message's id here is made of its
    time, and the copy has the id of its original.
    """

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # opencode's id of the first message that an undo has taken back, and the turn before that.
        self._undone_id = ""
        self._keeps_undone_message = False
        self._last_live_turn: int | None = None
        self._is_reply_unfinished = False

    def records(self) -> Iterator[tuple[int, Object]]:
        for line, record in super().records():
            if older_files.is_session_file(record):
                yield line, {"info": record, "messages": []}
                yield from enumerate(older_files.message_records(self.feed.source, record["id"]), 1)
            else:
                yield line, record

    def read_record(self, record: Object) -> None:
        if "messages" not in record:
            self._read_message(record)
        elif self.metadata.id:
            self.feed.source.problem(self.line, "not imported: it is a second conversation; give it a file of its own")
        else:
            self._read_session(as_object(record.get("info")))
            for message in as_objects(record["messages"]):
                self._read_message(message)

    def _read_session(self, info: Object) -> None:
        self.note_time(as_object(info.get("time")), "created")
        self.metadata.id = as_text(info.get("id"))
        self.metadata.later_cwd = self.metadata.cwd = as_text(info.get("directory"))
        title = as_text(info.get("title"))
        self.metadata.title = None if _PLACEHOLDER_TITLE.match(title) else title
        if parent_id := as_text(info.get("parentID")):
            self.metadata.set_parent(parent_id, "subagent")
        undo = as_object(info.get("revert"))
        self._undone_id = as_text(undo.get("messageID"))
        self._keeps_undone_message = bool(undo.get("partID"))
        if self._undone_id:
            self.require_full_read()

    def _read_message(self, record: Object) -> None:
        info = as_object(record.get("info"))
        parts = as_objects(record.get("parts"))
        role = info.get("role")
        # A prompt can wait behind a reply that is still being written.
        if role == "assistant" or not self._is_reply_unfinished:
            self.set_bookmark(self._position())
        self._begin_turn(as_text(info.get("id")))
        self.note_time(as_object(info.get("time")), "created")
        message_id = f"{role}@{self.state.get('time')}"
        if role == "user":
            self._read_prompt(message_id, parts)
        elif role == "assistant":
            self._is_reply_unfinished = not _is_finished(info)
            self._read_reply(message_id, info, parts)
        else:
            self.add_unknown_record(record, f"message/{role}")
            return
        # An event cannot be amended, so it waits for its last version.
        if role == "user" or _is_finished(info):
            self._add_unknown_parts(info, parts)

    def _position(self) -> Position | None:
        """A file is one record, or only names the files that have the rest."""
        return self.feed.position() if isinstance(self.feed, DatabaseFeed) else None

    def _begin_turn(self, opencode_id: str) -> None:
        """Give the message a turn, and note where the undone ones begin."""
        is_after_undone = self._undone_id in self.tree.turns
        is_undone = is_after_undone or (opencode_id == self._undone_id and not self._keeps_undone_message)
        if self._undone_id and is_undone and self._last_live_turn is None:
            self._last_live_turn = self.tree.tip
        self.tree.begin_turn()
        self.tree.turns[opencode_id] = self.tree.tip

    def _read_prompt(self, message_id: str, parts: list[Object]) -> None:
        # The prompt after an undo deletes what was undone.
        self.note_gone_on()
        for part in parts:
            if part.get("type") == "compaction":
                self.state["may_repeat_prompt"] = bool(part.get("overflow"))
        user_input = user_input_of(parts)
        if user_input.typed:
            digest = _digest([text_in(part) for part in user_input.typed][:1])
            self._note_roots(message_id, digest)
            # When a request was too large, opencode compacts and then sends its prompt again.
            if self.state.pop("may_repeat_prompt", False) and digest == self.state.get("last_prompt"):
                user_input = user_input.all_injected()
            self.state["last_prompt"] = digest
        is_notice = all(part.get("ignored") for part in parts)
        self.add_user_input(message_id, user_input, is_boilerplate=is_notice)

    def _note_roots(self, message_id: str, digest: str) -> None:
        """Say how the conversation begins, since a fork names no parent."""
        if self.metadata.roots or self.metadata.parent or not self.is_full_read:
            return
        shared_root = f"opencode/{_digest([message_id, digest])}"
        # Two that were begun at once with one prompt are no forks. So each of those first has a root of its own.
        self.metadata.roots = [shared_root] if self._is_copy() else [f"opencode/{self.metadata.id}", shared_root]

    def _is_copy(self) -> bool:
        """Whether the message that is being read is a fork's copy. Only such a one is older than its session."""
        created = self.metadata.created
        return created is not None and parse_time(self.state["time"]) < parse_time(created)

    def _read_reply(self, message_id: str, info: Object, parts: list[Object]) -> None:
        # A user's message has a `summary` too, which is an object.
        is_summary = info.get("summary") is True
        unclaimed_usage: Object = {}
        for number, step in enumerate(steps_of(info, parts)):
            step_id = f"{message_id}+{number}" if number else message_id
            if is_summary and _is_finished(info) and not info.get("error"):
                summary = text_of({"role": "assistant", "content": step.content()})
                self.add_compaction(step_id, summary, None if self._is_copy() else step.usage)
            elif not is_summary and (step.content() or step.tool_uses()):
                self._add_step(step_id, info, step)
            else:
                unclaimed_usage = step.usage
        if _is_finished(info) and (unclaimed_usage or info.get("error")):
            record = {"type": "request", "id": message_id, "model": info.get("modelID"), "error": info.get("error")}
            self.add_event(SourceRecord(record, usage=None if self._is_copy() else unclaimed_usage or None))

    def _add_step(self, step_id: str, info: Object, step: Step) -> None:
        """Add a reply, and the results of those of its calls that have ended."""
        uses = step.tool_uses()
        self.add_message(
            step_id,
            "assistant",
            step.content(),
            tool_calls=[use.call() for use in uses],
            model=as_text(info.get("modelID")),
            provider=as_text(info.get("providerID")),
            usage=step.usage,
        )
        for use in uses:
            if use.has_ended:
                self.note_time(as_object(use.state.get("time")), "end")
                result_id = f"{step_id}/{use.call_id}"
                result = self.add_message(result_id, "tool", use.output(), tool_call_id=use.call_id, name=use.name)
                result["is_error"] = use.has_failed

    def _add_unknown_parts(self, info: Object, parts: list[Object]) -> None:
        owner = {name: info.get(name) for name in ("id", "role")} | {"time": as_object(info.get("time"))}
        for part in parts:
            if part.get("type") not in KNOWN_TYPES:
                self.add_unknown_record({"info": owner, "parts": [part]}, f"part/{part.get('type')}")

    def finish(self) -> None:
        if self._last_live_turn is not None:
            self.tree.tip = self._last_live_turn


def _is_finished(reply: Object) -> bool:
    return bool(as_object(reply.get("time")).get("completed"))


def _digest(value: Any) -> str:
    return blake2b(dumps(value), digest_size=12).hexdigest()
