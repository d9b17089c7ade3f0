"""The format `openai-responses`: input items of the Responses API.

A message that was made of an item gives that item back. Any other gives a message item and function calls.
"""

from collections.abc import Iterator

from ....protocol.jsontext import Object, is_object
from ...log.messages import Message, ToolCall, as_given, is_text, seq_of, text_of
from ...log.responses_items import is_built_in, restored_item
from ..images import image_url, is_image
from .calls import calls_with_text, with_valid_ids
from .parts import parts_of, picked, with_supported_parts, with_words_as_content
from .request_fields import for_request

_ID_LENGTH = 64
_NAME_LENGTH = 128
_CACHE_MARK = "prompt_cache_breakpoint"
_MEDIA_TYPES = ("input_file", "input_audio", "input_video", "file")
_STATUSES = ("in_progress", "completed", "incomplete")


def prepare(message: Message) -> Message:
    if is_built_in(message):
        return message
    return with_supported_parts(_supports, with_words_as_content(message))


def _supports(message: Message, part: Object) -> bool:
    if message["role"] == "assistant":
        return part.get("type") == "refusal" and _is_output_message(message)
    if part.get("type") == "input_image" or (is_image(part) and image_url(part)):
        return True
    # Chat Completions has audio of the same type, in a shape that this API does not take.
    return part.get("type") in _MEDIA_TYPES and "input_audio" not in part


def render(context: list[Message]) -> Object:
    items: list[Object] = []
    # The ids of the calls to custom tools, whose results have a type of their own.
    custom_ids: set[str] = set()
    for message in _in_log_order(with_valid_ids(context, _ID_LENGTH, _NAME_LENGTH)):
        custom_ids.update(call["id"] for call in message.get("tool_calls", ()) if call.get("type") == "custom")
        if is_built_in(message):
            items.append(restored_item(message))
        elif message["role"] == "tool":
            items.append(_output_item(message, is_custom=message.get("tool_call_id") in custom_ids))
        else:
            items += _message_items(message)
            items += [_call_item(message, call, arguments) for call, arguments in calls_with_text(message)]
    return {"messages": [for_request(item) for item in items]}


def _in_log_order(context: Iterator[Message]) -> Iterator[Message]:
    """Yield the messages with each result after the replies that preceded it in the log.

    A context has each result right after its call, but the items of one response must stay together.
    """
    waiting: list[Message] = []
    for message in context:
        if message["role"] == "tool":
            waiting.append(message)
            continue
        last_result_seq = max(map(seq_of, waiting), default=0)
        is_same_response = message["role"] == "assistant" and 0 < seq_of(message) < last_result_seq
        if not is_same_response:
            yield from sorted(waiting, key=seq_of)
            waiting.clear()
        yield message
    yield from sorted(waiting, key=seq_of)


def _is_output_message(message: Message) -> bool:
    """Whether the message is one of this API's own replies."""
    has_their_fields = isinstance(message.get("id"), str) and message.get("status") in _STATUSES
    return message["role"] == "assistant" and has_their_fields and _was_typed(message)


def _was_typed(message: Message) -> bool:
    """Whether the message was given with `"type": "message"`."""
    return message.get("_sd", {}).get("caller", {}).get("type") == "message"


def _message_items(message: Message) -> list[Object]:
    """The item for a message's content, or none if it has no content."""
    item: Object = {"type": "message"} if _was_typed(message) else {}
    item["role"] = as_given(message).get("role", message["role"])
    if _is_output_message(message):
        content = [_output_part(part) for part in parts_of(message)]
        return [item | picked(message, ("id", "status", "phase")) | {"content": content}]
    if message["role"] == "assistant":
        item |= picked(message, ("phase",))
        item["content"] = _reply_text(message)
    else:
        item["content"] = _input_content(message)
    return [item] if item["content"] else []


def _reply_text(message: Message) -> str:
    return text_of(with_supported_parts(lambda _message, _part: False, message))


def _output_part(part: Object) -> Object:
    if not is_text(part):
        return part
    text: Object = {"type": "output_text", "text": part["text"], "annotations": []}
    return text | picked(part, ("annotations", "logprobs"))


def _input_content(message: Message) -> str | list[Object]:
    content = message["content"]
    return content if isinstance(content, str) else [_input_part(part) for part in content]


def _input_part(part: Object) -> Object:
    cache_mark = picked(part, (_CACHE_MARK,))
    if is_text(part):
        return {"type": "input_text", "text": part["text"]} | cache_mark
    if part.get("type") == "file" and is_object(part.get("file")):
        return {"type": "input_file", **part["file"]} | cache_mark
    if is_image(part) and part["type"] != "input_image":
        options: Object = part["image_url"] if is_object(part.get("image_url")) else {}
        image: Object = {"type": "input_image", "image_url": image_url(part), "detail": "auto"}
        return image | picked(options, ("detail",)) | cache_mark
    return part


def _call_item(message: Message, call: ToolCall, arguments: str) -> Object:
    if call.get("type") == "custom":
        what = {"type": "custom_tool_call", "input": arguments}
    else:
        what = {"type": "function_call", "arguments": arguments}
    return _other_fields(message) | what | {"call_id": call["id"], "name": call["name"]} | picked(call, ("namespace",))


def _output_item(message: Message, is_custom: bool) -> Object:
    kind = "custom_tool_call_output" if is_custom else "function_call_output"
    fields = {"type": kind, "call_id": message.get("tool_call_id"), "output": _input_content(message)}
    return _other_fields(message) | fields


def _other_fields(message: Message) -> Object:
    """The fields of a message's item that the log has no place of its own for."""
    return as_given(message).get("item", {})
