"""A context in the shape that a model's API takes."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...protocol.jsontext import Object, is_object
from ..log.messages import Message, ToolCall, arguments_text, for_readers, is_text, text_of
from ..tokens.counter import IMAGE_PARTS


class Format(NamedTuple):
    # Strips what the format cannot carry, before a message is counted.
    prepare: Callable[[Message], Message]
    render: Callable[[list[Message]], Object]
    # The most that `render` adds.
    overhead_tokens: int


def _identifier(name: str, length: int = 64) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:length] or "_"


def with_valid_ids(messages: list[Message], length: int) -> Iterator[Message]:
    """Call ids that are well formed and unique, which the log's need not be. Results follow in call order."""
    used: dict[str, int] = {}
    awaited: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            yield {**message, "tool_call_id": awaited.pop(0)}
        elif given := message.get("tool_calls"):
            calls: list[ToolCall] = []
            for call in given:
                name = first = _identifier(call["id"], length)
                while name in used:
                    used[first] += 1
                    name = f"{first[: length - 8]}_{used[first]}"
                used[name] = 0
                calls.append({**call, "id": name, "name": _identifier(call["name"])})
            awaited = [call["id"] for call in calls]
            yield {**message, "tool_calls": calls}
        else:
            yield message


def _image_url(part: Object) -> str | None:
    if part.get("type") not in IMAGE_PARTS:
        return None
    source = part.get("image_url") or part.get("source")
    if is_object(source) and "data" in source:
        return f"data:{source.get('media_type')};base64,{source['data']}"
    url = source.get("url") if is_object(source) else source
    return url if isinstance(url, str) else None


def inline_image(part: Object) -> tuple[str, str] | None:
    """The media type and the base64 of a picture that is in the message itself."""
    found = re.fullmatch(r"data:([^;,]+);base64,(.*)", _image_url(part) or "", re.DOTALL)
    return (found[1], found[2]) if found else None


def carrying(carries: Callable[[Message, Object], bool]) -> Callable[[Message], Message]:
    def prepare(message: Message) -> Message:
        content = message["content"]
        if isinstance(content, str):
            return message
        parts: list[Object] = []
        for part in content:
            if is_text(part) or carries(message, part):
                parts.append(part)
            elif part.get("type") not in ("reasoning", "redacted_thinking"):
                parts.append({"type": "text", "text": f"[{str(part.get('type'))[:40]} left out]"})
        return {**message, "content": parts}

    return prepare


def _openai_carries(message: Message, part: Object) -> bool:
    return message["role"] == "user" and (part.get("type") in ("input_audio", "file") or bool(_image_url(part)))


def _openai_part(part: Object) -> Object:
    if is_text(part):
        return {"type": "text", "text": part["text"]}
    if (url := _image_url(part)) and not is_object(part.get("image_url")):
        return {"type": "image_url", "image_url": {"url": url}}
    return part


def _openai(messages: list[Message]) -> Object:
    rendered: list[Object] = []
    for message in with_valid_ids(messages, 40):
        content = message["content"]
        out: Object = {"role": message["role"], "content": text_of(message)}
        if not isinstance(content, str) and not all(map(is_text, content)):
            out["content"] = list(map(_openai_part, content))
        if calls := message.get("tool_calls"):
            out["content"] = out["content"] or None
            out["tool_calls"] = [
                {
                    "id": call["id"],
                    "type": "function",
                    "function": {"name": call["name"], "arguments": arguments_text(call)},
                }
                for call in calls
            ]
        if message["role"] == "tool":
            out["tool_call_id"] = message.get("tool_call_id")
        elif not (out["content"] or calls):
            continue
        elif name := message.get("name"):
            out["name"] = _identifier(name)
        rendered.append(out)
    return {"messages": rendered}


def _anthropic_carries(message: Message, part: Object) -> bool:
    kind = part.get("type")
    if message["role"] == "assistant":
        # Reasoning is taken back only with the signature that the API gave it.
        return kind == "redacted_thinking" or (kind == "reasoning" and bool(part.get("signature")))
    return message["role"] != "system" and (kind == "document" or bool(_image_url(part)))


def _anthropic_blocks(message: Message) -> Iterator[Object]:
    content = message["content"]
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if is_text(part):
            if part["text"].strip():
                yield {"type": "text", "text": part["text"]}
        elif part.get("type") == "reasoning":
            yield {"type": "thinking", "thinking": part.get("text", ""), "signature": part["signature"]}
        elif url := _image_url(part):
            inline = inline_image(part)
            source = {"type": "base64", "media_type": inline[0], "data": inline[1]} if inline else None
            yield {"type": "image", "source": source or {"type": "url", "url": url}}
        else:
            yield part
    for call in message.get("tool_calls", ()):
        arguments = call["arguments"] if is_object(call["arguments"]) else {"input": call["arguments"]}
        yield {"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments}


def _anthropic(messages: list[Message]) -> Object:
    turns: list[Object] = []
    system: list[str] = []
    for message in with_valid_ids(messages, 64):
        role, blocks = message["role"], list(_anthropic_blocks(message))
        if role == "system":
            # A prompt that is sent with every turn stands once, where it was last sent.
            texts = [block["text"] for block in blocks]
            system = [text for text in system if text not in texts] + texts
            continue
        if role == "tool":
            result: Object = {
                "type": "tool_result",
                "tool_use_id": message.get("tool_call_id"),
                "content": blocks or "",
            }
            role, blocks = "user", [result | ({"is_error": True} if message.get("is_error") else {})]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if turns and turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": [{"type": "text", "text": "[The conversation goes on.]"}]})
    # A last assistant turn is a prefill, which may not end in white space or in reasoning.
    while turns and turns[-1]["role"] == "assistant":
        ending = turns[-1]["content"]
        if ending[-1]["type"] == "text":
            ending[-1]["text"] = ending[-1]["text"].rstrip()
            break
        ending.pop()
        if not ending:
            turns.pop()
    return {"messages": turns} | ({"system": "\n\n".join(system)} if system else {})


def _ours(messages: list[Message]) -> Object:
    return {"messages": messages}


FORMATS = {
    "sessiond": Format(for_readers, _ours, 0),
    "openai": Format(carrying(_openai_carries), _openai, 0),
    "anthropic": Format(carrying(_anthropic_carries), _anthropic, 16),
}
