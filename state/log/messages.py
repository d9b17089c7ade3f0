"""A message as the log holds it."""

from collections.abc import Iterator
from typing import Any, Literal, NotRequired, TypedDict, TypeGuard, cast

from ...protocol.jsontext import Object, dumps, is_array, is_object

Role = Literal["system", "user", "assistant", "tool"]
_BOOKKEEPING = frozenset(("at", "once", "client", "settings"))


class ToolCall(TypedDict):
    id: str
    name: str
    arguments: Any


class Message(TypedDict):
    """The fields that we know. A message carries any others along."""

    role: Role
    content: str | list[Object]
    seq: NotRequired[int]
    timestamp: NotRequired[str]
    id: NotRequired[str | int]
    name: NotRequired[str]
    agent: NotRequired[str]
    origin: NotRequired[Literal["injected", "heartbeat"]]
    pinned: NotRequired[bool]
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    is_error: NotRequired[bool]
    usage: NotRequired[Object]
    delegation: NotRequired[Any]
    _sd: NotRequired[Object]


def is_message(line: Object | Message) -> TypeGuard[Message]:
    return "role" in line


def seq_of(message: Message) -> int:
    """A message that is not in a log yet has 0."""
    return message.get("seq", 0)


def is_prompt(message: Message) -> bool:
    """Whether a person typed it."""
    return message["role"] == "user" and "origin" not in message


def is_heartbeat(message: Message, follows_heartbeat: bool) -> bool:
    """A heartbeat turn runs from a message with that origin to the next user message."""
    return message.get("origin") == "heartbeat" or (follows_heartbeat and message["role"] != "user")


def is_text(part: Object) -> bool:
    return part.get("type") == "text" and isinstance(part.get("text"), str)


def text_of(message: Message) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if is_text(part))


def arguments_text(call: ToolCall) -> str:
    arguments = call["arguments"]
    return arguments if isinstance(arguments, str) else dumps(arguments).decode()


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif is_object(value) or is_array(value):
        for item in value.values() if is_object(value) else value:
            yield from strings_in(item)


def all_text(message: Message) -> str:
    """Its text, and the strings in its calls."""
    calls = (text for call in message.get("tool_calls", ()) for text in (call["name"], *strings_in(call["arguments"])))
    return "\n".join(filter(None, (text_of(message), *calls)))


def says_the_same(one: Message, other: Message) -> bool:
    """Whether one is a resend of the other. A retry may bring a new timestamp or other metadata."""
    return all(one.get(name) == other.get(name) for name in ("role", "content", "tool_calls", "tool_call_id"))


def is_earlier_stage(one: Message, other: Message) -> bool:
    """Whether it is the other as that was while its agent was still writing it."""
    calls = one.get("tool_calls", [])
    if not text_of(other).startswith(text_of(one)) or calls != other.get("tool_calls", [])[: len(calls)]:
        return False

    def size(message: Message) -> tuple[int, int, int, bool]:
        has_usage = "usage" in message or "inherited_usage" in message
        parts = 0 if isinstance(message["content"], str) else len(message["content"])
        return len(text_of(message)), len(message.get("tool_calls", ())), parts, has_usage

    return size(one) < size(other)


def searched(line: Object) -> Message | None:
    """A message, or a record as one. Text that no person typed may be boilerplate, or an echo of a summary."""
    if is_message(line):
        return None if "origin" in line else line
    if line.get("type") != "record" or "carried_from" in line:
        return None
    content = " ".join([line["content"], *(f"#{tag}" for tag in line.get("tags", ()))])
    return cast(
        "Message",
        {"seq": line["seq"], "role": "record", "content": content, "timestamp": line["timestamp"], "id": line["id"]},
    )


def inherited(message: Message) -> Message:
    """As a fork has it. Its tokens were paid for once, in the parent, and count there."""
    return cast("Message", {"inherited_usage" if name == "usage" else name: value for name, value in message.items()})


def for_readers(message: Message) -> Message:
    """Without when and how it arrived. The rest of `_sd`, such as a caller's own fields, is theirs."""
    shown = message.copy()
    ours: Object = shown.pop("_sd", {})
    if not _BOOKKEEPING.issuperset(ours):
        shown["_sd"] = {name: value for name, value in ours.items() if name not in _BOOKKEEPING}
    return shown
