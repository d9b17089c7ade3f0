"""Converts between the items of OpenAI's Responses API and our messages."""

from typing import Any

from ..display.text import content_text
from . import verbatim
from .content import arguments_text, as_list, content_of, data_part, fields_of

Item = dict[str, Any]
Message = dict[str, Any]
Part = dict[str, Any]

# The field of a message that holds the item it was made of.
_ITEM_FIELD = "responses_item"
_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
# Each kind of call has its arguments in one of these.
_ARGUMENT_FIELDS = ("arguments", "input", "action", "operation")
# Characters of base64 for each token that a model is charged. Both err high: text is encrypted, and a file has more.
_ENCRYPTED_CHARACTERS_PER_TOKEN = 4
_FILE_CHARACTERS_PER_TOKEN = 20


def message_of(item: Any) -> Message:
    """Make the message that stores an item."""
    message = bare_message_of(item)
    return message | {_ITEM_FIELD: verbatim.pack(item, [message])}


def bare_message_of(item: Any) -> Message:
    """Make an item's message, without the item in it. It stays the same when the SDK tidies an item up."""
    fields = fields_of(item)
    kind = str(fields.get("type", "message"))
    role = _ROLES.get(str(fields.get("role")))
    call_id = fields.get("call_id")
    if kind == "message" and role:
        return {"role": role, "content": _content(fields.get("content"))}
    if kind == "reasoning":
        return {"role": "assistant", "content": _reasoning_parts(fields) or ""}
    if kind == "compaction":
        # It is pinned because it stands for all that came before, and a piece of it is of no use.
        return {"role": "assistant", "content": _encrypted_parts("encrypted compaction", fields) or "", "pinned": True}
    if kind.endswith("_output") and isinstance(call_id, str):
        return {"role": "tool", "tool_call_id": call_id, "content": _content(fields.get("output"))}
    if kind.endswith("_call") and isinstance(call_id, str):
        arguments = next((fields[name] for name in _ARGUMENT_FIELDS if name in fields), "{}")
        function = {"name": str(fields.get("name", kind)), "arguments": arguments_text(arguments)}
        return {"role": "assistant", "content": "", "tool_calls": [{"id": call_id, "function": function}]}
    return {"role": "assistant", "content": [data_part(kind, item)]}


def _content(content: Any) -> str | list[Part]:
    return content_of([_part(part) for part in as_list(content)])


def _part(part: Any) -> Part:
    fields = fields_of(part)
    text = part if isinstance(part, str) else fields.get("text", fields.get("refusal"))
    if isinstance(text, str):
        return {"type": "text", "text": text}
    url = fields.get("image_url")
    if isinstance(url, str):
        return {"type": "image_url", "image_url": {"url": url}}
    file = _opaque_part(str(fields.get("filename", "file")), fields.get("file_data"), _FILE_CHARACTERS_PER_TOKEN)
    return file or data_part(fields.get("type"), part)


def _reasoning_parts(item: Item) -> list[Part]:
    parts = map(_part, as_list(item.get("summary")) + as_list(item.get("content")))
    readable = [part | {"type": "reasoning"} for part in parts if "text" in part]
    return readable + _encrypted_parts("encrypted reasoning", item)


def _encrypted_parts(label: str, item: Item) -> list[Part]:
    part = _opaque_part(label, item.get("encrypted_content"), _ENCRYPTED_CHARACTERS_PER_TOKEN)
    return [part] if part else []


def _opaque_part(label: str, data: Any, characters_per_token: int) -> Part | None:
    """Make a part that only counts the tokens of data which cannot be read. None if there are none to count."""
    tokens = len(data) // characters_per_token if isinstance(data, str) else 0
    return {"type": "opaque", "text": label, "tokens": tokens} if tokens else None


def items_of(message: Message) -> list[Any]:
    """Return the item that a message stores, or else items that say the same."""
    if _ITEM_FIELD in message:
        return [verbatim.unpack(message[_ITEM_FIELD], [message])]
    return _generic_items(message)


def is_reasoning(message: Message) -> bool:
    return _ITEM_FIELD in message and _item_outline(message).get("type") == "reasoning"


def _item_outline(message: Message) -> Item:
    """Return the item that a message stores, with its long texts blank."""
    return fields_of(verbatim.unpack(message[_ITEM_FIELD], None))


def _generic_items(message: Message) -> list[Item]:
    """Make plain message and function items of a message, whatever item it stores."""
    text = _text(message)
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message.get("tool_call_id", ""), "output": text}]
    calls = [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": arguments_text(call["arguments"]),
        }
        for call in message.get("tool_calls", ())
    ]
    if calls and not text:
        return calls
    return [{"role": message["role"], "content": text}, *calls]


def _text(message: Message) -> str:
    """Return a message's text, without its reasoning."""
    content = message["content"]
    if not isinstance(content, str):
        content = [part for part in content if part.get("type") != "reasoning"]
    return content_text(content)


def items_in_context(messages: list[Message], reasoning_is_missing: bool) -> list[Any]:
    """Convert a context's messages, given in the log's order, to items that the API accepts.

    The API refuses an item's id if the reasoning that led to it is missing, so the rest of such a response has no ids.
    `reasoning_is_missing` says whether that is so of the first message.
    """
    truncated = {message["seq"]: _truncated_item(message) for message in messages if _is_truncated(message)}
    unfit_seqs = {seq for seq, item in truncated.items() if item is None}
    # A call and its result are both sent as a function's, if either is of a kind that cannot hold cut text.
    unfit_calls: set[str] = set()
    for message in messages:
        if message.get("seq") in unfit_seqs:
            unfit_calls |= _call_ids(message)

    items: list[Any] = []
    for message in messages:
        seq = message.get("seq")
        if message["role"] != "assistant":
            reasoning_is_missing = False

        if seq in unfit_seqs or unfit_calls & _call_ids(message):
            # Reasoning must be followed by the item that it led to, and this one is replaced.
            if items and fields_of(items[-1]).get("type") == "reasoning":
                items.pop()
            reasoning_is_missing = True
            if not is_reasoning(message):
                items += _generic_items(message)
            continue

        if is_reasoning(message):
            reasoning_is_missing = False
        own_items = [truncated[seq]] if seq in truncated else items_of(message)
        if reasoning_is_missing:
            own_items = [_without_id(item) for item in own_items]
        items += own_items
    return items


def _is_truncated(message: Message) -> bool:
    """Tell whether a message stores an item, and the context has cut its text."""
    return _ITEM_FIELD in message and message.get("_sd", {}).get("clipped", False)


def _truncated_item(message: Message) -> Item | None:
    """Return a message's item with the message's cut text in it. None if its kind cannot hold that."""
    item = _item_outline(message)
    kind = item.get("type", "message")
    text = _text(message)
    if kind in ("function_call_output", "custom_tool_call_output"):
        return item | {"output": text}
    if kind in ("function_call", "custom_tool_call"):
        field = "arguments" if kind == "function_call" else "input"
        return item | {field: arguments_text(message["tool_calls"][0]["arguments"])}
    if kind != "message":
        return None
    is_model_output = item.get("role") == "assistant" and "id" in item
    if is_model_output:
        return item | {"content": [{"type": "output_text", "text": text, "annotations": []}]}
    return item | {"content": text}


def _call_ids(message: Message) -> set[str]:
    """Return the ids of the calls that a message makes or answers."""
    ids = {call["id"] for call in message.get("tool_calls", ())}
    if "tool_call_id" in message:
        ids.add(message["tool_call_id"])
    return ids


def _without_id(item: Any) -> Item:
    return {name: value for name, value in fields_of(item).items() if name != "id"}
