"""Bringing a caller's message, in our shape or OpenAI's or Anthropic's, to the log's."""

from typing import Any, cast, get_args

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.times import format_time, from_unix, parse_time
from .messages import Message, Role
from .validation import BadField, parse

_ROLES = {role: role for role in get_args(Role)} | {"developer": "system", "function": "tool"}
# Names that mean something else on a log line. A caller's are kept under `_sd.caller`.
_RESERVED = ("seq", "type", "abandoned", "_sd")
_OPTIONAL = {*Message.__optional_keys__, "function_call"}


def normalize(given: Object) -> list[Message]:
    """One message, or several where an Anthropic message holds tool results."""
    fields = {name: value for name, value in given.items() if value is not None or name not in _OPTIONAL}
    if clashing := {name: fields.pop(name) for name in _RESERVED if name in fields}:
        fields["_sd"] = {"caller": clashing}
    role = fields.get("role")
    if not isinstance(role, str) or role not in _ROLES:
        found = f", not {str(role)[:40]!r}" if "role" in fields else ""
        raise BadField("role", f"must be system, user, assistant or tool{found}")
    fields["role"] = _ROLES[role]
    if "timestamp" in fields:
        fields["timestamp"] = _timestamp(fields["timestamp"])
    _gather_calls(fields)
    if fields.get("content") is None:
        if role != "assistant" and "content" not in fields:
            raise BadField("content", "is required")
        fields["content"] = ""
    messages = _split_parts(fields) if is_array(fields["content"]) else [fields]
    for message in messages:
        parse(message, Message)
        if message.get("tool_calls") and message["role"] != "assistant":
            raise BadField("tool_calls", "only an assistant's message can call tools")
    return cast("list[Message]", messages)


def _timestamp(value: Any) -> str:
    try:
        if isinstance(value, str):
            instant = parse_time(value)
            return value if value.endswith("Z") and value[10:11] + value[16:17] == "T:" else format_time(instant)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return format_time(from_unix(value))
    except (ValueError, OverflowError):
        pass
    raise BadField("timestamp", f"expected a time such as 2026-04-06T08:00:00Z, not {str(value)[:40]!r}")


def _gather_calls(fields: Object) -> None:
    if "tool_calls" not in fields and is_object(fields.get("function_call")):
        fields["tool_calls"] = [{"function": fields.pop("function_call")}]
    if is_array(calls := fields.get("tool_calls")):
        fields["tool_calls"] = [_call(call, n) if is_object(call) else call for n, call in enumerate(calls)]


def _call(given: Object, position: int) -> Object:
    call = dict(given)
    if is_object(call.get("function")):
        call.pop("type", None)
        call |= call.pop("function")
        call["arguments"] = parsed_arguments(call.get("arguments", {}))
    elif call.get("type") == "custom" and is_object(call.get("custom")):
        call |= call.pop("custom")
        call["arguments"] = call.pop("input", "")
    if call.get("id") is None:
        call["id"] = f"call_{position + 1}"
    call.setdefault("arguments", {})
    return call


def parsed_arguments(arguments: Any) -> Any:
    """OpenAI's arguments are a JSON string, which a model can get wrong. Then it stays a string."""
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = jsontext.loads(arguments.encode())
        jsontext.check_nesting(parsed, jsontext.NESTING // 2)
    except SessiondError:
        return arguments
    return parsed if is_object(parsed) else arguments


def _split_parts(fields: Object) -> list[Object]:
    parts: list[Any] = []
    calls: list[Object] = []
    results: list[Object] = []
    for part in fields["content"]:
        kind = part.get("type") if is_object(part) else None
        if kind == "tool_use" and fields["role"] == "assistant":
            calls.append(_call(_renamed(part, input="arguments"), len(calls)))
        elif kind == "tool_result" and fields["role"] in ("user", "tool"):
            results.append(_result(part))
        else:
            parts.append(_part(part))
    fields["content"] = parts or ("" if calls else parts)
    if calls and is_array(known := fields.setdefault("tool_calls", [])):
        known.extend(calls)
    if not results:
        return [fields]
    if not parts:
        results[-1] = fields | results[-1]
    shared = {name: fields[name] for name in ("timestamp", "agent", "pinned") if name in fields}
    messages = [shared | result for result in results] + ([fields] if parts else [])
    if "id" in fields:
        # Each piece needs an id of its own, or a resend would store it again.
        for n, message in enumerate(messages[:-1], 1):
            message["id"] = f"{fields['id']}#{n}"
    return messages


def _result(part: Object) -> Object:
    result = {name: value for name, value in _renamed(part, tool_use_id="tool_call_id").items() if value is not None}
    content = result.get("content", "")
    result |= {"role": "tool", "content": [_part(item) for item in content] if is_array(content) else content}
    if clashing := {name: result.pop(name) for name in (*_RESERVED, "timestamp") if name in result}:
        result["_sd"] = {"caller": clashing}
    return result


def normalized_part(part: Object) -> Object:
    if part.get("type") == "thinking":
        return {"type": "reasoning"} | _renamed(part, thinking="text")
    if part.get("type") in ("input_text", "output_text") or ("type" not in part and "text" in part):
        return part | {"type": "text"}
    return part


def _part(part: Any) -> Any:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not is_object(part):
        return part
    part = normalized_part(part)
    if part.get("type") == "text" and not isinstance(part.get("text"), str):
        raise BadField("content", "a text part needs `text`, a string")
    return part


def _renamed(part: Object, **names: str) -> Object:
    return {names.get(name, name): value for name, value in part.items() if name != "type"}
