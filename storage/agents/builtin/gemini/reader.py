"""Reading Gemini CLI's chats: a log of operations on a list of messages, or in older versions that list as JSON."""

import re

from .....protocol.jsontext import Object, dumps, is_array, is_object
from .....state.log.events import Bookmark, SourceRecord
from .....state.tokens.usage import count_in
from ...feeds import Feed
from ...fields import UsageFields, as_object, as_objects, as_text, usage_of
from ...parts import UserInput, all_start_with, content_of, image_part, parts_in, text_part
from ...reader import ECHO, Reader
from . import projects
from .chat import Chat, Entry, text_of_record
from .prompts import BOILERPLATE_PREFIXES, split_off_reminder, user_input_of

_INTERRUPTED_PREFIX = "[The previous response was interrupted"
_NONZERO_EXIT = re.compile(r"(?m)^Exit Code: -?[1-9]\d*$")
_OUTPUT_FOOTER_CHARACTERS = 300
# The messages that are kept as events.
_NOTICE_TYPES = ("info", "warning", "error")
_USAGE_FIELDS = UsageFields("input", "output", cache_read="cached", cache_write="", input_includes_cache=True)


class GeminiReader(Reader):
    """The reader of Gemini CLI's chats.

    Any message can be revised at any time, so all are held until `finish`, as Gemini CLI itself holds them.
    """

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        self._chat = Chat(self.tree, self.require_full_read)
        # By the id of each call so far: whether its result has been added.
        self._has_result: dict[str, bool] = {}
        self._last_reply_id = ""

    def read_record(self, record: Object) -> None:
        is_new_message = False
        if isinstance(record.get("$rewindTo"), str):
            self._chat.rewind_to(record["$rewindTo"])
        elif is_object(record.get("$patch")):
            self._chat.patch(record["$patch"])
        elif isinstance(record.get("id"), str):
            is_new_message = self._chat.put(record, self.line, self.feed.position())
        elif is_object(record.get("$set")):
            self._read_set(record["$set"])
        elif "sessionId" in record:
            self._read_header(record)
        else:
            self._chat.put_unknown(record, self.line)
        if not is_new_message:
            self._chat.end_run()

    def _read_header(self, header: Object) -> None:
        path = self.feed.source.path
        self.note_time({"timestamp": header.get("startTime")})
        session_id = as_text(header.get("sessionId"))
        if header.get("kind") == "subagent":
            self.state["is_subagent"] = True
            if path.parent.parent.name == "chats":
                self.metadata.set_parent(path.parent.name, "subagent")
            elif session_id and path.name.startswith("session-"):
                # Before sub-agents had a folder, each had its parent's id, and a file beside the parent's.
                self.metadata.set_parent(session_id, "subagent")
                self.metadata.former_id = session_id
                session_id += "-" + re.sub(r"\D", "", as_text(header.get("startTime")))
        self.metadata.id = self.metadata.id or session_id
        self.metadata.cwd = projects.cwd_of(path, header)
        self._read_title(header)
        for message in as_objects(header.get("messages")):
            self._chat.put(message, self.line, None)

    def _read_set(self, changes: Object) -> None:
        self._read_title(changes)
        if is_array(changes.get("messages")):
            self._chat.set_messages(as_objects(changes["messages"]), self.line)

    def _read_title(self, record: Object) -> None:
        summary = as_text(record.get("summary"))
        # A sub-agent's summary is its result.
        if summary and not self.state.get("is_subagent"):
            self.metadata.title = summary

    def finish(self) -> None:
        self._chat.hold_back_unfinished_compaction()
        live_tip = self.tree.tip
        for entry_id, entry in self._chat.entries.items():
            self.line = entry.line
            self.tree.tip = self.tree.turns.get(entry_id, live_tip)
            self._add_entry(entry_id, entry)
        self.tree.tip = live_tip

    def _add_entry(self, entry_id: str, entry: Entry) -> None:
        record = entry.record
        self.note_time(record)
        kind = record.get("type")
        parts = parts_in(record.get("content"))
        if entry.is_echo:
            self._add_echo(entry_id, entry)
        elif kind == "gemini":
            self.set_bookmark(entry.position)
            self._add_reply(entry_id, record, parts)
        elif kind == "user":
            if not any("functionResponse" in part for part in parts):
                self.set_bookmark(entry.position)
            self._add_missing_results(parts)
            user_input = _user_input_of(record, parts)
            self.add_user_input(entry_id, user_input, all_start_with(user_input.injected, BOILERPLATE_PREFIXES))
        elif kind in _NOTICE_TYPES:
            self.add_event(SourceRecord(record))
        else:
            first_field = next(iter(record), None)
            self.add_unknown_record(record, kind or first_field)

    def _add_echo(self, entry_id: str, entry: Entry) -> None:
        text = text_of_record(entry.record)
        if entry.is_summary:
            self.add_compaction(entry_id, text)
        role = "user" if entry.record.get("type") == "user" else "assistant"
        message = self.add_message(entry_id, role, text, origin="injected")
        message[ECHO] = True

    def _add_reply(self, reply_id: str, record: Object, parts: list[Object]) -> None:
        """Add a reply, and the results that stand beside its calls."""
        gemini_calls = as_objects(record.get("toolCalls"))
        if not gemini_calls:
            gemini_calls = [as_object(part["functionCall"]) for part in parts if "functionCall" in part]
        model = as_text(record.get("model"))
        is_made_up = not record.get("model") and text_of_record(record).startswith(_INTERRUPTED_PREFIX)
        self.add_message(
            reply_id,
            "assistant",
            content_of(_reply_parts(record, parts)),
            tool_calls=[_tool_call(call) for call in gemini_calls],
            origin="injected" if is_made_up else None,
            usage=_usage_in(record),
            model=model,
        )
        self._last_reply_id = reply_id
        for call in gemini_calls:
            call_id = _call_id(call)
            self._has_result[call_id] = False
            if call.get("result") is not None:
                self._add_result(call_id, parts_in(call["result"]), call.get("status"))

    def _add_missing_results(self, parts: list[Object]) -> None:
        """Add the results in a user's message. Most have been added already, since they also stand by their calls."""
        for part in parts:
            response = as_object(part.get("functionResponse"))
            if not response:
                continue
            call_id = _call_id(response)
            if call_id not in self._has_result:
                self.require_full_read()
            if not self._has_result.get(call_id):
                self._add_result(call_id, [{"functionResponse": response}], None)

    def _add_result(self, call_id: str, parts: list[Object], status: object) -> None:
        response = _response_to(call_id, parts)
        body = as_object(response.get("response"))
        output, reminders = split_off_reminder(_output_text(body))
        all_parts = parts + as_objects(response.get("parts"))
        attachments = [_converted_part(part) for part in all_parts if "functionResponse" not in part]
        result = self.add_message(
            f"{self._last_reply_id}/{call_id}",
            "tool",
            content_of([text_part(output), *attachments]),
            tool_call_id=call_id,
            name=as_text(response.get("name")),
            reminders=reminders,
        )
        # A command that fails still has the status `success`.
        has_nonzero_exit = _NONZERO_EXIT.search(output[-_OUTPUT_FOOTER_CHARACTERS:]) is not None
        result["is_error"] = status in ("error", "cancelled") or "error" in body or has_nonzero_exit
        self._has_result[call_id] = True


def _converted_part(part: Object) -> Object:
    if isinstance(part.get("text"), str):
        return {"type": "reasoning" if part.get("thought") else "text", "text": part["text"]}
    inline = as_object(part.get("inlineData"))
    if as_text(inline.get("mimeType")).startswith("image/"):
        return image_part(inline["mimeType"], inline.get("data"))
    first_field = next(iter(part), "empty")
    return {"type": first_field, **part}


def _user_input_of(record: Object, parts: list[Object]) -> UserInput:
    """Sort the parts of a user's message, leaving out tools' results."""
    others = [_converted_part(part) for part in parts if "functionResponse" not in part]
    displayed = [_converted_part(part) for part in parts_in(record.get("displayContent"))]
    return user_input_of(others, displayed, has_results=len(others) < len(parts))


def _reply_parts(record: Object, parts: list[Object]) -> list[Object]:
    """A reply's reasoning and text. Thoughts among its parts count only if it has no list of them."""
    thoughts = [_reasoning_part(thought) for thought in as_objects(record.get("thoughts"))]
    if thoughts:
        parts = [part for part in parts if not part.get("thought")]
    return thoughts + [_converted_part(part) for part in parts if "functionCall" not in part]


def _reasoning_part(thought: Object) -> Object:
    pieces = (as_text(thought.get("subject")), as_text(thought.get("description")))
    return {"type": "reasoning", "text": ": ".join(piece for piece in pieces if piece)}


def _usage_in(record: Object) -> Object:
    usage = usage_of(record.get("tokens"), _USAGE_FIELDS)
    if usage:
        usage["output_tokens"] += count_in(record["tokens"], "thoughts")
        usage["input_tokens"] += count_in(record["tokens"], "tool")
    return usage


def _call_id(call_or_response: Object) -> str:
    return as_text(call_or_response.get("id") or call_or_response.get("name"))


def _tool_call(call: Object) -> Object:
    return {"id": _call_id(call), "name": as_text(call.get("name")), "arguments": call.get("args", {})}


def _response_to(call_id: str, parts: list[Object]) -> Object:
    """The call's own response, or else the first. A result can also list those of the calls beside it."""
    responses = [as_object(part["functionResponse"]) for part in parts if "functionResponse" in part]
    for response in responses:
        if response.get("id") == call_id:
            return response
    return responses[0] if responses else {}


def _output_text(body: Object) -> str:
    """The output or the error in a response's body, or else the whole body, as text."""
    if not body:
        return ""
    output = body.get("output", body.get("error", body))
    return output if isinstance(output, str) else dumps(output).decode()
