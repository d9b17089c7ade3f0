"""Reading Codex's rollouts: the model's items as `response_item`s, among events that mostly say the same again."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from .....protocol.jsontext import Object, dumps
from .....state.log.events import Bookmark, SourceRecord
from ...feeds import Feed, Position
from ...fields import UsageFields, as_object, as_objects, as_text, usage_of
from ...parts import content_of, text_in
from ...reader import BORROWED, HAS_COPIES, LACKS_HISTORY, Reader
from ...tree import ROOT
from . import files, items
from .files import HistoryBase

# The records that say nothing of the conversation.
_BOOKKEEPING_TYPES = (
    "world_state",
    "retained_context",
    "security_risk_score",
    "inter_agent_communication_metadata",
    "state",
)
_CALL_TYPES = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUT_TYPES = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_ITEM_TYPES = ("message", "reasoning", *_CALL_TYPES, *_OUTPUT_TYPES)
# The records and items that are kept as events.
_EVENT_TYPES = ("web_search_call", "image_generation_call", "inter_agent_communication")
_USAGE_FIELDS = UsageFields(
    "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens", input_includes_cache=True
)
_MAX_FORK_DEPTH = 50


def is_bare_header(record: Object) -> bool:
    """Whether it is a header from before Codex 0.32, which wrapped neither the header nor the items."""
    return "type" not in record and "instructions" in record and "id" in record and "timestamp" in record


class _TipChange(NamedTuple):
    """The tip of the tree from one ordinal of a file on."""

    ordinal: int
    tip: int


def _tip_before(end: int, changes: list[_TipChange]) -> int:
    """The tip after the last record of a file whose ordinal is below `end`."""
    for change in reversed(changes):
        if change.ordinal < end:
            return change.tip
    return changes[0].tip


class CodexReader(Reader):
    """The reader of Codex's rollouts. A full read also takes in the files that a rollout goes on from."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # The last reply, whether further items add to it, and its parts so far.
        self._reply: Object | None = None
        self._is_reply_open = False
        self._reply_parts: list[Object] = []
        # By the call's id: the results of the last reply, and the exit codes that came before their results.
        self._results: dict[str, Object] = {}
        self._early_exit_codes: dict[str, int] = {}
        # The `content` and `usage` of a summary whose `compacted` record has yet to come.
        self._pending_summary: Object | None = None
        # Whether the record that is being read is from any file but the feed's, and whether from another thread's.
        self._is_in_other_file = False
        self._is_in_parent = False

    def records(self) -> Iterator[tuple[int, Object]]:
        if not self.is_full_read:
            yield from super().records()
            return
        source = self.feed.source
        tips_by_file: dict[str, list[_TipChange]] = {}
        for path in (*files.earlier_files(source.path), source.path):
            is_own_file = path == source.path
            records = iter(super().records() if is_own_file else files.records_of(path, source))
            first = next(records, None)
            if first is None:
                continue
            self._is_in_other_file = True
            yield first
            _, header = first
            yield from self._go_to_start_of_file(header, tips_by_file)
            self._begin_file(header)
            self._is_in_other_file = not is_own_file
            tips = [_TipChange(-1, self.tree.tip)]
            tips_by_file[files.file_id_of(path)] = tips
            for line, record in records:
                yield line, record
                ordinal = record.get("ordinal")
                if self.tree.tip != tips[-1].tip and isinstance(ordinal, int):
                    tips.append(_TipChange(ordinal, self.tree.tip))

    def _go_to_start_of_file(
        self, header: Object, tips_by_file: dict[str, list[_TipChange]]
    ) -> Iterator[tuple[int, Object]]:
        """Bring the tip to where the file goes on from: by a rewind, or by yielding a parent's records."""
        base = files.history_base_of(header)
        if base is None:
            if tips_by_file:
                self.tree.tip = ROOT
        elif base.id in tips_by_file:
            self.tree.tip = _tip_before(base.end, tips_by_file[base.id])
        else:
            self._is_in_parent = True
            yield from self._parent_records(base, _MAX_FORK_DEPTH)
            self._is_in_parent = False

    def _parent_records(self, base: HistoryBase, depth_left: int) -> Iterator[tuple[int, Object]]:
        """Yield a fork's history, which is the start of its parent's file. The fork's own file holds none of it."""
        source = self.feed.source
        last_needed = base.end - 1
        last_read = None
        path = files.find_base_file(base, source.path) if depth_left else None
        if path is None:
            source.note(None, f"it goes on from {base.id}, whose file is not there, so it has only its own turns")
            self.state[LACKS_HISTORY] = True
            return
        for index, (line, record) in enumerate(files.records_of(path, source)):
            last_read = record.get("ordinal", last_needed)
            if isinstance(last_read, int) and last_read > last_needed:
                return
            is_header = index == 0
            if not is_header:
                yield line, record
                continue
            if earlier_base := files.history_base_of(record):
                yield from self._parent_records(earlier_base, depth_left - 1)
            self._begin_file(record)
        if last_read != last_needed:
            self.state[LACKS_HISTORY] = True

    def _begin_file(self, header: Object) -> None:
        """Count items from here, so that their ids do not depend on which other files are there."""
        self._reply = None
        self.state["items"] = 0
        self.state["file"] = as_text(header.get("timestamp")) if files.history_base_of(header) else None

    def add_message(self, message_id: str, role: str, content: Any, **fields: Any) -> Object:
        fields[BORROWED] = self._is_in_other_file
        return super().add_message(message_id, role, content, **fields)

    def _position(self) -> Position | None:
        return None if self._is_in_other_file else self.feed.position()

    def read_record(self, record: Object) -> None:
        kind = as_text(record.get("type") or record.get("record_type"))
        payload = as_object(record.get("payload"))
        if kind == "session_meta" or is_bare_header(record):
            self.note_time(record)
            self._read_header(payload or record)
        elif kind == "response_item" or kind in _ITEM_TYPES:
            self.note_time(record)
            self._read_item(payload or record, record)
            self.state["items"] = self.state.get("items", 0) + 1
        elif kind == "event_msg":
            self._read_event(payload)
        elif kind == "turn_context":
            self.state["model"] = as_text(payload.get("model"))
        elif kind == "token_usage_record":
            self.state["has_usage_records"] = True
            self._read_usage(payload.get("usage"))
        elif kind == "compacted":
            self.note_time(record)
            self._read_compaction(payload)
        elif kind in _EVENT_TYPES:
            self.add_event(SourceRecord(record))
        elif kind not in _BOOKKEEPING_TYPES:
            self.add_unknown_record(record, kind)

    def _read_header(self, header: Object) -> None:
        if not self.is_full_read:
            return
        metadata = self.metadata
        # Not `session_id`, which a sub-agent has from its parent.
        thread_id = as_text(header.get("id"))
        if metadata.id:
            # An older fork copies its parent's file, header and all.
            if not metadata.parent and thread_id and thread_id != metadata.id:
                metadata.set_parent(thread_id, "fork")
            return
        metadata.id = thread_id
        metadata.cwd = as_text(header.get("cwd"))
        self.state["id"] = thread_id
        self.state[HAS_COPIES] = bool(header.get("forked_from_id"))
        subagent = as_object(as_object(header.get("source")).get("subagent"))
        spawn = as_object(subagent.get("thread_spawn"))
        if parent_id := as_text(header.get("parent_thread_id") or spawn.get("parent_thread_id")):
            metadata.set_parent(parent_id, "subagent")
        elif parent_id := as_text(header.get("forked_from_id")):
            metadata.set_parent(parent_id, "fork")

    def _id_for(self, item: Object) -> str:
        """Make an id from the item's place and substance, which a fork's copy shares. Codex's own ids do not last."""
        texts = [part.get("text") for part in as_objects(item.get("content") or item.get("summary"))]
        substance = [self.state.get("file"), item.get("call_id"), texts]
        return f"{self.state.get('items', 0)}-{zlib.crc32(dumps(substance)):08x}"

    def _read_item(self, item: Object, record: Object) -> None:
        kind = as_text(item.get("type"))
        if as_object(record.get("metadata")).get("compaction_output"):
            if kind == "message":
                summary = "\n".join(text_in(part) for part in as_objects(item.get("content")))
                self._pending_summary = {"content": summary}
        elif kind == "message" and item.get("role") == "user":
            self._read_user_message(item)
        elif kind == "message" and item.get("role") == "assistant":
            self._add_to_reply(item, items.converted_parts(item.get("content")))
        elif kind == "reasoning":
            self._add_to_reply(item, items.reasoning_parts(item))
        elif kind in _CALL_TYPES:
            reply = self._add_to_reply(item, [])
            reply.setdefault("tool_calls", []).append(items.tool_call_of(item, kind))
        elif kind in _OUTPUT_TYPES:
            self._read_tool_output(item)
        elif kind in _EVENT_TYPES:
            self.add_event(SourceRecord(record))
        elif kind not in ("message", "ghost_snapshot", "compaction"):
            self.add_unknown_record(record, f"response_item/{kind}")

    def _read_user_message(self, item: Object) -> None:
        user_input = items.user_input_of(item)
        if user_input.typed:
            self.set_bookmark(self._position())
            self.tree.begin_turn()
            self._reply = None
            self._results = {}
            self.state["early_usage"] = None
        self._is_reply_open = False
        self.add_user_input(self._id_for(item), user_input, items.is_boilerplate(user_input.injected))

    def _add_to_reply(self, item: Object, parts: list[Object]) -> Object:
        """Add the parts to the open reply, or to a new one, and return it."""
        if self._reply is None or not self._is_reply_open:
            self.set_bookmark(self._position())
            model = self.state.get("model")
            usage = self.state.pop("early_usage", None)
            self._reply = self.add_message(self._id_for(item), "assistant", "", model=model, usage=usage)
            self._reply_parts = []
            self._results = {}
        self._is_reply_open = True
        self._reply_parts += parts
        self._reply["content"] = content_of(self._reply_parts)
        return self._reply

    def _read_tool_output(self, item: Object) -> None:
        call_id = as_text(item.get("call_id"))
        output = items.tool_output_of(item)
        result = self.add_message(self._id_for(item), "tool", content_of(output.parts), tool_call_id=call_id)
        exit_code = self._early_exit_codes.pop(call_id, None)
        result["is_error"] = output.is_error if exit_code is None else exit_code != 0
        self._results[call_id] = result
        self._is_reply_open = False

    def _read_usage(self, counts: object) -> None:
        """Give the token counts to the summary or the reply that they are for."""
        usage = usage_of(counts, _USAGE_FIELDS)
        if not usage:
            return
        response = self._pending_summary or self._reply
        if response is None or "usage" in response:
            # Some versions count a response before they write its items.
            self.state["early_usage"] = None if self.state.get("has_usage_records") else usage
        else:
            response["usage"] = usage
            self._is_reply_open = False

    def _read_compaction(self, payload: Object) -> None:
        pending = self._pending_summary or {}
        summary = pending.get("content") or as_text(payload.get("message"))
        # The parent paid for a compaction of its own.
        usage = None if self._is_in_parent else pending.get("usage")
        self.add_compaction(self._id_for(payload), summary, usage)
        self._pending_summary = None
        self.state["early_usage"] = None

    def _read_event(self, event: Object) -> None:
        kind = as_text(event.get("type"))
        if kind == "item_completed":
            self._read_exit_code(as_object(event.get("item")))
        elif kind == "exec_command_end":
            self._read_exit_code(event)
        elif kind == "token_count" and not self.state.get("has_usage_records"):
            self._read_token_count(as_object(event.get("info")))
        elif kind in ("task_complete", "turn_aborted"):
            self._is_reply_open = False
        elif kind == "thread_name_updated":
            self.metadata.title = as_text(event.get("thread_name"))
        elif kind == "thread_rolled_back" and isinstance(event.get("num_turns"), int):
            self._roll_back(event["num_turns"])

    def _read_exit_code(self, command: Object) -> None:
        exit_code = command.get("exit_code")
        if not isinstance(exit_code, int):
            return
        call_id = as_text(command.get("call_id") or command.get("id"))
        if call_id in self._results:
            self._results[call_id]["is_error"] = exit_code != 0
        else:
            self._early_exit_codes[call_id] = exit_code

    def _read_token_count(self, info: Object) -> None:
        total = as_object(info.get("total_token_usage")).get("total_tokens")
        # It is also sent again with nothing new.
        if isinstance(total, int) and total != self.state.get("total"):
            self.state["total"] = total
            self._read_usage(info.get("last_token_usage"))

    def _roll_back(self, turn_count: int) -> None:
        self.require_full_read()
        while turn_count > 0 and self.tree.tip != ROOT:
            self.tree.tip = self.tree.parent(self.tree.tip)
            turn_count -= 1
        self._reply = None
        self.bookmark = None

    def finish(self) -> None:
        indexed_title = files.title_of(as_text(self.state.get("id")), self.feed.source.path)
        self.metadata.title = indexed_title or self.metadata.title
