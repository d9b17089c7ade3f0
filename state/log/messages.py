"""A message as the log holds it, and the functions that read one."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NotRequired, TypedDict, TypeGuard, cast

from ...protocol.jsontext import Object, dump_text, is_array, is_object
from ...protocol.slices import joined_lines

Role = Literal["system", "user", "assistant", "tool"]
# The fields of `_sd` that say when and how a message arrived.
_ARRIVAL_FIELDS = frozenset(
    ("at", "once", "effect", "client", "settings", "reread", "quiet", "former_seqs", "context", "given", "standing")
)


class ToolCall(TypedDict):
    """An assistant's request to run a tool. The result is a message whose `tool_call_id` is this `id`."""

    id: str
    name: str
    arguments: Any


class Message(TypedDict):
    """One turn of a conversation. These are the fields that we know; it carries any others along."""

    role: Role
    content: str | list[Object]
    seq: NotRequired[int]
    timestamp: NotRequired[str]
    id: NotRequired[str | int]
    name: NotRequired[str]
    agent: NotRequired[str]
    # Set if no person typed it.
    origin: NotRequired[Literal["injected", "heartbeat"]]
    pinned: NotRequired[bool]
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    is_error: NotRequired[bool]
    usage: NotRequired[Object]
    delegation: NotRequired[Any]
    # sessiond's own metadata. docs/file-format.md lists its fields.
    _sd: NotRequired[Object]


def is_message(line: Object | Message) -> TypeGuard[Message]:
    return "role" in line


def seq_of(message: Message) -> int:
    """The message's `seq`, or 0 if it is not in a log yet."""
    return message.get("seq", 0)


def is_prompt(message: Message) -> bool:
    """Whether a person typed the message."""
    return message["role"] == "user" and "origin" not in message


def is_reread(message: Message) -> bool:
    """Whether a new reading of an old transcript added the message, which is then no sign of activity."""
    return "_sd" in message and "reread" in message["_sd"]


def is_quiet(message: Message) -> bool:
    """Whether the message was stored without waking its session, as an action's reply is."""
    return "_sd" in message and "quiet" in message["_sd"]


def as_quiet(message: Message) -> Message:
    return {**message, "_sd": message.get("_sd", {}) | {"quiet": True}}


def is_heartbeat(message: Message, follows_heartbeat: bool) -> bool:
    """Whether the message is in a heartbeat turn, which runs from one with that origin to the next user message."""
    return message.get("origin") == "heartbeat" or (follows_heartbeat and message["role"] != "user")


def is_text(part: Object) -> bool:
    """Whether this part of a message's content is text."""
    return part.get("type") == "text" and isinstance(part.get("text"), str)


def text_of(message: Message) -> str:
    """The message's text, without its images, reasoning or tool calls."""
    content = message["content"]
    if isinstance(content, str):
        return content
    return joined_lines([part["text"] for part in content if is_text(part)])


def arguments_text(call: ToolCall) -> str:
    """The call's arguments as the text that a provider is sent."""
    arguments = call["arguments"]
    return arguments if isinstance(arguments, str) else dump_text(arguments)


def as_given(message: Message) -> Object:
    """What the log's shape does not show of how a provider wrote the message. docs/file-format.md lists the fields."""
    return message.get("_sd", {}).get("given", {})


def strings_in(value: Any) -> Iterator[str]:
    """Every string in a JSON value, at any depth, except the keys of objects."""
    if isinstance(value, str):
        yield value
    elif is_object(value):
        for item in value.values():
            yield from strings_in(item)
    elif is_array(value):
        for item in value:
            yield from strings_in(item)


def all_text(message: Message) -> str:
    """The message's text, and then the names of its tool calls and the strings in their arguments."""
    texts = [text_of(message)]
    for call in message.get("tool_calls", ()):
        texts.append(call["name"])
        texts.extend(strings_in(call["arguments"]))
    return joined_lines([text for text in texts if text])


def is_resend_of(message: Message, other: Message) -> bool:
    """Whether one message is a resend of the other. A retry may bring a new timestamp or other metadata."""
    return all(message.get(name) == other.get(name) for name in ("role", "content", "tool_calls", "tool_call_id"))


def is_earlier_stage(message: Message, other: Message) -> bool:
    """Whether `message` is `other` as that was while its agent was still writing it."""
    if not text_of(other).startswith(text_of(message)):
        return False
    calls = message.get("tool_calls", [])
    if calls != other.get("tool_calls", [])[: len(calls)]:
        return False
    return _completeness(message) < _completeness(other)


def _completeness(message: Message) -> tuple[int, int, int, bool]:
    """A sort key that grows as an agent writes more of a message."""
    part_count = 0 if isinstance(message["content"], str) else len(message["content"])
    has_usage = "usage" in message or "inherited_usage" in message
    return len(text_of(message)), len(message.get("tool_calls", ())), part_count, has_usage


def searchable_message(line: Object) -> Message | None:
    """The line as search sees it: a message, a record in the shape of one, or None if it is not searched.

    Text that no person typed is left out, since it may be boilerplate or an echo of a summary. So are copies of
    another session's records.
    """
    if is_message(line):
        return None if "origin" in line else line
    if line.get("type") != "record" or "carried_from" in line:
        return None
    hashtags = [f"#{tag}" for tag in line.get("tags", ())]
    as_message = {
        "seq": line["seq"],
        "role": "record",
        "content": " ".join([line["content"], *hashtags]),
        "timestamp": line["timestamp"],
        "id": line["id"],
    }
    return cast("Message", as_message)


def inherited(message: Message) -> Message:
    """A copy of the message for a fork. Its `usage` is renamed, since that was paid for and counts in the parent."""
    return cast("Message", {"inherited_usage" if name == "usage" else name: value for name, value in message.items()})


def for_readers(message: Message) -> Message:
    """A copy of the message without when and how it arrived. The rest of `_sd`, such as a caller's fields, stays."""
    shown = message.copy()
    metadata: Object = shown.pop("_sd", {})
    if not _ARRIVAL_FIELDS.issuperset(metadata):
        shown["_sd"] = {name: value for name, value in metadata.items() if name not in _ARRIVAL_FIELDS}
    return shown


def as_lines(messages: Iterable[Message]) -> list[Object]:
    """Messages as a method's result has them: plain objects, each as `for_readers` gives it."""
    return cast("list[Object]", [for_readers(message) for message in messages])
