"""Messages as a page shows them: in parts, and each tool's result folded in with its call."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ....protocol.jsontext import is_object
from ...display.phrases import clipped

# Not SVG, which can hold script, and nothing that would be fetched.
_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\r\n]+")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{1000,}")
_LARGEST_PICTURE = 8_000_000
_GIST_FIELDS = ("command", "cmd", "file_path", "path", "pattern", "query", "url", "description", "prompt")


class Part(NamedTuple):
    kind: Literal["text", "reasoning", "picture", "other"]
    value: str
    # Of one that is none of ours: its type.
    label: str = ""


@dataclass
class Turn:
    message: Any
    calls: list["ToolUse"] = field(default_factory=list["ToolUse"])

    @cached_property
    def parts(self) -> list[Part]:
        content = self.message.get("content") or ""
        found = [Part("text", content)] if isinstance(content, str) else map(_part, content)
        return [part for part in found if part.value.strip()]

    @property
    def marks(self) -> list[str]:
        named = [self.message.get(name) for name in ("agent", "name", "origin")]
        flags = [name for name in ("pinned", "abandoned") if self.message.get(name)]
        return [*dict.fromkeys(filter(None, named)), *flags, *["error"] * bool(self.message.get("is_error"))]

    @property
    def is_folded(self) -> bool:
        """What no person typed and no model wrote."""
        return self.message["role"] in ("system", "tool") or "origin" in self.message

    @property
    def gist(self) -> str:
        return next((clipped(part.value[:1000], 120) for part in self.parts if part.kind == "text"), "")

    def has(self, seq: int | None) -> bool:
        return seq is not None and (
            self.message.get("seq") == seq or any(use.result and use.result.has(seq) for use in self.calls)
        )


@dataclass
class ToolUse:
    call: Any
    result: Turn | None = None

    @property
    def arguments(self) -> list[tuple[str, str]]:
        """Text as it is, so that a file's content or a script can be read."""
        given = self.call["arguments"]
        return [
            (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2))
            for name, value in (given.items() if is_object(given) else [("", given)])
        ]

    @property
    def gist(self) -> str:
        values = dict(self.arguments)
        return clipped(next((values[name] for name in (*_GIST_FIELDS, *values) if name in values), "")[:1000], 120)


def _part(part: Any) -> Part:
    kind, text = part.get("type"), part.get("text")
    if kind in ("text", "reasoning") and isinstance(text, str):
        return Part(kind, text)
    url = part.get("image_url") or part.get("source")
    if is_object(url):
        url = url.get("url") or f"data:{url.get('media_type')};base64,{url.get('data')}"
    if isinstance(url, str) and len(url) <= _LARGEST_PICTURE and _PICTURE.fullmatch(url):
        return Part("picture", url)
    whole = _ENCODED.sub(
        lambda data: f"… ({len(data[0]):,} characters)", json.dumps(part, ensure_ascii=False, indent=2)
    )
    return Part("other", whole, str(kind))


def turns(messages: Iterable[Any]) -> Iterator[Turn]:
    """A result that does not come right after its call stands by itself, so that the order is the log's."""
    turn = None
    for message in messages:
        if turn and message["role"] == "tool" and message.get("abandoned") == turn.message.get("abandoned"):
            waiting = (use for use in turn.calls if not use.result and use.call["id"] == message.get("tool_call_id"))
            if use := next(waiting, None):
                use.result = Turn(message)
                continue
        if turn:
            yield turn
        turn = Turn(message, [ToolUse(call) for call in message.get("tool_calls", ())])
    if turn:
        yield turn
