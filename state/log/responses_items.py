"""Items of OpenAI's Responses API as messages, one for each. A message item needs none of this.

What is said or called goes where the log has it for any provider, so that it is shown, searched and counted. The rest
of the item is kept in `_sd.given.item`.
"""

from typing import Any

from ...protocol.jsontext import Object, dumps, is_array, is_object, loads
from .messages import Message, as_given, text_of
from .validation import BadField

ENCRYPTED_REASONING = "encrypted reasoning"
# The calls and results of a caller's own tools, which every format has.
_FUNCTION_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_FUNCTION_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# The types that end in neither `_call` nor `_output`, by who makes them.
_MODELS_TYPES = (
    "reasoning",
    "compaction",
    "program",
    "mcp_list_tools",
    "mcp_approval_request",
    "item_reference",
    "reasoning_deadline",
    "current_time_reminder",
)
_CALLERS_TYPES = ("mcp_approval_response", "additional_tools", "configuration_update", "compaction_trigger")
# Their `id` is another item's.
_REFERRING_TYPES = ("item_reference", "local_shell_call_output")
# Fields of ours that a caller may add to an item.
_OUR_FIELDS = ("timestamp", "agent", "pinned", "usage", "origin", "is_error")
# What a built-in tool's call or result has beside its substance.
_ENVELOPE = ("type", "id", "call_id", "status")
# Encrypted text has about this many characters for each token that is charged. It errs high.
_ENCRYPTED_CHARACTERS_PER_TOKEN = 4


def is_item(given: Object) -> bool:
    """Whether what a caller gave is an item other than a message."""
    kind = given.get("type")
    if not isinstance(kind, str) or ("role" in given and kind != "additional_tools"):
        return False
    return kind.endswith(("_call", "_output")) or kind in _MODELS_TYPES or kind in _CALLERS_TYPES


def split_item(given: Object) -> tuple[Object, Object]:
    """Return the fields of an item's message, as a caller might give them, and the rest of the item."""
    item = {name: value for name, value in given.items() if name not in _OUR_FIELDS and value is not None}
    fields = {name: given[name] for name in _OUR_FIELDS if name in given}
    if "id" in item and item["type"] not in _REFERRING_TYPES:
        fields["id"] = item["id"]
    return _take_message(item) | fields, item


def _take_message(item: Object) -> Object:
    """Move an item's substance out of it, into the fields of a message."""
    kind = item["type"]
    if kind in _FUNCTION_CALLS:
        return {"role": "assistant", "tool_calls": [_take_function_call(item)]}
    if kind in _FUNCTION_OUTPUTS and "output" not in item:
        raise BadField("output", "is required")
    if kind in ("reasoning", "compaction"):
        return {"role": "assistant", "content": _take_reasoning(item)}

    call_id = item.get("id" if kind == "local_shell_call_output" and "call_id" not in item else "call_id")
    if call_id is not None and kind.endswith("_output"):
        return {"role": "tool", "tool_call_id": call_id, "content": _take_output(item)}
    if call_id is not None:
        call = {"id": call_id, "name": kind, "arguments": _take_substance(item)}
        return {"role": "assistant", "tool_calls": [call]}
    if kind == "image_generation_call":
        return {"role": "assistant", "content": _take_generated_image(item)}
    part = {"type": kind, **_take_substance(item)}
    if kind in _CALLERS_TYPES:
        return {"role": "user", "origin": "injected", "content": [part]}
    return {"role": "assistant", "content": [part]}


def _take_function_call(item: Object) -> Object:
    arguments_field = _FUNCTION_CALLS[item["type"]]
    for name in ("call_id", "name", arguments_field):
        if not isinstance(item.get(name), str):
            raise BadField(name, "is required, as a string")
    kind = "function" if item["type"] == "function_call" else "custom"
    call = {"id": item.pop("call_id"), "type": kind}
    call[kind] = {"name": item.pop("name"), arguments_field: item.pop(arguments_field)}
    if "namespace" in item:
        call["namespace"] = item.pop("namespace")
    return call


def _take_reasoning(item: Object) -> list[Object]:
    """Give the readable reasoning, and a part that counts for what is encrypted. Only the latter stays in the item."""
    parts: list[Object] = []
    for field in ("summary", "content"):
        texts = item.get(field, [])
        if not is_array(texts) or not all(is_object(text) and isinstance(text.get("text"), str) for text in texts):
            raise BadField(field, "expected a list of objects, each with `text`")
        if texts:
            parts += [{"type": "reasoning", "text": text["text"], "of": field} for text in item.pop(field)]
    if encrypted := item.get("encrypted_content"):
        label = ENCRYPTED_REASONING if item["type"] == "reasoning" else "encrypted compaction"
        parts.append(
            {"type": "opaque", "text": label, "tokens": len(str(encrypted)) // _ENCRYPTED_CHARACTERS_PER_TOKEN}
        )
    return parts


def _take_generated_image(item: Object) -> list[Object]:
    if "result" not in item:
        return []
    source = {"type": "base64", "media_type": f"image/{item.get('output_format', 'png')}", "data": item.pop("result")}
    return [{"type": "image", "source": source}]


def _take_output(item: Object) -> Any:
    if item["type"] in _FUNCTION_OUTPUTS:
        del item["call_id"]
        return item.pop("output")
    if item["type"] == "computer_call_output" and is_object(item.get("output")):
        return [item.pop("output") | {"type": "input_image", "detail": "auto"}]
    return dumps(_take_substance(item)).decode()


def _take_substance(item: Object) -> Object:
    return {name: item.pop(name) for name in list(item) if name not in _ENVELOPE}


def item_type(message: Message) -> str | None:
    """The type of the item that the message was made of, if any."""
    return as_given(message).get("item", {}).get("type")


def is_built_in(message: Message) -> bool:
    """Whether the message was made of an item that only the Responses API has."""
    kind = item_type(message)
    if kind in _FUNCTION_OUTPUTS:
        # One that names no call is kept whole.
        return message["role"] != "tool"
    return kind is not None and kind not in _FUNCTION_CALLS


def restored_item(message: Message) -> Object:
    """The item of a message that `is_built_in`, and has not been cut."""
    item: Object = dict(as_given(message)["item"])
    content = message["content"]
    parts = [] if isinstance(content, str) else content
    if calls := message.get("tool_calls"):
        return item | calls[0]["arguments"] | {"call_id": calls[0]["id"]}
    if message["role"] == "tool":
        item["call_id" if "call_id" in item else "id"] = message.get("tool_call_id")
        if not parts:
            return item | loads(text_of(message).encode())
        screenshot = {name: value for name, value in parts[0].items() if name != "detail"}
        return item | {"output": screenshot | {"type": "computer_screenshot"}}
    if item["type"] in ("reasoning", "compaction"):
        return item | _restored_reasoning(parts)
    if item["type"] == "image_generation_call":
        return item | {"result": parts[0]["source"]["data"] if parts else None}
    return item | parts[0]


def _restored_reasoning(parts: list[Object]) -> Object:
    fields: Object = {}
    for part in parts:
        if field := part.get("of"):
            kind = "summary_text" if field == "summary" else "reasoning_text"
            fields.setdefault(field, []).append({"type": kind, "text": part["text"]})
    return fields
