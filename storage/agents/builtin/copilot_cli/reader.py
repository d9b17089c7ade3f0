"""Reading Copilot CLI's transcripts: one event a line, in the order in which they happened."""

import re
from typing import Any

from .....protocol.jsontext import Object
from .....protocol.times import parse_time
from .....state.context.tags import OUR_TAGS
from .....state.log.events import Bookmark, SourceRecord
from ...feeds import Feed
from ...fields import as_object, as_objects, as_text
from ...parts import UserInput, content_of, is_blank, text_part
from ...reader import Reader
from .pictures import Pictures, without_pictures
from .record_types import EVENT_TYPES, context_in, forked_from, is_bookkeeping, subagent_of
from .subagents import SubagentFeed
from .usage import growth_of_totals, note_counted, usage_in
from .workspace import read_workspace

# How the `source` of a prompt begins if no person typed it.
_MACHINE_SOURCES = ("agent-", "skill-", "command-", "schedule-", "system")
# Older versions give a command's exit code only at the end of its output.
_NONZERO_EXIT = re.compile(r"<[^<>]* with exit code -?[1-9]\d*>\s*\Z")
_OUTPUT_FOOTER_CHARACTERS = 100
_MOST_OPEN_CALLS = 100


class CopilotReader(Reader):
    """The reader of one conversation in a transcript of Copilot CLI's: the main one, or a sub-agent's."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        self._pictures = Pictures(self.require_full_read)
        if isinstance(feed, SubagentFeed):
            self.metadata = feed.metadata
            self.state["is_subagent"] = True

    @property
    def _is_subagent(self) -> bool:
        return "is_subagent" in self.state

    def read_record(self, record: Object) -> None:
        kind = as_text(record.get("type"))
        data = as_object(record.get("data"))
        if kind == "session.binary_asset":
            self._pictures.add_asset(data)
        elif self._is_subagent or not subagent_of(record):
            if kind in ("user.message", "assistant.message"):
                self.set_bookmark(self.feed.position())
            self.note_time(record)
            self._read_own_record(kind, data, record)

    def _read_own_record(self, kind: str, data: Object, record: Object) -> None:
        record_id = as_text(record.get("id")) or f"line-{self.line}@{self.state.get('time')}"
        match kind:
            case "session.start":
                self._read_start(data)
            case "session.resume" | "session.context_changed":
                self._read_context(context_in(record))
            case "session.model_change":
                self.state["model"] = as_text(data.get("newModel"))
            case "session.info":
                self._read_notice(data, record)
            case "user.message":
                self._read_prompt(record_id, data)
            case "system.notification":
                self.add_injected(record_id, UserInput([], [text_part(as_text(data.get("content")))]), False)
            case "session.usage_record":
                self._read_usage(as_object(data.get("usage")))
            case "assistant.message":
                self._read_reply(record_id, data)
            case "tool.execution_complete" if not data.get("isUserRequested"):
                self._read_result(record_id, data)
            case "session.compaction_complete":
                self._read_compaction(record_id, data, record)
            case "session.shutdown":
                self._read_shutdown(data)
            case _ if kind in EVENT_TYPES or kind == "tool.execution_complete":
                self.add_event(SourceRecord(record))
            case _ if not is_bookkeeping(kind):
                self.add_unknown_record(record, kind)
            case _:
                pass

    def _read_start(self, data: Object) -> None:
        if self.metadata.id or not self.is_full_read:
            return
        self.metadata.id = as_text(data.get("sessionId"))
        context = as_object(data.get("context"))
        self.metadata.cwd = as_text(context.get("cwd"))
        self.metadata.note_branch(as_text(context.get("branch")))
        self.state["model"] = as_text(data.get("selectedModel"))
        self.state["started_at"] = self.state.get("time")

    def _read_context(self, context: Object) -> None:
        self.metadata.later_cwd = as_text(context.get("cwd")) or self.metadata.later_cwd
        self.metadata.note_branch(as_text(context.get("branch")))

    def _read_notice(self, data: Object, record: Object) -> None:
        if parent_id := forked_from(record):
            # All that came before is a copy.
            self.require_full_read()
            self.metadata.set_parent(parent_id, "fork")
        elif data.get("infoType") == "rewind":
            self.require_full_read()
            self.note_gone_on()
            # This one is sure, also in a file that has a bad line.
            self.removed_before = self.state.get("time")
        self.add_event(SourceRecord(record))

    def _read_prompt(self, record_id: str, data: Object) -> None:
        self._add_unclaimed_usage()
        if not self._is_subagent:
            # A rewind leaves a notice only if it was made in the terminal.
            self.note_gone_on()
        attachments = as_objects(data.get("attachments"))
        parts = [text_part(as_text(data.get("content"))), *self._pictures.parts_for(attachments)]
        if all(map(is_blank, parts)) and not attachments:
            return
        source = as_text(data.get("source"))
        is_task = self._is_subagent and source.startswith("agent-") and not self.state.get("has_task")
        if is_task:
            self.state["has_task"] = True
        is_from_machine = source.startswith(_MACHINE_SOURCES) or data.get("isAutopilotContinuation") is True
        is_typed = (is_task or not is_from_machine) and not parts[0]["text"].startswith(OUR_TAGS)
        origin = None if is_typed else "injected"
        self.add_message(record_id, "user", content_of(parts), origin=origin, attachments=without_pictures(attachments))

    def _read_reply(self, record_id: str, data: Object) -> None:
        reasoning = as_text(data.get("reasoningText"))
        parts = [{"type": "reasoning", "text": reasoning}] if reasoning else []
        content = content_of([*parts, text_part(as_text(data.get("content")))])
        calls = [_tool_call(request) for request in as_objects(data.get("toolRequests"))]
        if not content and not calls:
            return
        request = self._claim_request(data.get("apiCallId"))
        model = as_text(data.get("model")) or request.get("model") or self.state.get("model")
        self.add_message(record_id, "assistant", content, tool_calls=calls, model=model, usage=request.get("usage"))
        tool_names = as_object(self.state.get("tool_names")) | {call["id"]: call["name"] for call in calls}
        self.state["tool_names"] = dict(list(tool_names.items())[-_MOST_OPEN_CALLS:])

    def _read_result(self, record_id: str, data: Object) -> None:
        call_id = as_text(data.get("toolCallId"))
        # A bookmark shares the state's values, so none is changed in place.
        tool_names = dict(as_object(self.state.get("tool_names")))
        name = tool_names.pop(call_id, None)
        self.state["tool_names"] = tool_names
        result = as_object(data.get("result"))
        output = as_text(result.get("content")) or as_text(as_object(data.get("error")).get("message"))
        pictures = self._pictures.parts_for(as_objects(result.get("binaryResultsForLlm")))
        content = content_of([text_part(output), *pictures])
        message = self.add_message(record_id, "tool", content, tool_call_id=call_id, name=name)
        message["is_error"] = data.get("success") is False or _has_nonzero_exit(data, name, output)

    def _read_compaction(self, record_id: str, data: Object, record: Object) -> None:
        counts = as_object(data.get("compactionTokensUsed"))
        usage = usage_in(counts)
        if usage and usage == as_object(self.state.get("request")).get("usage"):
            del self.state["request"]
        if not self.state.get("has_usage_records"):
            note_counted(as_text(counts.get("model")) or as_text(self.state.get("model")), usage, self.state)
        if data.get("success") is False:
            self.add_event(SourceRecord(record, usage=self._unless_copied(usage)))
        else:
            self.add_compaction(record_id, as_text(data.get("summaryContent")), self._unless_copied(usage))

    def _read_usage(self, counts: Object) -> None:
        """Hold a request's usage for its reply, which comes next."""
        self._add_unclaimed_usage()
        self.state["has_usage_records"] = True
        call_id, model = as_text(counts.get("apiCallId")), as_text(counts.get("model"))
        self.state["request"] = {"id": call_id, "model": model, "usage": usage_in(counts)}

    def _claim_request(self, call_id: Any) -> Object:
        """The model and the usage of the request that a reply answers, if they are known."""
        held_id = as_object(self.state.get("request")).get("id")
        if call_id and held_id and call_id != held_id:
            self._add_unclaimed_usage()
        return as_object(self.state.pop("request", None))

    def _add_unclaimed_usage(self) -> None:
        """Count a request that has left no reply."""
        if request := as_object(self.state.pop("request", None)):
            self._add_usage_event("session.usage_record", request["model"], request["usage"])

    def _read_shutdown(self, data: Object) -> None:
        self._add_unclaimed_usage()
        # Where there are records, the totals only repeat them.
        if not self.state.get("has_usage_records"):
            for model, usage in growth_of_totals(data, self.state).items():
                self._add_usage_event("session.shutdown", model, usage)

    def _add_usage_event(self, kind: str, model: str, usage: Object) -> None:
        if own_usage := self._unless_copied(usage):
            record = {"type": kind, "model": model, "timestamp": self.state.get("time")}
            self.add_event(SourceRecord(record, usage=own_usage))

    def _unless_copied(self, usage: Object) -> Object | None:
        """The usage for an event. A fork's copies, which its parent has paid for, are older than its first record."""
        started_at = as_text(self.state.get("started_at"))
        is_copy = started_at and parse_time(self.state["time"]) < parse_time(started_at)
        return None if is_copy else usage or None

    def finish(self) -> None:
        """Take the title from workspace.yaml, and what a damaged first line would have said."""
        if self._is_subagent:
            return
        workspace = read_workspace(self.feed.source.path)
        # Older versions call it a summary.
        title = as_text(workspace.get("name")) or as_text(workspace.get("summary"))
        # It names a conversation after its first prompt, which may be one that we wrote.
        self.metadata.title = None if title.startswith(OUR_TAGS) else title
        self.metadata.id = self.metadata.id or as_text(workspace.get("id"))
        self.metadata.cwd = self.metadata.cwd or as_text(workspace.get("cwd"))


def _tool_call(request: Object) -> Object:
    call_id, name = as_text(request.get("toolCallId")), as_text(request.get("name"))
    return {"id": call_id, "name": name, "arguments": request.get("arguments", {})}


def _has_nonzero_exit(data: Object, tool_name: str | None, output: str) -> bool:
    """A command that fails still has `success`."""
    execution = as_object(data.get("shellExecution"))
    if "exitCode" in execution:
        return execution["exitCode"] not in (0, "0", None)
    is_shell = tool_name is not None and tool_name.endswith(("bash", "powershell"))
    return is_shell and _NONZERO_EXIT.search(output[-_OUTPUT_FOOTER_CHARACTERS:]) is not None
