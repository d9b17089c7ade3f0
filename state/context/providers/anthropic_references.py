"""Anthropic's blocks that refer to others: citations, and the calls and results of a server's tools.

The API refuses one whose counterpart is not in the request, as happens when a context is cut between them.
"""

from dataclasses import dataclass, field
from typing import Any, cast

from ....protocol.jsontext import Object, is_array, is_object
from ...log.messages import Message, ToolCall, is_text
from ...sessions.history import History
from .cuts import is_clipped, is_whole
from .parts import parts_of, stand_in


def is_server_block(part: Object) -> bool:
    return _is_server_call(part) or _is_server_result(part)


def _is_server_call(part: Object) -> bool:
    return part.get("type") in ("server_tool_use", "mcp_tool_use")


def _is_server_result(part: Object) -> bool:
    return str(part.get("type")).endswith("_tool_result")


def without_broken_references(context: list[Message], history: History) -> list[Message]:
    """Return the context without the citations and server blocks whose counterparts it has lost."""
    parts = [part for message in context for part in parts_of(message)]
    calls = [call for message in context for call in message.get("tool_calls", ())]
    has_references = any(map(_server_caller, calls)) or any(part.get("citations") for part in parts)
    if not (has_references or any(map(is_server_block, parts))) or is_whole(context, history):
        return context

    answered_ids = {str(part.get("tool_use_id")) for part in parts if _is_server_result(part)}
    # A call after this may yet get its result, as in a paused turn.
    turn_ends = (index for index, message in enumerate(context) if message["role"] == "user" or is_clipped(message))
    last_turn_end = max(turn_ends, default=-1)
    targets = _Targets(answered_ids)
    return [targets.corrected(message, is_pending=index > last_turn_end) for index, message in enumerate(context)]


def _server_caller(call: ToolCall) -> Any:
    """The id of the server's call whose code made this call, if any."""
    caller = call.get("caller")
    return caller.get("tool_id") if is_object(caller) else None


@dataclass
class _Targets:
    """What a block can refer to, at one point of a walk through a context."""

    answered_ids: set[str]
    call_ids: set[str] = field(default_factory=set[str])
    web_urls: set[str] = field(default_factory=set[str])
    # Citations name these by their positions in the request.
    document_titles: list[Any] = field(default_factory=list[Any])
    search_sources: list[Any] = field(default_factory=list[Any])

    def corrected(self, message: Message, is_pending: bool) -> Message:
        """Walk past a message, and return it with only the references that hold."""
        corrected = message.copy()
        if not isinstance(message["content"], str):
            corrected["content"] = [self._corrected_part(part, is_pending) for part in message["content"]]
        if calls := message.get("tool_calls"):
            corrected["tool_calls"] = [self._corrected_call(call) for call in calls]
        return corrected

    def _corrected_call(self, call: ToolCall) -> ToolCall:
        caller_id = _server_caller(call)
        if caller_id is None or str(caller_id) in self.call_ids:
            return call
        return cast("ToolCall", {**call, "caller": None})

    def _corrected_part(self, part: Object, is_pending: bool) -> Object:
        if _is_server_call(part):
            call_id = str(part.get("id"))
            if not is_pending and call_id not in self.answered_ids:
                return stand_in(part)
            self.call_ids.add(call_id)
        elif _is_server_result(part) and str(part.get("tool_use_id")) not in self.call_ids:
            return stand_in(part)
        elif is_text(part) and is_array(part.get("citations")):
            citations = [citation for citation in part["citations"] if self._has_source(citation)]
            return part | {"citations": citations or None}
        self._add_sources(part)
        return part

    def _add_sources(self, value: Any) -> None:
        if is_array(value):
            for item in value:
                self._add_sources(item)
        elif is_object(value):
            kind = value.get("type")
            if kind == "document":
                self.document_titles.append(value.get("title"))
            elif kind == "search_result":
                self.search_sources.append(value.get("source"))
            elif kind == "web_search_result":
                self.web_urls.add(str(value.get("url")))
            else:
                self._add_sources(value.get("content"))

    def _has_source(self, citation: Any) -> bool:
        if not is_object(citation):
            return False
        if "document_index" in citation:
            return _has_at(self.document_titles, citation["document_index"], citation.get("document_title"))
        if "search_result_index" in citation:
            return _has_at(self.search_sources, citation["search_result_index"], citation.get("source"))
        return str(citation.get("url")) in self.web_urls


def _has_at(values: list[Any], index: Any, value: Any) -> bool:
    return isinstance(index, int) and 0 <= index < len(values) and values[index] == value
