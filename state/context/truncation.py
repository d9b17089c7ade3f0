"""Cutting messages to their head and tail. Each cut names the `seq` that has the rest."""

from itertools import chain
from typing import Any

from ...protocol.jsontext import is_array, is_object
from ...protocol.slices import joined, joined_lines, slices_between
from ..log.messages import Message, ToolCall, arguments_text, is_text, seq_of, text_of
from ..tokens.counter import FRAME_TOKENS, TokenCounter


def clip_text(counter: TokenCounter, text: str, tokens: int, seq: int) -> str:
    """Cut out the middle of a text so that it takes at most `tokens`, unless the mark of the cut alone takes more."""
    size = counter.text(text)
    if size <= tokens:
        return text
    clipped = text
    kept_length = len(text)
    while size > tokens and kept_length:
        kept_length = min(kept_length - 1, int(kept_length * tokens / size * 0.98))
        tail_length = kept_length // 3
        head = slices_between(text, 0, kept_length - tail_length)
        mark = f"\n[… {len(text) - kept_length} characters cut; the whole is at seq {seq} …]\n"
        tail = slices_between(text, len(text) - tail_length, len(text))
        clipped = joined(chain(head, [mark], tail))
        size = counter.text(clipped)
    # A short text is shorter than the mark.
    return min(clipped, text, key=len)


def clip_message(counter: TokenCounter, message: Message, tokens: int) -> Message:
    """Cut a message's text and its calls' arguments down to `tokens`. A message that is cut is marked `clipped`."""
    if counter.message(message) <= tokens:
        return message
    seq = seq_of(message)
    text = text_with_omissions(message)
    clipped: Message = {**message, "content": text, "_sd": {**message.get("_sd", {}), "clipped": True}}
    if calls := message.get("tool_calls"):
        reserved_for_text = min(counter.text(text), tokens // 2)
        tokens_per_call = max(0, tokens - reserved_for_text - FRAME_TOKENS) // len(calls)
        clipped["tool_calls"] = [_clip_call(counter, call, tokens_per_call, seq) for call in calls]
    tokens_without_text = counter.message({**clipped, "content": ""})
    clipped["content"] = clip_text(counter, text, max(0, tokens - tokens_without_text), seq)
    return clipped


def text_with_omissions(message: Message) -> str:
    """Return a message's text, with a note for each other kind of part that it has, except reasoning."""
    content = message["content"]
    if isinstance(content, str):
        return content
    kinds = {str(part.get("type")) for part in content if not is_text(part)} - {"reasoning"}
    notes = [f"[{kind} left out; it is at seq {seq_of(message)}]" for kind in sorted(kinds)]
    return joined_lines([text_of(message), *notes])


def _clip_call(counter: TokenCounter, call: ToolCall, tokens: int, seq: int) -> ToolCall:
    """Cut the strings in a call's arguments shorter and shorter, until the call fits or nothing is left of them."""
    clipped = call.copy()
    tokens_per_string = tokens
    while tokens_per_string and counter.message({"role": "assistant", "content": "", "tool_calls": [clipped]}) > tokens:
        tokens_per_string = tokens_per_string * 2 // 3
        clipped["arguments"] = _clip_strings(counter, call["arguments"], tokens_per_string, seq)
    return clipped


def _clip_strings(counter: TokenCounter, value: Any, tokens: int, seq: int) -> Any:
    if is_object(value):
        return {name: _clip_strings(counter, item, tokens, seq) for name, item in value.items()}
    if is_array(value):
        return [_clip_strings(counter, item, tokens, seq) for item in value]
    return clip_text(counter, value, tokens, seq) if isinstance(value, str) else value


def fit(counter: TokenCounter, messages: list[Message], tokens: int) -> list[Message]:
    """Cut an exchange down to `tokens`, its largest messages first. The result is empty if nothing of it fits."""
    sizes = sorted(map(counter.message, messages))
    if sum(sizes) <= tokens:
        return messages
    # A message within an equal share of what remains stays whole. The larger ones divide the rest.
    remaining = tokens
    while sizes[0] * len(sizes) <= remaining:
        remaining -= sizes.pop(0)
    tokens_per_message = max(0, remaining) // len(sizes)
    clipped = [clip_message(counter, message, tokens_per_message) for message in messages]
    if counter.messages(clipped) > tokens:
        clipped = [clip_message(counter, _flattened(messages), tokens)]
    return clipped if counter.messages(clipped) <= tokens else []


def _flattened(messages: list[Message]) -> Message:
    """Return an exchange as one message of plain text, for when it has more calls than there is room to pair up."""
    first = messages[0]
    calls = [f"[Called {call['name']} {arguments_text(call)}]" for call in first.get("tool_calls", ())]
    results = [f"[Result at seq {seq_of(result)}]" for result in messages[1:] if seq_of(result)]
    return {"seq": seq_of(first), "role": first["role"], "content": "\n".join([text_of(first), *calls, *results])}
