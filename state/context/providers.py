"""Rendering a context in the shape that a model's API takes."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ...protocol.jsontext import Object, is_object
from ..log.messages import Message, ToolCall, arguments_text, for_readers, is_text, text_of
from ..tokens.counter import IMAGE_PARTS

_OPENAI_ID_LENGTH = 40
_ANTHROPIC_ID_LENGTH = 64


class Format(NamedTuple):
    """One API's shape for a context."""

    # Strips what the format cannot carry, before a message is counted.
    prepare: Callable[[Message], Message]
    render: Callable[[list[Message]], Object]
    # The most that `render` adds.
    overhead_tokens: int


class InlineImage(NamedTuple):
    """A picture that is in the message itself. `data` is in base64."""

    media_type: str
    data: str


def _identifier(name: str, length: int = 64) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:length] or "_"


def with_valid_ids(messages: list[Message], length: int) -> Iterator[Message]:
    """Yield the messages with call ids that are well formed and unique, which the log's need not be.

    Each message's results must follow it, in the order of its calls.
    """
    # For each id in use, the last suffix that was given to a repeat of it.
    suffixes: dict[str, int] = {}
    awaited_ids: list[str] = []

    def unique_id(original: str) -> str:
        base = _identifier(original, length)
        candidate = base
        while candidate in suffixes:
            suffixes[base] += 1
            candidate = f"{base[: length - 8]}_{suffixes[base]}"
        suffixes[candidate] = 0
        return candidate

    for message in messages:
        if message["role"] == "tool":
            yield {**message, "tool_call_id": awaited_ids.pop(0)}
        elif calls := message.get("tool_calls"):
            valid_calls: list[ToolCall] = [
                {**call, "id": unique_id(call["id"]), "name": _identifier(call["name"])} for call in calls
            ]
            awaited_ids = [call["id"] for call in valid_calls]
            yield {**message, "tool_calls": valid_calls}
        else:
            yield message


def _image_url(part: Object) -> str | None:
    """Return the URL of a picture in any provider's shape, or None if the part is no picture."""
    if part.get("type") not in IMAGE_PARTS:
        return None
    source = part.get("image_url") or part.get("source")
    if is_object(source) and "data" in source:
        return f"data:{source.get('media_type')};base64,{source['data']}"
    url = source.get("url") if is_object(source) else source
    return url if isinstance(url, str) else None


def inline_image(part: Object) -> InlineImage | None:
    """Return the picture that a part holds, or None if it holds none or only links to one."""
    match = re.fullmatch(r"data:([^;,]+);base64,(.*)", _image_url(part) or "", re.DOTALL)
    return InlineImage(media_type=match[1], data=match[2]) if match else None


def with_supported_parts(is_supported: Callable[[Message, Object], bool], message: Message) -> Message:
    """Return a message with only its text and its supported parts. A note replaces each other part but reasoning."""
    content = message["content"]
    if isinstance(content, str):
        return message
    parts: list[Object] = []
    for part in content:
        if is_text(part) or is_supported(message, part):
            parts.append(part)
        elif part.get("type") not in ("reasoning", "redacted_thinking"):
            parts.append(_text_part(f"[{str(part.get('type'))[:40]} left out]"))
    return {**message, "content": parts}


def _text_part(text: str) -> Object:
    return {"type": "text", "text": text}


def _openai_supports(message: Message, part: Object) -> bool:
    if message["role"] != "user":
        return False
    return part.get("type") in ("input_audio", "file") or bool(_image_url(part))


def _openai_part(part: Object) -> Object:
    if is_text(part):
        return _text_part(part["text"])
    url = _image_url(part)
    if url and not is_object(part.get("image_url")):
        return {"type": "image_url", "image_url": {"url": url}}
    return part


def _openai_content(message: Message) -> str | list[Object]:
    content = message["content"]
    if isinstance(content, str) or all(map(is_text, content)):
        return text_of(message)
    return [_openai_part(part) for part in content]


def _openai_call(call: ToolCall) -> Object:
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments_text(call)}}


def _render_openai(messages: list[Message]) -> Object:
    turns: list[Object] = []
    for message in with_valid_ids(messages, _OPENAI_ID_LENGTH):
        content = _openai_content(message)
        calls = message.get("tool_calls")
        if not (content or calls or message["role"] == "tool"):
            continue
        turn: Object = {"role": message["role"], "content": content}
        if calls:
            turn["content"] = content or None
            turn["tool_calls"] = [_openai_call(call) for call in calls]
        if message["role"] == "tool":
            turn["tool_call_id"] = message.get("tool_call_id")
        elif name := message.get("name"):
            turn["name"] = _identifier(name)
        turns.append(turn)
    return {"messages": turns}


def _anthropic_supports(message: Message, part: Object) -> bool:
    kind = part.get("type")
    if message["role"] == "system":
        return False
    if message["role"] == "assistant":
        # The API accepts reasoning only with the signature that it gave it.
        return kind == "redacted_thinking" or (kind == "reasoning" and bool(part.get("signature")))
    return kind == "document" or bool(_image_url(part))


def _anthropic_blocks(message: Message) -> Iterator[Object]:
    content = message["content"]
    parts = [_text_part(content)] if isinstance(content, str) else content
    for part in parts:
        if is_text(part):
            if part["text"].strip():
                yield _text_part(part["text"])
        elif part.get("type") == "reasoning":
            yield {"type": "thinking", "thinking": part.get("text", ""), "signature": part["signature"]}
        elif image := inline_image(part):
            yield {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        elif url := _image_url(part):
            yield {"type": "image", "source": {"type": "url", "url": url}}
        else:
            yield part
    for call in message.get("tool_calls", ()):
        arguments = call["arguments"] if is_object(call["arguments"]) else {"input": call["arguments"]}
        yield {"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments}


def _anthropic_tool_result(message: Message, blocks: list[Object]) -> Object:
    result: Object = {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": blocks or ""}
    if message.get("is_error"):
        result["is_error"] = True
    return result


def _add_to_turns(turns: list[Object], role: str, blocks: list[Object]) -> None:
    """Add blocks to the last turn if it has this role, since roles must alternate, or else as a new turn."""
    if turns and turns[-1]["role"] == role:
        turns[-1]["content"] += blocks
    elif blocks:
        turns.append({"role": role, "content": blocks})


def _trim_prefill(turns: list[Object]) -> None:
    """Make a last assistant turn a valid prefill, which may not end in white space or in reasoning."""
    while turns and turns[-1]["role"] == "assistant":
        blocks = turns[-1]["content"]
        if blocks[-1]["type"] == "text":
            blocks[-1]["text"] = blocks[-1]["text"].rstrip()
            return
        blocks.pop()
        if not blocks:
            turns.pop()


def _render_anthropic(messages: list[Message]) -> Object:
    turns: list[Object] = []
    system_texts: list[str] = []
    for message in with_valid_ids(messages, _ANTHROPIC_ID_LENGTH):
        blocks = list(_anthropic_blocks(message))
        if message["role"] == "system":
            # A prompt that is sent with every turn appears once, where it was last sent.
            new_texts = [block["text"] for block in blocks]
            system_texts = [text for text in system_texts if text not in new_texts] + new_texts
        elif message["role"] == "tool":
            _add_to_turns(turns, "user", [_anthropic_tool_result(message, blocks)])
        else:
            _add_to_turns(turns, message["role"], blocks)
    if turns and turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": [_text_part("[The conversation goes on.]")]})
    _trim_prefill(turns)
    rendered: Object = {"messages": turns}
    if system_texts:
        rendered["system"] = "\n\n".join(system_texts)
    return rendered


def _render_native(messages: list[Message]) -> Object:
    return {"messages": messages}


FORMATS = {
    "sessiond": Format(for_readers, _render_native, overhead_tokens=0),
    "openai": Format(partial(with_supported_parts, _openai_supports), _render_openai, overhead_tokens=0),
    "anthropic": Format(partial(with_supported_parts, _anthropic_supports), _render_anthropic, overhead_tokens=16),
}
