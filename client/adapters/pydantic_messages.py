"""Between pydantic-ai's conversation entries and our messages. One entry can make several, of which the last has it."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_ai.conversation_store import ConversationEntry
from pydantic_ai.messages import ModelMessagesTypeAdapter

from .verbatim import as_list, data_part, fields_of, packed, plain_if_text, unpacked

Message = dict[str, Any]
_MEDIA = ("binary", "image-url", "audio-url", "video-url", "document-url", "uploaded-file")


def _part(content: Any) -> Message:
    if isinstance(content, str):
        return {"type": "text", "text": content}
    fields = fields_of(content)
    if fields.get("kind") == "image-url" and isinstance(fields.get("url"), str):
        return {"type": "image_url", "image_url": {"url": fields["url"]}}
    if fields.get("kind") == "binary" and isinstance(fields.get("data"), str):
        # pydantic writes the URL-safe alphabet.
        data, kind = fields["data"].replace("-", "+").replace("_", "/"), str(fields.get("media_type"))
        if kind.startswith("image/"):
            return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
        return data_part("file", kind)
    if fields.get("kind") == "text-content":
        return _part(fields.get("content"))
    return {"type": "text", "text": json.dumps(content, ensure_ascii=False)}


def _content(content: Any, is_list_of_parts: bool) -> str | list[Message]:
    listed = as_list(content)
    has_media = any(fields_of(one).get("kind") in _MEDIA for one in listed)
    return plain_if_text([_part(one) for one in (listed if is_list_of_parts or has_media else [content])])


def _request(parts: list[Message]) -> Iterator[Message]:
    for part in parts:
        kind, content = part["part_kind"], part.get("content")
        if kind in ("system-prompt", "user-prompt"):
            yield {
                "role": kind.partition("-")[0],
                "content": _content(content, True),
                "timestamp": part.get("timestamp"),
            }
        elif kind in ("tool-return", "retry-prompt") and part.get("tool_name"):
            failed = kind == "retry-prompt" or part.get("outcome", "success") != "success"
            about = {"name": part["tool_name"], "tool_call_id": part["tool_call_id"], "is_error": failed}
            yield {"role": "tool", "content": _content(content, False), "timestamp": part.get("timestamp"), **about}
        elif kind.startswith("retry-"):
            yield {"role": "user", "content": _content(content, False), "origin": "injected"}


def _response(response: Message, is_copy: bool) -> Message:
    parts: list[Message] = []
    calls: list[Message] = []
    for part in response["parts"]:
        kind, content = part["part_kind"], part.get("content")
        if kind == "tool-call":
            arguments = part["args"] if isinstance(part.get("args"), str) else json.dumps(part.get("args") or {})
            calls.append({"id": part["tool_call_id"], "function": {"name": part["tool_name"], "arguments": arguments}})
        elif kind in ("text", "thinking"):
            parts.append({"type": "text" if kind == "text" else "reasoning", "text": content})
        else:
            parts.append(_part(content) if kind == "file" else data_part(kind, content or part.get("args")))
    counts = response.get("usage", {})
    # Its `input_tokens` includes the cache, as OpenAI's `prompt_tokens` does.
    usage = {"prompt_tokens": counts.get("input_tokens", 0), "completion_tokens": counts.get("output_tokens", 0)}
    about = {"timestamp": response.get("timestamp"), "inherited_usage" if is_copy else "usage": usage}
    about |= {"model": response["model_name"]} if response.get("model_name") else {}
    return {"role": "assistant", "content": plain_if_text(parts), "tool_calls": calls or None, **about}


def messages_of(entry: ConversationEntry, is_copy: bool = False) -> list[Message]:
    (given,) = ModelMessagesTypeAdapter.dump_python([entry.message], mode="json")
    messages = [_response(given, is_copy)] if given["kind"] == "response" else list(_request(given["parts"]))
    messages = messages or [{"role": "user", "content": "", "origin": "injected"}]
    kept = {"parent_id": entry.parent_id, "messages": len(messages), "message": packed(given, messages)}
    messages[-1] |= {"ref": entry.id, "pydantic_ai": kept}
    return messages


def span_of(last: Message) -> tuple[int, int]:
    """The seqs of an entry's messages."""
    return last["seq"] - last["pydantic_ai"]["messages"] + 1, last["seq"]


def entry_of(messages: list[Message]) -> ConversationEntry:
    kept = messages[-1]["pydantic_ai"]
    (message,) = ModelMessagesTypeAdapter.validate_json(json.dumps([unpacked(kept["message"], messages)]))
    return ConversationEntry(id=messages[-1]["ref"], parent_id=kept["parent_id"], message=message)
