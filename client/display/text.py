"""Stored text, made safe to show."""

import json
import re
from typing import Any

# Controls other than tab and newline, and the marks that reorder what a terminal shows.
_ACTIVE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_TEXT = f"[\x00-\x08\x0b-\x1f{_ACTIVE}]"


def harmless(text: str) -> str:
    """With every character that could act on a terminal written out as its escape."""
    return re.sub(_IN_TEXT, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def json_text(value: Any, indent: int | None = None) -> str:
    """JSON escapes the C0 controls by itself, but not the rest."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub(f"[{_ACTIVE}]", lambda found: f"\\u{ord(found[0]):04x}", text)


def content_text(content: Any) -> str:
    """A message's content, with what is not text named in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(map(_part_text, content))


def _part_text(part: Any) -> str:
    kind, text = part.get("type"), part.get("text")
    if kind == "text":
        return str(text)
    return f"[{kind}] {text}" if isinstance(text, str) else f"[{kind}]"


def record_as_message(line: Any) -> dict[str, Any]:
    """To be shown among the messages around it."""
    return {name: line[name] for name in ("seq", "content", "timestamp")} | {"role": "record", "name": line["id"]}
