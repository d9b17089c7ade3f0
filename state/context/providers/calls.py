"""Tool calls as the APIs take them: their ids, names and arguments."""

import re
from collections.abc import Iterator

from ...log.messages import Message, ToolCall, arguments_text, as_given
from .cuts import is_clipped


def identifier(name: str, length: int = 64) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:length] or "_"


def with_valid_ids(messages: list[Message], length: int, name_length: int = 64) -> Iterator[Message]:
    """Yield the messages with call ids that are well formed and unique, which the log's need not be.

    Each message's results must follow it, in the order of its calls.
    """
    # For each id in use, the last suffix that was given to a repeat of it.
    suffixes: dict[str, int] = {}
    awaited_ids: list[str] = []

    def unique_id(original: str) -> str:
        base = identifier(original, length)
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
                {**call, "id": unique_id(call["id"]), "name": identifier(call["name"], name_length)} for call in calls
            ]
            awaited_ids = [call["id"] for call in valid_calls]
            yield {**message, "tool_calls": valid_calls}
        else:
            yield message


def calls_with_text(message: Message) -> Iterator[tuple[ToolCall, str]]:
    """Yield each call with the text of its arguments, which is the model's own unless the message was cut."""
    written: dict[str, str] = {} if is_clipped(message) else as_given(message).get("arguments", {})
    for position, call in enumerate(message.get("tool_calls", ())):
        yield call, written.get(str(position)) or arguments_text(call)
