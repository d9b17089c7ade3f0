"""Between the items of OpenAI's Responses API and our messages."""

import json
from typing import Any

from ..display.text import content_text
from .verbatim import as_list, data_part, fields_of, packed, plain_if_text, unpacked

Item = dict[str, Any]
_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")

# Characters of base64 for each token that a model is charged. Both err high: text is encrypted, and a file has more.
_ENCRYPTED_A_TOKEN, _FILE_A_TOKEN = 4, 20


def _opaque(what: str, data: Any, characters_a_token: int) -> list[Item]:
    tokens = len(data) // characters_a_token if isinstance(data, str) else 0
    return [{"type": "opaque", "text": what, "tokens": tokens}] if tokens else []


def _part(part: Any) -> Item:
    fields = fields_of(part)
    if isinstance(text := part if isinstance(part, str) else fields.get("text", fields.get("refusal")), str):
        return {"type": "text", "text": text}
    if isinstance(url := fields.get("image_url"), str):
        return {"type": "image_url", "image_url": {"url": url}}
    file = _opaque(str(fields.get("filename", "file")), fields.get("file_data"), _FILE_A_TOKEN)
    return file[0] if file else data_part(fields.get("type"), part)


def _content(content: Any) -> str | list[Item]:
    return plain_if_text([_part(part) for part in as_list(content)])


def gist(item: Any) -> Item:
    """The message, without the item. It stays the same when the SDK tidies an item up."""
    fields = fields_of(item)
    kind, call = str(fields.get("type", "message")), fields.get("call_id")
    if kind == "message" and (role := _ROLES.get(str(fields.get("role")))):
        return {"role": role, "content": _content(fields.get("content"))}
    if kind == "reasoning":
        parts = map(_part, as_list(fields.get("summary")) + as_list(fields.get("content")))
        told = [part | {"type": "reasoning"} for part in parts if "text" in part]
        hidden = _opaque("encrypted reasoning", fields.get("encrypted_content"), _ENCRYPTED_A_TOKEN)
        return {"role": "assistant", "content": told + hidden or ""}
    if kind == "compaction":
        # It stands for all that came before, and a part of it is of no use.
        hidden = _opaque("encrypted compaction", fields.get("encrypted_content"), _ENCRYPTED_A_TOKEN)
        return {"role": "assistant", "content": hidden or "", "pinned": True}
    if kind.endswith("_output") and isinstance(call, str):
        return {"role": "tool", "tool_call_id": call, "content": _content(fields.get("output"))}
    if kind.endswith("_call") and isinstance(call, str):
        given = next((fields[name] for name in ("arguments", "input", "action", "operation") if name in fields), "{}")
        function = {
            "name": str(fields.get("name", kind)),
            "arguments": given if isinstance(given, str) else json.dumps(given),
        }
        return {"role": "assistant", "content": "", "tool_calls": [{"id": call, "function": function}]}
    return {"role": "assistant", "content": [data_part(kind, item)]}


def message_of(item: Any) -> Item:
    message = gist(item)
    return message | {"responses_item": packed(item, [message])}


def _arguments(call: Item) -> str:
    return call["arguments"] if isinstance(call["arguments"], str) else json.dumps(call["arguments"])


def _text(message: Item) -> str:
    content = message["content"]
    return content_text(
        content if isinstance(content, str) else [one for one in content if one.get("type") != "reasoning"]
    )


def _made(message: Item) -> list[Item]:
    """For a message that was not stored as an item."""
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message.get("tool_call_id", ""), "output": _text(message)}]
    calls = [
        {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": _arguments(call)}
        for call in message.get("tool_calls", ())
    ]
    return [{"role": message["role"], "content": _text(message)}] * bool(_text(message) or not calls) + calls


def _shortened(item: Item, message: Item) -> Item | None:
    """The item with the message's cut text. None if its kind cannot hold that."""
    kind, text = item.get("type", "message"), _text(message)
    if kind in _TEXT_OUTPUTS:
        return item | {"output": text}
    if kind in ("function_call", "custom_tool_call"):
        return item | {"arguments" if kind == "function_call" else "input": _arguments(message["tool_calls"][0])}
    if kind != "message":
        return None
    is_output = item.get("role") == "assistant" and "id" in item
    return item | {"content": [{"type": "output_text", "text": text, "annotations": []}] if is_output else text}


def items_of(message: Item) -> list[Any]:
    return [unpacked(message["responses_item"], [message])] if "responses_item" in message else _made(message)


def is_reasoning(message: Item) -> bool:
    return (
        "responses_item" in message and fields_of(unpacked(message["responses_item"], None)).get("type") == "reasoning"
    )


def _is_clipped(message: Item) -> bool:
    return "responses_item" in message and message.get("_sd", {}).get("clipped", False)


def items_in_context(messages: list[Item], follows_reasoning: bool) -> list[Any]:
    """`messages` are in the log's order. The API refuses an item's id if the reasoning that led to it is missing."""
    shortened = {
        one["seq"]: _shortened(fields_of(unpacked(one["responses_item"], None)), one)
        for one in messages
        if _is_clipped(one)
    }
    # A call and its result of a kind that cannot be cut are both sent as a function's.
    recast = {name for one in messages if shortened.get(one.get("seq"), True) is None for name in _call_ids(one)}
    items: list[Any] = []
    for message in messages:
        if message["role"] != "assistant":
            follows_reasoning = False
        if recast & _call_ids(message) or shortened.get(message.get("seq"), True) is None:
            if items and fields_of(items[-1]).get("type") == "reasoning":
                items.pop()
            follows_reasoning = True
            items += [] if is_reasoning(message) else _made(message)
            continue
        made = [shortened[message["seq"]]] if _is_clipped(message) else items_of(message)
        follows_reasoning &= not is_reasoning(message)
        items += (
            [{name: value for name, value in fields_of(item).items() if name != "id"} for item in made]
            if follows_reasoning
            else made
        )
    return items


def _call_ids(message: Item) -> set[str]:
    return {call["id"] for call in message.get("tool_calls", ())} | (
        {message["tool_call_id"]} if "tool_call_id" in message else set()
    )
