"""Converting a caller's message, in our shape or OpenAI's or Anthropic's, to the shape that the log holds."""

from typing import Any, cast, get_args

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.json_size import ValueBudget
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.times import format_time, from_unix, parse_local_time
from .messages import Message, Role, arguments_text
from .responses_items import split_item
from .validation import BadField, parse

# By the role that a caller may give: the log's.
_ROLES = {role: role for role in get_args(Role)} | {"developer": "system", "function": "tool"}
# Names that mean something else on a log line. A caller's are kept under `_sd.caller`.
_RESERVED = ("seq", "type", "abandoned", "_sd")
# A null in one of these fields is the same as leaving it out.
_OPTIONAL = {*Message.__optional_keys__, "function_call"}
# When a message is split, each piece gets these fields of it.
_SHARED_BY_PIECES = ("timestamp", "agent", "pinned")


def normalize(given: Object, budget: ValueBudget | None = None) -> list[Message]:
    """Convert a caller's message to the log's shape. Raises `BadField` if it is no valid message.

    The result is one message, or several where an Anthropic message holds tool results. `budget` is for the
    arguments of its tool calls.
    """
    fields = {name: value for name, value in given.items() if value is not None or name not in _OPTIONAL}
    _move_reserved(fields, _RESERVED)

    role = fields.get("role")
    if not isinstance(role, str) or role not in _ROLES:
        found = f", not {str(role)[:40]!r}" if "role" in fields else ""
        raise BadField("role", f"must be system, user, assistant or tool{found}")
    fields["role"] = _ROLES[role]
    if role == "developer":
        _note_as_given(fields, role=role)
    if "timestamp" in fields:
        fields["timestamp"] = _normalized_timestamp(fields["timestamp"])
    budget = budget or ValueBudget()
    _normalize_calls(fields, budget)
    if fields.get("content") is None:
        if role != "assistant" and "content" not in fields:
            raise BadField("content", "is required")
        fields["content"] = ""

    messages = _split_parts(fields, budget) if is_array(fields["content"]) else [fields]
    for message in messages:
        parse(message, Message)
        if message.get("tool_calls") and message["role"] != "assistant":
            raise BadField("tool_calls", "only an assistant's message can call tools")
    return cast("list[Message]", messages)


def normalize_item(given: Object, budget: ValueBudget | None = None) -> list[Message]:
    """Convert an item of the Responses API for which `is_item` holds. Raises `BadField` if it is not valid."""
    fields, rest = split_item(given)
    messages = normalize(fields, budget)
    for message in messages:
        _note_as_given(cast("Object", message), item=rest)
    return messages


def _note_as_given(fields: Object, **notes: Any) -> None:
    """Keep what is needed to give a message back to its provider as it was. A resend is known without it."""
    fields.setdefault("_sd", {}).setdefault("given", {}).update(notes)


def _move_reserved(fields: Object, reserved: tuple[str, ...]) -> None:
    """Move the fields with these names under `_sd.caller`."""
    clashing: Object = {}
    for name in reserved:
        if name in fields:
            clashing[name] = fields.pop(name)
    if clashing:
        fields["_sd"] = {"caller": clashing}


def _normalized_timestamp(value: Any) -> str:
    """A time, given as text or as a Unix time, in UTC. Text that has our format already is kept as it is."""
    try:
        if isinstance(value, str):
            instant = parse_local_time(value)
            # As in 2026-04-06T08:00:00Z.
            has_our_format = value.endswith("Z") and value[10:11] == "T" and value[16:17] == ":"
            return value if has_our_format else format_time(instant)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return format_time(from_unix(value))
    except (ValueError, OverflowError):
        pass
    raise BadField("timestamp", f"expected a time such as 2026-04-06T08:00:00Z, not {str(value)[:40]!r}")


def _normalize_calls(fields: Object, budget: ValueBudget) -> None:
    """Bring `tool_calls`, or OpenAI's older `function_call`, to the log's shape."""
    if "tool_calls" not in fields and is_object(fields.get("function_call")):
        fields["tool_calls"] = [{"function": fields.pop("function_call")}]
    calls = fields.get("tool_calls")
    if not is_array(calls):
        return
    normalized: list[Any] = list(calls)
    # By a call's position, its arguments' text where writing them out again would give another.
    written: dict[str, str] = {}
    for position, call in enumerate(calls):
        # What is no object is left for validation to refuse.
        if not is_object(call):
            continue
        normalized[position] = _normalized_call(call, position, budget)
        function = call.get("function")
        text = function.get("arguments") if is_object(function) else None
        if isinstance(text, str) and text != arguments_text(normalized[position]):
            written[str(position)] = text
    fields["tool_calls"] = normalized
    if written:
        _note_as_given(fields, arguments=written)


def _normalized_call(given: Object, position: int, budget: ValueBudget) -> Object:
    """A tool call in the log's shape. One without an id gets one from its position in its message."""
    call = dict(given)
    if is_object(call.get("function")):
        call.pop("type", None)
        call |= call.pop("function")
        call["arguments"] = parsed_arguments(call.get("arguments", {}), budget)
    elif call.get("type") == "custom" and is_object(call.get("custom")):
        call |= call.pop("custom")
        call["arguments"] = call.pop("input", "")
    if call.get("id") is None:
        call["id"] = f"call_{position + 1}"
    call.setdefault("arguments", {})
    return call


def parsed_arguments(arguments: Any, budget: ValueBudget | None = None) -> Any:
    """The object in OpenAI's arguments, which are a string of JSON.

    If a model got that wrong, or it has more values than the budget, it stays a string.
    """
    if not isinstance(arguments, str):
        return arguments
    data = arguments.encode()
    if not (budget or ValueBudget()).take(data):
        return arguments
    try:
        parsed = jsontext.loads(data)
        jsontext.check_nesting(parsed, jsontext.NESTING // 2)
    except SessiondError:
        return arguments
    return parsed if is_object(parsed) else arguments


def _split_parts(fields: Object, budget: ValueBudget) -> list[Object]:
    """Normalize a message whose content is a list of parts.

    Anthropic's `tool_use` parts become its tool calls, and its `tool_result` parts become messages of their own.
    """
    parts: list[Any] = []
    calls: list[Object] = []
    # For each call, how many other parts precede it.
    call_positions: list[int] = []
    results: list[Object] = []
    for part in fields["content"]:
        kind = part.get("type") if is_object(part) else None
        if kind == "tool_use" and fields["role"] == "assistant":
            calls.append(_normalized_call(_fields_of_part(part, input="arguments"), len(calls), budget))
            call_positions.append(len(parts))
        elif kind == "tool_result" and fields["role"] in ("user", "tool"):
            results.append(_tool_message(part))
        else:
            parts.append(_checked_part(part))

    if calls and call_positions[0] < len(parts):
        _note_as_given(fields, call_positions=call_positions)
    has_only_calls = calls and not parts
    fields["content"] = "" if has_only_calls else parts
    if calls:
        all_calls = fields.setdefault("tool_calls", [])
        if is_array(all_calls):
            all_calls.extend(calls)
    if not results:
        return [fields]
    return _results_then_rest(results, fields)


def _results_then_rest(results: list[Object], rest: Object) -> list[Object]:
    """The pieces of a message that held tool results: those, and then the rest of it if that has any content."""
    shared = {name: rest[name] for name in _SHARED_BY_PIECES if name in rest}
    if rest["content"]:
        messages = [shared | result for result in results]
        messages.append(rest)
    else:
        # The last result takes the message's place, and so its other fields.
        messages = [shared | result for result in results[:-1]]
        messages.append(shared | rest | results[-1])
    if "id" in rest:
        # Each piece needs an id of its own, or a resend would store it again.
        for number, message in enumerate(messages[:-1], 1):
            message["id"] = f"{rest['id']}#{number}"
    return messages


def _tool_message(part: Object) -> Object:
    """The message for one of Anthropic's `tool_result` parts."""
    fields = _fields_of_part(part, tool_use_id="tool_call_id")
    message = {name: value for name, value in fields.items() if value is not None}
    content = message.get("content", "")
    if is_array(content):
        content = [_checked_part(item) for item in content]
    message["role"] = "tool"
    message["content"] = content
    _move_reserved(message, (*_RESERVED, "timestamp"))
    return message


def normalized_part(part: Object) -> Object:
    """The part with the log's type for text or reasoning, whatever its provider calls those."""
    kind = part.get("type")
    if kind == "thinking":
        return {"type": "reasoning"} | _fields_of_part(part, thinking="text")
    is_untyped_text = "type" not in part and "text" in part
    if kind in ("input_text", "output_text") or is_untyped_text:
        return part | {"type": "text"}
    return part


def _checked_part(part: Any) -> Any:
    """A caller's part, normalized. A string is a text part, and what else is no object is left for validation."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not is_object(part):
        return part
    part = normalized_part(part)
    if part.get("type") == "text" and not isinstance(part.get("text"), str):
        raise BadField("content", "a text part needs `text`, a string")
    return part


def _fields_of_part(part: Object, **new_names: str) -> Object:
    """The part's fields except `type`, with some renamed: `input="arguments"` renames `input`."""
    return {new_names.get(name, name): value for name, value in part.items() if name != "type"}
