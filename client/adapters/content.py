"""Makes a message's content out of a framework's JSON, which may have any shape."""

import json
from typing import Any, cast


def fields_of(value: Any) -> dict[str, Any]:
    """Return the value if it is an object, and otherwise an empty one."""
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return cast("list[Any]", value)
    return [] if value is None else [value]


def data_part(kind: Any, value: Any) -> dict[str, Any]:
    """Make a part of what has no counterpart among ours. It is shown and counted, but not searched."""
    return {"type": "data", "text": f"{kind}: {json.dumps(value, ensure_ascii=False)}"}


def content_of(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    """Make a message's content of parts: a plain string, if that can say the same."""
    if not parts:
        return ""
    if len(parts) == 1 and parts[0]["type"] == "text":
        return parts[0]["text"]
    return parts


def arguments_text(arguments: Any) -> str:
    """Serialize a tool call's arguments, unless they are text already."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
