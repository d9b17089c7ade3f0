"""Codex's rollouts: the model's items as `response_item`s, among events that mostly say the same again."""

import re
import zlib
from collections.abc import Iterator
from typing import Any

from .....protocol.jsontext import Object, dumps, is_object
from .....state.log.events import Bookmark, SourceRecord
from .....state.log.normalization import normalized_part, parsed_arguments
from ...feeds import Feed, Position
from ...fields import content_of, items, mapping, objects, parts_in, text, usage_of
from ...reader import BORROWED, LACKS_HISTORY, Reader
from ...tree import ROOT
from . import files
from .files import Base

_BOILERPLATE = (
    *("<environment_context>", "# AGENTS.md", "<INSTRUCTIONS>", "<user_instructions>", "<permissions instructions>"),
    *("<skills_instructions>", "<recommended_plugins>", "<image", "</image>"),
)
_NEWS = ("<subagent_notification>", "<turn_aborted>", "<user_shell_command>", "<user_action>", "<skill>")
_BOOKKEEPING = ("world_state", "retained_context", "security_risk_score", "inter_agent_communication_metadata", "state")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_ITEMS = ("message", "reasoning", *_CALLS, *_OUTPUTS)
_NO_TURNS = ("web_search_call", "image_generation_call", "inter_agent_communication")
_EXIT_CODE = re.compile(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)$")
_USAGE = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_DEEPEST_FORK = 50


def is_bare_header(record: Object) -> bool:
    """Before 0.32 the header and the items stood bare."""
    return "type" not in record and "instructions" in record and "id" in record and "timestamp" in record


class CodexReader(Reader):
    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        self._reply: Object | None = None
        self._is_replying = False
        self._parts: list[Object] = []
        self._results: dict[str, Object] = {}
        self._exit_codes: dict[str, int] = {}
        self._summary: Object | None = None
        self._in_other_file = self._in_parent = False

    def records(self) -> Iterator[tuple[int, Object]]:
        if not self.is_full_read:
            yield from super().records()
            return
        # By file: the tip of the tree after each of its ordinals.
        tips: dict[str, list[tuple[int, int]]] = {}
        own = self.feed.source
        for path in (*files.before_rewinds(own.path), own.path):
            records = iter(super().records() if path == own.path else files.records_of(path, own))
            if (header := next(records, None)) is None:
                continue
            self._in_other_file = True
            yield header
            base = files.base_of(header[1])
            if base and base.id in tips:
                passed = [tip for ordinal, tip in tips[base.id] if ordinal < base.end]
                self.tree.tip = passed[-1] if passed else tips[base.id][0][1]
            elif base:
                self._in_parent = True
                yield from self._base(base, _DEEPEST_FORK)
                self._in_parent = False
            elif tips:
                self.tree.tip = ROOT
            self._begin_file(header[1])
            self._in_other_file = path != own.path
            tips[files.id_of(path)] = reached = [(-1, self.tree.tip)]
            for line, record in records:
                yield line, record
                if self.tree.tip != reached[-1][1] and isinstance(ordinal := record.get("ordinal"), int):
                    reached.append((ordinal, self.tree.tip))

    def _begin_file(self, header: Object) -> None:
        """Its items are counted from here, so that their ids do not depend on which other files are there."""
        self._reply, self.state["items"] = None, 0
        self.state["file"] = files.base_of(header) and text(header.get("timestamp"))

    def _base(self, base: Base, depth: int) -> Iterator[tuple[int, Object]]:
        """A fork holds none of its history, which is the start of its parent's file."""
        own, reached = self.feed.source, None
        if depth and (path := files.file_of(base, own.path)):
            for n, (line, record) in enumerate(files.records_of(path, own)):
                if isinstance(ordinal := record.get("ordinal", base.end - 1), int) and ordinal >= base.end:
                    return
                reached = ordinal
                if n:
                    yield line, record
                    continue
                if earlier := files.base_of(record):
                    yield from self._base(earlier, depth - 1)
                self._begin_file(record)
        else:
            own.note(None, f"it goes on from {base.id}, whose file is not there, so it has only its own turns")
        if reached != base.end - 1:
            self.state[LACKS_HISTORY] = True

    def say(self, message_id: str, role: str, content: Any, **fields: Any) -> Object:
        return super().say(message_id, role, content, **fields, **{BORROWED: self._in_other_file})

    def _position(self) -> Position | None:
        return None if self._in_other_file else self.feed.position()

    def take(self, record: Object) -> None:
        kind, payload = text(record.get("type") or record.get("record_type")), mapping(record.get("payload"))
        if kind == "session_meta" or is_bare_header(record):
            self.take_time(record)
            self._describe(payload or record)
        elif kind == "response_item" or kind in _ITEMS:
            self.take_time(record)
            self._take_item(payload or record, record)
            self.state["items"] = self.state.get("items", 0) + 1
        elif kind == "event_msg":
            self._take_event(text(payload.get("type")), payload)
        elif kind == "turn_context":
            self.state["model"] = text(payload.get("model"))
        elif kind == "token_usage_record":
            self.state["has_usage_records"] = True
            self._take_usage(payload.get("usage"))
        elif kind == "compacted":
            self.take_time(record)
            written = self._summary or {}
            # The parent paid for a compaction of its own.
            usage = None if self._in_parent else written.get("usage")
            self.compacted(self._name(payload), written.get("content") or text(payload.get("message")), usage)
            self._summary = self.state["early_usage"] = None
        elif kind in _NO_TURNS:
            self.event(SourceRecord(record))
        elif kind not in _BOOKKEEPING:
            self.unknown(record, kind)

    def _describe(self, about: Object) -> None:
        metadata = self.metadata
        if not self.is_full_read:
            return
        if metadata.id:
            # An older fork copies its parent's file, header and all.
            if not metadata.parent and (parent := text(about.get("id"))) not in ("", metadata.id):
                metadata.parent, metadata.relation = parent, "fork"
            return
        # A sub-agent has its parent's `session_id`.
        metadata.id = self.state["id"] = text(about.get("id"))
        metadata.cwd, self.state["has_copies"] = text(about.get("cwd")), bool(about.get("forked_from_id"))
        spawn = mapping(mapping(mapping(about.get("source")).get("subagent")).get("thread_spawn"))
        if parent := text(about.get("parent_thread_id") or spawn.get("parent_thread_id")):
            metadata.parent, metadata.relation = parent, "subagent"
        elif parent := text(about.get("forked_from_id")):
            metadata.parent, metadata.relation = parent, "fork"

    def _name(self, item: Object) -> str:
        """Items have no ids that last. A fork's copy of one has the same place and substance."""
        substance = [
            self.state.get("file"),
            item.get("call_id"),
            [part.get("text") for part in objects(item.get("content") or item.get("summary"))],
        ]
        return f"{self.state.get('items', 0)}-{zlib.crc32(dumps(substance)):08x}"

    def _take_item(self, item: Object, record: Object) -> None:
        kind, role = text(item.get("type")), item.get("role")
        if mapping(record.get("metadata")).get("compaction_output"):
            said = "\n".join(text(part.get("text")) for part in objects(item.get("content")))
            self._summary = {"content": said} if kind == "message" else self._summary
        elif kind == "message" and role == "user":
            self._take_user(item)
        elif kind == "message" and role == "assistant":
            self._add_to_reply(item, [_part(part) for part in parts_in(item.get("content"))])
        elif kind == "reasoning":
            thoughts = (text(part.get("text")) for part in objects(item.get("summary")) + objects(item.get("content")))
            self._add_to_reply(item, [{"type": "reasoning", "text": thought} for thought in thoughts if thought])
        elif kind in _CALLS:
            arguments = parsed_arguments(item.get("arguments", item.get("input", item.get("action", {}))))
            name = text(item.get("name")) or kind.removesuffix("_call")
            call = {"id": text(item.get("call_id") or item.get("id")), "name": name, "arguments": arguments}
            self._add_to_reply(item, []).setdefault("tool_calls", []).append(call)
        elif kind in _OUTPUTS:
            self._take_output(item)
        elif kind in _NO_TURNS:
            self.event(SourceRecord(record))
        elif kind not in ("message", "ghost_snapshot", "compaction"):
            self.unknown(record, f"response_item/{kind}")

    def _take_user(self, item: Object) -> None:
        kinds = items(mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
        parts = [_part(part) for part in parts_in(item.get("content"))]
        typed: list[Object] = []
        injected: list[Object] = []
        for n, part in enumerate(parts):
            # Older files do not say which kind each part is.
            kind = text(kinds[n]) if n < len(kinds) else ""
            is_added = text(part.get("text")).lstrip().startswith(_BOILERPLATE + _NEWS)
            is_typed = not is_added if kind in ("", "unknown") else kind.startswith("user.")
            (typed if is_typed else injected).append(part)
        if typed:
            self.could_begin_at(self._position())
            self.tree.grow()
            self._reply, self._results, self.state["early_usage"] = None, {}, None
        self._is_replying = False
        is_news = any(text(part.get("text")).startswith(_NEWS) for part in injected)
        self.say_for_user(self._name(item), typed, injected, boilerplate=not is_news)

    def _add_to_reply(self, item: Object, parts: list[Object]) -> Object:
        if self._reply is None or not self._is_replying:
            self.could_begin_at(self._position())
            about = {"model": self.state.get("model"), "usage": self.state.pop("early_usage", None)}
            self._reply, self._parts, self._results = self.say(self._name(item), "assistant", "", **about), [], {}
        self._is_replying = True
        self._parts += parts
        self._reply["content"] = content_of(self._parts)
        return self._reply

    def _take_output(self, item: Object) -> None:
        call, output = text(item.get("call_id")), item.get("output", item.get("tools"))
        wrapped = mapping(parsed_arguments(output))
        if is_object(wrapped.get("metadata")) and isinstance(wrapped.get("output"), str):
            output, exit_code = wrapped["output"], wrapped["metadata"].get("exit_code")
        else:
            stated = _EXIT_CODE.search(text(output)[:300].partition("\nOutput:")[0])
            exit_code = int(stated[1]) if stated else 0
        if is_object(output):
            output, exit_code = output.get("content", dumps(output).decode()), output.get("success") is False
        content = content_of([_part(part) for part in parts_in(output)])
        self._results[call] = self.say(self._name(item), "tool", content, tool_call_id=call)
        self._results[call]["is_error"] = bool(self._exit_codes.pop(call, exit_code))
        self._is_replying = False

    def _take_usage(self, given: object) -> None:
        if not (usage := usage_of(given, _USAGE, includes_cache=True)):
            return
        spender = self._summary or self._reply
        if spender is None or "usage" in spender:
            # Some versions count a response before they write its items.
            self.state["early_usage"] = None if self.state.get("has_usage_records") else usage
        else:
            spender["usage"] = usage
            self._is_replying = False

    def _take_event(self, kind: str, event: Object) -> None:
        done = mapping(event.get("item")) if kind == "item_completed" else event if kind == "exec_command_end" else {}
        if isinstance(code := done.get("exit_code"), int):
            call = text(done.get("call_id") or done.get("id"))
            if call in self._results:
                self._results[call]["is_error"] = bool(code)
            else:
                self._exit_codes[call] = code
        elif kind == "token_count" and not self.state.get("has_usage_records"):
            # It is also sent again with nothing new.
            info = mapping(event.get("info"))
            total = mapping(info.get("total_token_usage")).get("total_tokens")
            if isinstance(total, int) and total != self.state.get("total"):
                self.state["total"] = total
                self._take_usage(info.get("last_token_usage"))
        elif kind in ("task_complete", "turn_aborted"):
            self._is_replying = False
        elif kind == "thread_name_updated":
            self.metadata.title = text(event.get("thread_name"))
        elif kind == "thread_rolled_back" and isinstance(turns := event.get("num_turns"), int):
            self.require_full_read()
            self.tree.tip = [*self.tree.path(self.tree.tip), 0][: max(0, turns) + 1][-1]
            self._reply = self.bookmark = None

    def finish(self) -> None:
        self.metadata.title = files.title_of(text(self.state.get("id")), self.feed.source.path) or self.metadata.title


def _part(part: Object) -> Object:
    if part.get("type") == "input_image":
        return {"type": "image_url", "image_url": {"url": part.get("image_url")}}
    part = normalized_part(part)
    return {"type": "text", "text": part.get("text")} if part.get("type") == "text" else part
