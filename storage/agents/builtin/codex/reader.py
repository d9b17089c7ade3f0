"""Reading Codex's rollouts: the model's items as `response_item`s, among events that mostly say the same again."""

import zlib
from typing import cast

from .....protocol.jsontext import Object, dumps
from .....state.log.events import Bookmark, SourceRecord
from .....state.log.messages import Message, text_of
from .....state.tokens.usage import count_in
from .....state.usage.gauge import CONTEXT_WINDOW
from ...feeds import Feed, Position
from ...fields import as_object, as_objects, as_text
from ...parts import content_of, parts_in, text_in, text_part
from ...reader import HAS_COPIES, LACKS_HISTORY
from ...tree import ROOT
from . import files, items, prompts, record_types, replay
from .history import HistoryReader
from .shown import ShownReplies, shown_replies_in
from .usage import usage_in_count, usage_in_record


def is_bare_header(record: Object) -> bool:
    """Whether it is a header from before Codex 0.32, which wrapped neither the header nor the items."""
    return "type" not in record and "instructions" in record and "id" in record and "timestamp" in record


class CodexReader(HistoryReader):
    """The reader of Codex's rollouts."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # The last reply, and whether further items add to it.
        self._reply: Object | None = None
        self._is_reply_open = False
        self._shown = ShownReplies()
        # By the call's id: the results of the last reply, and the exit codes that came before their results.
        self._results: dict[str, Object] = {}
        self._early_exit_codes: dict[str, int] = {}
        # The `content` and `usage` of a summary whose `compacted` record has yet to come.
        self._pending_summary: Object | None = None

    def _position(self) -> Position | None:
        """The record's position, unless a read from there would miss something."""
        return None if self._is_in_other_file or self._shown.unpaired else self.feed.position()

    def read_record(self, record: Object) -> None:
        kind = as_text(record.get("type") or record.get("record_type"))
        payload = as_object(record.get("payload"))
        if "replay" in self.state and not replay.is_replayed(record, as_object(self.state["replay"])):
            self._end_response()
            del self.state["replay"]
        if kind == "session_meta" or is_bare_header(record):
            self.note_time(record)
            self._read_header(payload or record)
        elif kind == "response_item" or kind in record_types.BARE_ITEMS:
            self.note_time(record)
            self._read_item(payload or record, record)
            self.state["items"] = self.state.get("items", 0) + 1
        elif kind == "event_msg":
            self._read_event(payload, record)
        elif kind == "turn_context":
            self.state["model"] = as_text(payload.get("model"))
        elif kind == "token_usage_record":
            self._read_usage_record(payload)
        elif kind == "compacted":
            self.note_time(record)
            self._read_compaction(payload)
        elif kind == "inter_agent_communication":
            self.note_time(record)
            self._add_input(self._id_for_text(as_text(payload.get("content"))), prompts.input_of_mail(payload))
        elif kind in record_types.HOSTED_CALLS:
            self.add_event(SourceRecord(record))
        elif kind not in record_types.IGNORED_RECORDS:
            self.add_unknown_record(record, kind)

    def _read_header(self, header: Object) -> None:
        if not self.is_full_read:
            return
        metadata = self.metadata
        # Not `session_id`, which a sub-agent has from its parent.
        thread_id = as_text(header.get("id"))
        if metadata.id:
            if thread_id and thread_id != metadata.id:
                self._read_parents_header(thread_id)
            return
        metadata.id = thread_id
        metadata.cwd = as_text(header.get("cwd"))
        metadata.note_branch(as_text(as_object(header.get("git")).get("branch")))
        self.state["id"] = thread_id
        self.state[HAS_COPIES] = bool(header.get("forked_from_id"))
        self._begin_replay(replay.replay_after(header))
        subagent = as_object(as_object(header.get("source")).get("subagent"))
        spawn = as_object(subagent.get("thread_spawn"))
        if parent_id := as_text(header.get("parent_thread_id") or spawn.get("parent_thread_id")):
            metadata.set_parent(parent_id, "subagent")
            self.state["is_subagent"] = True
        elif parent_id := as_text(header.get("forked_from_id")):
            metadata.set_parent(parent_id, "fork")

    def _read_parents_header(self, parent_id: str) -> None:
        """An older fork copies its parent's file, header and all."""
        if not self.metadata.parent:
            self.metadata.set_parent(parent_id, "fork")
        if "replay" not in self.state and not self.state.get("items"):
            self._begin_replay(replay.replay_in(self.metadata.id or ""))

    def _begin_replay(self, description: Object | None) -> None:
        if description:
            self.state["replay"] = description

    def _id_for(self, item: Object) -> str:
        """Make an id from the item's place and substance, which a fork's copy shares. Codex's own ids do not last."""
        texts = [part.get("text") for part in as_objects(item.get("content") or item.get("summary"))]
        substance = [self.state.get("file"), item.get("call_id"), texts]
        return f"{self.state.get('items', 0)}-{zlib.crc32(dumps(substance)):08x}"

    def _id_for_text(self, text: str) -> str:
        """The id of a message that is no item: the one that it would have if it were the next."""
        return self._id_for({"content": [text_part(text)]})

    def _read_item(self, item: Object, record: Object) -> None:
        kind = as_text(item.get("type"))
        role = item.get("role")
        if as_object(record.get("metadata")).get("compaction_output"):
            if kind == "message":
                parts = as_objects(item.get("content"))
                self._shown.note_item(parts)
                self._pending_summary = {"content": "\n".join(map(text_in, parts))}
        elif kind == "message" and role == "user":
            self._add_input(self._id_for(item), prompts.input_of(item))
        elif kind == "message" and role == "assistant":
            self._read_reply(item)
        elif kind == "agent_message":
            self._add_input(self._id_for(item), prompts.input_of_mail(item))
        elif kind == "reasoning":
            self._add_to_reply(item, items.reasoning_parts(item))
        elif kind in record_types.CALLS:
            self._add_replies_only_shown()
            reply = self._add_to_reply(item, [])
            reply.setdefault("tool_calls", []).append(items.tool_call_of(item, kind))
        elif kind in record_types.OUTPUTS:
            self._read_tool_output(item)
        elif kind in record_types.HOSTED_CALLS:
            self.add_event(SourceRecord(record))
        elif kind not in record_types.IGNORED_ITEMS and role not in record_types.IGNORED_ROLES:
            self.add_unknown_record(record, f"response_item/{kind}")

    def _add_input(self, message_id: str, given: prompts.Input) -> None:
        self._add_replies_only_shown()
        if given.begins_turn:
            self._end_turn()
            self.set_bookmark(self._position())
            self.tree.begin_turn()
        self._is_reply_open = False
        if given.is_heartbeat:
            self.add_message(message_id, "user", content_of(given.parts.injected), origin="heartbeat")
        else:
            self.add_user_input(message_id, given.parts, given.is_boilerplate)

    def _read_reply(self, item: Object) -> None:
        if mail := prompts.mail_in_reply(item):
            self._add_input(self._id_for(item), prompts.input_of_mail(mail))
            return
        parts = items.converted_parts(item.get("content"))
        self._shown.note_item(parts)
        self._add_replies_only_shown()
        phase = as_text(item.get("phase"))
        if self._reply and phase and self._reply.get("phase", phase) != phase:
            self._is_reply_open = False
        reply = self._add_to_reply(item, parts)
        if phase:
            reply["phase"] = phase

    def _add_to_reply(self, item: Object, parts: list[Object]) -> Object:
        """Add the parts to the open reply, or to a new one, and return it."""
        if self._reply is None or not self._is_reply_open:
            self.set_bookmark(self._position())
            self._reply = self._new_reply(self._id_for(item))
        else:
            # An earlier reader may have begun a reply with it.
            self.tree.turns[self._id_for(item)] = self.tree.tip
        self._is_reply_open = True
        self._extend(self._reply, parts)
        return self._reply

    def _new_reply(self, message_id: str) -> Object:
        reply = self.add_message(message_id, "assistant", "", model=self.state.get("model"))
        if usage := self.state.pop("early_usage", None):
            reply[self._usage_field] = usage
        self._results = {}
        return reply

    @staticmethod
    def _extend(reply: Object, parts: list[Object]) -> None:
        reply["content"] = content_of(parts_in(reply["content"]) + parts)

    def _add_replies_only_shown(self) -> None:
        """Add the replies whose events have come, now that their items would have too."""
        for shown in self._shown.take_unpaired():
            if self._reply is None or not self._takes_shown_text(self._reply):
                self._reply = self._new_reply(self._id_for_text(shown.text))
                self._is_reply_open = False
            self._extend(self._reply, [text_part(shown.text)])
            if shown.phase and "tool_calls" not in self._reply:
                self._reply["phase"] = shown.phase

    def _takes_shown_text(self, reply: Object) -> bool:
        """Whether it has only reasoned so far, or awaits a result: nothing may come between that and its call."""
        if calls := reply.get("tool_calls"):
            return any(call["id"] not in self._results for call in calls)
        return self._is_reply_open and not text_of(cast("Message", reply))

    def _read_tool_output(self, item: Object) -> None:
        self._add_replies_only_shown()
        call_id = as_text(item.get("call_id"))
        output = items.tool_output_of(item)
        self._is_reply_open = False
        if not call_id and item.get("name"):
            # It answers no call: this is how another thread's message is delivered.
            self.add_message(self._id_for(item), "user", content_of(output.parts), origin="injected")
            return
        result = self.add_message(self._id_for(item), "tool", content_of(output.parts), tool_call_id=call_id)
        exit_code = self._early_exit_codes.pop(call_id, None)
        result["is_error"] = output.is_error if exit_code is None else exit_code != 0
        self._results[call_id] = result

    @property
    def _is_parents_record(self) -> bool:
        """Whether the record is from the parent's file, or a copy of one there."""
        return self._is_in_parent or "replay" in self.state

    @property
    def _is_subagents_copy(self) -> bool:
        """Whether the record is in the copy that a sub-agent has of its parent's turns, less their calls."""
        return "replay" in self.state and bool(self.state.get("is_subagent"))

    @property
    def _usage_field(self) -> str:
        # A fork's copies are found by their ids when they are stored. A sub-agent's have other ids.
        return "inherited_usage" if self._is_subagents_copy else "usage"

    def _read_usage_record(self, payload: Object) -> None:
        follows_counts = not self.state.get("has_usage_records")
        usage = usage_in_record(payload, self.state)
        if follows_counts:
            # The first can repeat an event.
            self.state["early_usage"] = None
            if self._reply and self._reply.get("usage") == usage:
                return
        self._add_usage(usage)

    def _read_token_count(self, info: Object) -> None:
        is_first = "total" not in self.state
        usage = usage_in_count(info, self.state)
        # A fork begins by repeating its parent's last count.
        if not (is_first and self.state.get(LACKS_HISTORY) and self._reply is None):
            self._add_usage(usage)

    def _add_usage(self, usage: Object) -> None:
        """Give the token counts to the summary or the reply that they are for."""
        if not usage:
            return
        response = self._pending_summary or self._reply
        if response is not None and "usage" not in response and "inherited_usage" not in response:
            response[self._usage_field] = usage
            self._is_reply_open = False
            return
        self._add_unclaimed_usage()
        # Some versions count a response before they write its items.
        self.state["early_usage"] = usage
        if self.state.get("has_usage_records") and not self._shown.unpaired:
            self._add_unclaimed_usage()

    def _add_unclaimed_usage(self) -> None:
        """Count a request that has left no reply, such as a compaction on OpenAI's side."""
        usage = self.state.pop("early_usage", None)
        if usage and not self._is_parents_record:
            self.add_event(SourceRecord({"type": "token_usage"}, usage=usage))

    def _end_response(self) -> None:
        """Add all that was waiting for items, since no more will come."""
        self._add_replies_only_shown()
        self._add_unclaimed_usage()
        self._is_reply_open = False

    def _end_turn(self) -> None:
        self._end_response()
        self._shown.end_turn()
        self._reply = None
        self._results = {}

    def _read_compaction(self, payload: Object) -> None:
        self._add_replies_only_shown()
        self._add_unclaimed_usage()
        pending = self._pending_summary or {}
        summary = pending.get("content") or as_text(payload.get("message"))
        if not pending and self._reply and _is_summary(cast("Message", self._reply), summary):
            self._reply["origin"] = "injected"
        # The parent paid for a compaction of its own.
        usage = None if self._is_parents_record else pending.get("usage")
        self.add_compaction(self._id_for(payload), summary, usage)
        self._pending_summary = None

    def _read_event(self, event: Object, record: Object) -> None:
        kind = as_text(event.get("type"))
        self._note_window(event)
        if kind == "item_completed":
            self._read_shown_item(as_object(event.get("item")), record)
        elif kind == "agent_message":
            self._read_shown_reply(event, record)
        elif kind == "exec_command_end":
            self._read_exit_code(event)
        elif kind == "token_count":
            self._read_token_count(as_object(event.get("info")))
        elif kind in ("task_complete", "turn_aborted"):
            self._end_response()
        elif kind == "thread_name_updated":
            self.metadata.title = as_text(event.get("thread_name"))
        elif kind == "thread_rolled_back" and isinstance(event.get("num_turns"), int):
            self._roll_back(event["num_turns"])
        elif kind not in record_types.IGNORED_EVENTS:
            self.add_unknown_record(record, f"event_msg/{kind}")

    def _note_window(self, event: Object) -> None:
        """The start of a turn tells the size of the model's window, and so does a count of tokens."""
        if window := count_in(as_object(event.get("info")) or event, "model_context_window"):
            self.state[CONTEXT_WINDOW] = window
            if self.bookmark:
                self.bookmark.state[CONTEXT_WINDOW] = window

    def _read_shown_item(self, item: Object, record: Object) -> None:
        kind = as_text(item.get("type"))
        if kind == "AgentMessage":
            self._read_shown_reply(item, record)
        elif kind == "CommandExecution":
            self._read_exit_code(item)
        elif kind not in record_types.IGNORED_SHOWN_ITEMS:
            self.add_unknown_record(record, f"item_completed/{kind}")

    def _read_shown_reply(self, event: Object, record: Object) -> None:
        if self._is_subagents_copy:
            # Its items were left out on purpose.
            return
        self.note_time(record)
        for shown in shown_replies_in(event):
            self._shown.note_event(shown)

    def _read_exit_code(self, command: Object) -> None:
        exit_code = command.get("exit_code")
        if not isinstance(exit_code, int):
            return
        call_id = as_text(command.get("call_id") or command.get("id"))
        if call_id in self._results:
            self._results[call_id]["is_error"] = exit_code != 0
        else:
            self._early_exit_codes[call_id] = exit_code

    def _roll_back(self, turn_count: int) -> None:
        self.require_full_read()
        self._end_turn()
        while turn_count > 0 and self.tree.tip != ROOT:
            self.tree.tip = self.tree.parent(self.tree.tip)
            turn_count -= 1
        self.bookmark = None

    def finish(self) -> None:
        # While Codex writes the file, an item can still follow its event.
        if not self.feed.source.is_growing:
            self._end_response()
        elif all(shown.is_async for shown in self._shown.unpaired):
            self._add_replies_only_shown()
        indexed_title = files.title_of(as_text(self.state.get("id")), self.feed.source.path)
        self.metadata.title = indexed_title or self.metadata.title


def _is_summary(reply: Message, compaction_text: str) -> bool:
    """Whether the last reply before a compaction is its summary, which older versions do not mark."""
    text = text_of(reply)
    return bool(text) and "tool_calls" not in reply and compaction_text.endswith(f"\n{text}")
