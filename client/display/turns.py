"""Messages as a page or an export shows them: in parts, and each tool's result folded in with its call."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ...protocol.jsontext import is_object
from .phrases import clipped

# Not SVG, which can hold script, and nothing that would be fetched.
_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\r\n]+")
_LONG_BASE64 = re.compile(r"[A-Za-z0-9+/=]{1000,}")
_MAX_PICTURE_CHARACTERS = 8_000_000
# The arguments that say most about a call, best first.
_PREVIEW_ARGUMENTS = ("command", "cmd", "file_path", "path", "pattern", "query", "url", "description", "prompt")


class Part(NamedTuple):
    """One piece of a message's content. A picture's value is a data URL."""

    kind: Literal["text", "reasoning", "picture", "other"]
    value: str
    # The type of a part whose kind is "other".
    label: str = ""


@dataclass
class Turn:
    """A message, with its tool calls and their results."""

    message: Any
    calls: list["ToolUse"] = field(default_factory=list["ToolUse"])
    # Whether it is a further step of the reply before it, and so needs no heading in an export.
    goes_on: bool = False

    @cached_property
    def parts(self) -> list[Part]:
        content = self.message.get("content") or ""
        parts = [Part("text", content)] if isinstance(content, str) else map(_part, content)
        return [part for part in parts if part.value.strip()]

    @property
    def speaker(self) -> str:
        """Who it is from. What a program put in a user's message is not the user's."""
        is_from_program = self.message["role"] == "user" and "origin" in self.message
        return "Program" if is_from_program else self.message["role"].capitalize()

    @property
    def badges(self) -> list[str]:
        names = (self.message.get(key) for key in ("agent", "name", "origin"))
        badges: list[str] = list(dict.fromkeys(name for name in names if name))
        badges += [flag for flag in ("pinned", "abandoned") if self.message.get(flag)]
        if self.message.get("is_error"):
            badges.append("error")
        return badges

    @property
    def is_folded(self) -> bool:
        """Whether it is shown closed, as is all that no person typed and no model wrote."""
        return self.message["role"] in ("system", "tool") or "origin" in self.message

    @property
    def preview(self) -> str:
        for part in self.parts:
            if part.kind == "text":
                return _preview(part.value)
        return ""

    def has(self, seq: int | None) -> bool:
        """Tell whether `seq` is that of the message, or of one of its results."""
        if seq is None:
            return False
        return self.message.get("seq") == seq or any(use.result.has(seq) for use in self.calls if use.result)

    def take_result(self, message: Any) -> bool:
        """Attach a message to the call that it answers. Return False if there is none."""
        if message["role"] != "tool" or message.get("abandoned") != self.message.get("abandoned"):
            return False
        for use in self.calls:
            if use.result is None and use.call["id"] == message.get("tool_call_id"):
                use.result = Turn(message)
                return True
        return False


@dataclass
class ToolUse:
    """A tool call, and its result if that came right after it."""

    call: Any
    result: Turn | None = None

    @property
    def arguments(self) -> list[tuple[str, str]]:
        """The names and values. Text is not quoted, so that a file's content or a script can be read."""
        arguments = self.call["arguments"]
        if not is_object(arguments):
            arguments = {"": arguments}
        return [(name, value if isinstance(value, str) else indented_json(value)) for name, value in arguments.items()]

    @property
    def preview(self) -> str:
        values = dict(self.arguments)
        for name in (*_PREVIEW_ARGUMENTS, *values):
            if name in values:
                return _preview(values[name])
        return ""


def turns(messages: Iterable[Any]) -> Iterator[Turn]:
    """Group messages into turns. A result that is not right after its call is a turn, to keep the log's order."""
    turn = None
    for message in messages:
        if turn and turn.take_result(message):
            continue
        previous = turn
        turn = Turn(message, [ToolUse(call) for call in message.get("tool_calls", ())])
        if previous:
            turn.goes_on = _is_same_reply(previous, turn)
            yield previous
    if turn:
        yield turn


def _is_same_reply(previous: Turn, turn: Turn) -> bool:
    are_replies = all(one.message["role"] == "assistant" and not one.is_folded for one in (previous, turn))
    return are_replies and previous.badges == turn.badges


def indented_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _preview(text: str) -> str:
    return clipped(text[:1000], 120)


def _part(part: Any) -> Part:
    kind = part.get("type")
    text = part.get("text")
    if kind in ("text", "reasoning") and isinstance(text, str):
        return Part(kind, text)
    url = _picture_url(part)
    if url:
        return Part("picture", url)
    shortened = _LONG_BASE64.sub(lambda match: f"… ({len(match.group()):,} characters)", indented_json(part))
    return Part("other", shortened, label=str(kind))


def _picture_url(part: Any) -> str | None:
    """Return the data URL of a part that is an image and safe to show, in OpenAI's shape or Anthropic's."""
    url = part.get("image_url") or part.get("source")
    if is_object(url):
        url = url.get("url") or f"data:{url.get('media_type')};base64,{url.get('data')}"
    if isinstance(url, str) and len(url) <= _MAX_PICTURE_CHARACTERS and _PICTURE.fullmatch(url):
        return url
    return None
