"""Cutting messages to their head and tail. Each cut names the `seq` that has the rest."""

from typing import Any

from ...protocol.jsontext import is_array, is_object
from ..log.messages import Message, ToolCall, arguments_text, is_text, seq_of, text_of
from ..tokens.counter import FRAME_TOKENS, TokenCounter


def clip_text(counter: TokenCounter, text: str, tokens: int, seq: int) -> str:
    """Within `tokens`, unless that is less than the mark of the cut takes."""
    size = counter.text(text)
    if size <= tokens:
        return text
    keep, clipped = len(text), text
    while size > tokens and keep:
        keep = min(keep - 1, int(keep * tokens / size * 0.98))
        head, tail = text[: keep - keep // 3], text[len(text) - keep // 3 :]
        clipped = f"{head}\n[… {len(text) - keep} characters cut; the whole is at seq {seq} …]\n{tail}"
        size = counter.text(clipped)
    return min(clipped, text, key=len)


def clip_message(counter: TokenCounter, message: Message, tokens: int) -> Message:
    if counter.message(message) <= tokens:
        return message
    seq, content = seq_of(message), message["content"]
    text = text_of(message)
    if not isinstance(content, str):
        left_out = {str(part.get("type")) for part in content if not is_text(part)} - {"reasoning"}
        text += "".join(f"\n[{kind} left out; it is at seq {seq}]" for kind in sorted(left_out))
    clipped: Message = {**message, "content": text, "_sd": {**message.get("_sd", {}), "clipped": True}}
    if calls := message.get("tool_calls"):
        share = max(0, tokens - min(counter.text(text), tokens // 2) - FRAME_TOKENS) // len(calls)
        clipped["tool_calls"] = [_clip_call(counter, call, share, seq) for call in calls]
    around_text = counter.message({**clipped, "content": ""})
    clipped["content"] = clip_text(counter, text, max(0, tokens - around_text), seq)
    return clipped


def _clip_call(counter: TokenCounter, call: ToolCall, tokens: int, seq: int) -> ToolCall:
    clipped, each = call.copy(), tokens
    while each and counter.message({"role": "assistant", "content": "", "tool_calls": [clipped]}) > tokens:
        each = each * 2 // 3
        clipped["arguments"] = _clip_strings(counter, call["arguments"], each, seq)
    return clipped


def _clip_strings(counter: TokenCounter, value: Any, tokens: int, seq: int) -> Any:
    if is_object(value):
        return {name: _clip_strings(counter, item, tokens, seq) for name, item in value.items()}
    if is_array(value):
        return [_clip_strings(counter, item, tokens, seq) for item in value]
    return clip_text(counter, value, tokens, seq) if isinstance(value, str) else value


def fit(counter: TokenCounter, messages: list[Message], tokens: int) -> list[Message]:
    """An exchange within `tokens`, its largest messages cut first. Empty if nothing of it fits."""
    sizes = sorted(map(counter.message, messages))
    if sum(sizes) <= tokens:
        return messages
    left = tokens
    while sizes[0] * len(sizes) <= left:
        left -= sizes.pop(0)
    clipped = [clip_message(counter, message, max(0, left) // len(sizes)) for message in messages]
    if counter.messages(clipped) > tokens:
        clipped = [clip_message(counter, _retold(messages), tokens)]
    return clipped if counter.messages(clipped) <= tokens else []


def _retold(messages: list[Message]) -> Message:
    """More calls than there is room to pair up, as plain text."""
    first = messages[0]
    calls = [f"[Called {call['name']} {arguments_text(call)}]" for call in first.get("tool_calls", ())]
    results = [f"[Result at seq {seq_of(result)}]" for result in messages[1:] if seq_of(result)]
    return {"seq": seq_of(first), "role": first["role"], "content": "\n".join([text_of(first), *calls, *results])}
