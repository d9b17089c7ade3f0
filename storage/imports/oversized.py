"""Importing a line of one of our logs that has too many values to parse. A store of 0.1.0 can hold such lines."""

import io
import re

from ...protocol import jsontext
from ...protocol.json_size import count_values
from .documents import DocumentScanner

_LOG_LINE_OPENING = re.compile(r'\s*\{\s*"seq"\s*:')
# Deep enough to reach the arguments of a message's tool call.
_MOST_DEPTH = 4
_MOST_PARTS = 1000


def is_log_line(opening: str) -> bool:
    return _LOG_LINE_OPENING.match(opening) is not None


def with_excess_as_text(text: str, most_values: int, depth: int = 0) -> str:
    """Rewrite JSON to have at most so many values. Each array or object that has too many becomes a string of JSON."""
    data = text.encode()
    if count_values(data, most_values) <= most_values:
        return text
    parts = _parts_of(text, min(most_values - 1, _MOST_PARTS)) if depth < _MOST_DEPTH else None
    if not parts:
        return jsontext.dumps(text).decode()
    share = (most_values - 1) // len(parts)
    parts = [with_excess_as_text(part, share, depth + 1) for part in parts]
    if text.startswith("["):
        return f"[{','.join(parts)}]"
    fields = (f"{name}:{value}" for name, value in zip(parts[::2], parts[1::2], strict=False))
    return "{" + ",".join(fields) + "}"


def _parts_of(text: str, most: int) -> list[str] | None:
    """The items of an array, or the names and values of an object in turn. None if there are more than `most`."""
    scanner = DocumentScanner(io.StringIO(text[1:]))
    parts: list[str] = []
    while scanner.peek() not in ("]", "}"):
        if len(parts) == most:
            return None
        parts.append(scanner.take_value())
        scanner.take(":")
    return parts
