"""Converts between pydantic-ai's conversation entries and our messages.

One entry can make several messages. The last of them has the entry's id as its `ref`, and stores the entry.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_ai.conversation_store import ConversationEntry
from pydantic_ai.messages import ModelMessagesTypeAdapter

from . import verbatim
from .content import arguments_text, as_list, content_of, data_part, fields_of

Message = dict[str, Any]
Part = dict[str, Any]

# The field of an entry's last message that stores the entry.
_ENTRY_FIELD = "pydantic_ai"
_MEDIA_KINDS = ("binary", "image-url", "audio-url", "video-url", "document-url", "uploaded-file")
_PROMPT_ROLES = {"system-prompt": "system", "user-prompt": "user"}


class Span(NamedTuple):
    """The seqs of an entry's first and last messages."""

    first: int
    last: int


def messages_of(entry: ConversationEntry, is_copy: bool = False) -> list[Message]:
    """Make the messages that store an entry. A copy's usage is marked as inherited, so that it counts only once."""
    (model_message,) = ModelMessagesTypeAdapter.dump_python([entry.message], mode="json")
    if model_message["kind"] == "response":
        messages = [_response_message(model_message, is_copy)]
    else:
        messages = list(_request_messages(model_message["parts"]))
    if not messages:
        messages = [{"role": "user", "content": "", "origin": "injected"}]
    stored = {
        "parent_id": entry.parent_id,
        "messages": len(messages),
        "message": verbatim.pack(model_message, messages),
    }
    messages[-1] |= {"ref": entry.id, _ENTRY_FIELD: stored}
    return messages


def entry_of(messages: list[Message]) -> ConversationEntry:
    """Restore the entry that these messages store."""
    last = messages[-1]
    fields = verbatim.unpack(last[_ENTRY_FIELD]["message"], messages)
    (model_message,) = ModelMessagesTypeAdapter.validate_json(json.dumps([fields]))
    return ConversationEntry(id=last["ref"], parent_id=parent_id_of(last), message=model_message)


def span_of(last_message: Message) -> Span:
    count = last_message[_ENTRY_FIELD]["messages"]
    return Span(last_message["seq"] - count + 1, last_message["seq"])


def parent_id_of(last_message: Message) -> str | None:
    return last_message[_ENTRY_FIELD]["parent_id"]


def _request_messages(parts: list[Part]) -> Iterator[Message]:
    for part in parts:
        kind = part["part_kind"]
        content = part.get("content")
        if kind in _PROMPT_ROLES:
            yield {"role": _PROMPT_ROLES[kind], "content": _prompt_content(content), "timestamp": part.get("timestamp")}
        elif kind in ("tool-return", "retry-prompt") and part.get("tool_name"):
            yield {
                "role": "tool",
                "content": _result_content(content),
                "timestamp": part.get("timestamp"),
                "name": part["tool_name"],
                "tool_call_id": part["tool_call_id"],
                "is_error": kind == "retry-prompt" or part.get("outcome", "success") != "success",
            }
        elif kind.startswith("retry-"):
            yield {"role": "user", "content": _result_content(content), "origin": "injected"}


def _response_message(response: dict[str, Any], is_copy: bool) -> Message:
    parts: list[Part] = []
    calls: list[dict[str, Any]] = []
    for part in response["parts"]:
        kind = part["part_kind"]
        content = part.get("content")
        if kind == "tool-call":
            calls.append(_tool_call(part))
        elif kind == "text":
            parts.append({"type": "text", "text": content})
        elif kind == "thinking":
            parts.append({"type": "reasoning", "text": content})
        elif kind == "file":
            parts.append(_part(content))
        else:
            parts.append(data_part(kind, content or part.get("args")))

    counts = response.get("usage", {})
    # Its `input_tokens` includes the cache, as OpenAI's `prompt_tokens` does.
    usage = {"prompt_tokens": counts.get("input_tokens", 0), "completion_tokens": counts.get("output_tokens", 0)}
    cache = {"cached_tokens": counts.get("cache_read_tokens"), "cache_write_tokens": counts.get("cache_write_tokens")}
    if any(cache.values()):
        usage["prompt_tokens_details"] = cache
    usage_field = "inherited_usage" if is_copy else "usage"
    message: Message = {
        "role": "assistant",
        "content": content_of(parts),
        "tool_calls": calls or None,
        "timestamp": response.get("timestamp"),
        usage_field: usage,
    }
    if response.get("model_name"):
        message["model"] = response["model_name"]
    return message


def _tool_call(part: Part) -> dict[str, Any]:
    arguments = part.get("args")
    text = "{}" if arguments is None else arguments_text(arguments)
    return {"id": part["tool_call_id"], "function": {"name": part["tool_name"], "arguments": text}}


def _prompt_content(content: Any) -> str | list[Part]:
    return content_of([_part(item) for item in as_list(content)])


def _result_content(content: Any) -> str | list[Part]:
    """Convert a tool's result. A list is one JSON value, unless it has media in it."""
    has_media = any(fields_of(item).get("kind") in _MEDIA_KINDS for item in as_list(content))
    return _prompt_content(content) if has_media else content_of([_part(content)])


def _part(content: Any) -> Part:
    if isinstance(content, str):
        return {"type": "text", "text": content}
    fields = fields_of(content)
    kind = fields.get("kind")
    if kind == "image-url" and isinstance(fields.get("url"), str):
        return {"type": "image_url", "image_url": {"url": fields["url"]}}
    if kind == "binary" and isinstance(fields.get("data"), str):
        media_type = str(fields.get("media_type"))
        if not media_type.startswith("image/"):
            return data_part("file", media_type)
        # pydantic writes the URL-safe alphabet.
        data = fields["data"].replace("-", "+").replace("_", "/")
        return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
    if kind == "text-content":
        return _part(fields.get("content"))
    return {"type": "text", "text": json.dumps(content, ensure_ascii=False)}
