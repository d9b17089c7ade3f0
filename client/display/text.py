"""Stored text, made safe to show."""

import json
import re
from typing import Any

from ...protocol.escapes import UNSAFE_BEYOND_C0, escape_controls


def harmless(text: str) -> str:
    """Write out as its escape every character that could act on a terminal. Lines and tabs stay."""
    return escape_controls(text.replace("\r\n", "\n"), keep="\t\n")


def json_text(value: Any, indent: int | None = None) -> str:
    """Serialize as JSON that cannot act on a terminal. `json.dumps` escapes only the C0 controls."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub(f"[{UNSAFE_BEYOND_C0}]", lambda match: f"\\u{ord(match[0]):04x}", text)


def content_text(content: Any) -> str:
    """Return a message's content as text, with what is not text named in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(map(_part_text, content))


def _part_text(part: Any) -> str:
    kind = part.get("type")
    text = part.get("text")
    if kind == "text":
        return str(text)
    return f"[{kind}] {text}" if isinstance(text, str) else f"[{kind}]"


def record_as_message(line: Any) -> dict[str, Any]:
    """Give a record's line the shape of a message, so that it can be shown among the messages around it."""
    return {
        "seq": line["seq"],
        "content": line["content"],
        "timestamp": line["timestamp"],
        "role": "record",
        "name": line["id"],
    }


def hit_label(hit: Any) -> str:
    """Give a search hit's role, with a mark if it was taken back."""
    mark = "abandoned" if hit.get("abandoned") else hit.get("status")
    return f"{hit['role']} ({mark})" if mark else hit["role"]
