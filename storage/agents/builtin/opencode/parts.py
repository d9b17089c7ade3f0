"""What the parts of opencode's messages come to: a prompt's input, a reply's content, calls, results and usage."""

import re
from typing import NamedTuple

from .....protocol.jsontext import Object
from .....protocol.limits import NAME_CHARACTERS
from .....state.tokens.usage import count_in
from ...fields import UsageFields, as_object, as_objects, as_text, usage_of
from ...parts import UserInput, content_of, image_part, text_part

_CONVERSATION_TYPES = ("text", "reasoning", "tool", "file", "subtask", "compaction")
_BOOKKEEPING_TYPES = ("step-start", "step-finish", "snapshot", "patch", "retry", "agent")
KNOWN_TYPES = (*_CONVERSATION_TYPES, *_BOOKKEEPING_TYPES)
# opencode gives the model these files as text parts that are `synthetic`.
_MEDIA_TYPES_AS_TEXT = ("text/plain", "application/x-directory")
_INLINE_IMAGE = re.compile(r"data:(image/[\w.+-]+);base64,")
_USAGE_FIELDS = UsageFields("input", "output", "read", "write")


def user_input_of(parts: list[Object]) -> UserInput:
    """Sort the parts of a user's message."""
    user_input = UserInput([], [])
    for part in parts:
        kind = part.get("type")
        if kind == "text" and (text := as_text(part.get("text"))):
            # Text that is `ignored` is a plugin's notice to the user.
            is_typed = not (part.get("synthetic") or part.get("ignored"))
            (user_input.typed if is_typed else user_input.injected).append(text_part(text))
        elif kind == "file" and part.get("mime") not in _MEDIA_TYPES_AS_TEXT:
            user_input.typed.append(_file_part(part))
        elif kind == "subtask":
            # A slash command that a sub-agent carries out.
            user_input.injected.append(text_part(as_text(part.get("prompt"))))
            if command := as_text(part.get("command")):
                user_input.typed.append(text_part(f"/{command}"))
    return user_input


def _file_part(part: Object) -> Object:
    url = as_text(part.get("url"))
    if header := _INLINE_IMAGE.match(url, endpos=NAME_CHARACTERS):
        return image_part(header[1], url[header.end() :])
    place = "file_data" if url.startswith("data:") else "file_url"
    return {"type": "file", "file": {"filename": as_text(part.get("filename")), place: url}}


class Step(NamedTuple):
    """One request to the model. A reply has one, but in older versions it can have many."""

    parts: list[Object]
    usage: Object

    def content(self) -> str | list[Object]:
        content: list[Object] = []
        for part in self.parts:
            if part.get("type") in ("text", "reasoning") and (text := as_text(part.get("text"))):
                content.append({"type": part["type"], "text": text})
            elif part.get("type") == "file":
                content.append(_file_part(part))
        return content_of(content)

    def tool_uses(self) -> list["ToolUse"]:
        """Its calls, but for any whose arguments the model has yet to finish."""
        uses = [ToolUse(part) for part in self.parts if part.get("type") == "tool"]
        return [use for use in uses if use.state.get("status") != "pending"]


def steps_of(info: Object, parts: list[Object]) -> list[Step]:
    """The steps of a reply. Its own token counts are those of its last."""
    steps = [Step([], {})]
    for part in parts:
        if part.get("type") == "step-start" and steps[-1].usage:
            steps.append(Step([], {}))
        steps[-1].parts.append(part)
        if part.get("type") == "step-finish":
            steps[-1].usage.update(_usage_in(part))
    if len(steps) == 1:
        return [Step(parts, _usage_in(info) or steps[0].usage)]
    return steps


def _usage_in(record: Object) -> Object:
    """The token counts of a reply or a step, with their cost if opencode gives one. Until it ends, they are zero."""
    tokens = as_object(record.get("tokens"))
    usage = usage_of(tokens | as_object(tokens.get("cache")), _USAGE_FIELDS)
    usage["output_tokens"] += count_in(tokens, "reasoning")
    if not any(usage.values()):
        return {}
    cost = record.get("cost")
    return usage | {"cost": cost} if cost and isinstance(cost, int | float) else usage


class ToolUse:
    """A part that is both a call and, once that has ended, its result."""

    def __init__(self, part: Object) -> None:
        self.call_id = as_text(part.get("callID"))
        self.name = as_text(part.get("tool"))
        self.state = as_object(part.get("state"))

    def call(self) -> Object:
        return {"id": self.call_id, "name": self.name, "arguments": self.state.get("input", {})}

    @property
    def has_ended(self) -> bool:
        return self.state.get("status") in ("completed", "error")

    @property
    def has_failed(self) -> bool:
        """A command that fails is still `completed`. One that was killed has an `exit` of null."""
        exit_code = as_object(self.state.get("metadata")).get("exit", 0)
        return self.state.get("status") == "error" or exit_code != 0

    def output(self) -> str | list[Object]:
        text = as_text(self.state.get("output")) or as_text(self.state.get("error"))
        return content_of([text_part(text), *map(_file_part, as_objects(self.state.get("attachments")))])
