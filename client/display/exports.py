"""A session as JSON, JSON Lines, Markdown or HTML, written a line at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...protocol.limits import EXPORT_FORMAT
from .. import steps
from ..transport.connection import Connection
from .phrases import one_line
from .redaction import Redactor
from .text import content_text, harmless, json_text

# Gives the log's lines up to one moment: all of them for None, or only "messages" or "events".
Lines = Callable[[str | None], Iterable[Any]]


def as_json(entry: Any, lines: Lines) -> Iterator[str]:
    yield f'{{"format": "{EXPORT_FORMAT}",\n"session": {json_text(entry)}'
    for part in ("messages", "events"):
        yield f',\n"{part}": ['
        separator = ""
        for line in lines(part):
            yield f"{separator}\n  {json_text(line)}"
            separator = ","
        yield "\n]"
    yield "}\n"


def as_jsonl(_entry: Any, lines: Lines) -> Iterator[str]:
    return (json_text(line) + "\n" for line in lines(None))


def as_markdown(entry: Any, lines: Lines) -> Iterator[str]:
    yield f"# {_inline(entry['title'] or entry['id'])}\n\n"
    yield f"`{entry['id']}`, {entry['messageCount']} messages from {entry['startedAt']} to {entry['lastMessageAt']}\n"
    for message in lines("messages"):
        yield f"\n## {_heading(message)}\n"
        if text := harmless(content_text(message["content"])):
            # A fence that a message leaves open would swallow all that follows.
            if message["role"] == "tool" or _has_open_fence(text):
                text = _fenced(text)
            yield f"\n{text}\n"
        for call in message.get("tool_calls", ()):
            arguments = harmless(json.dumps(call["arguments"], indent=2, ensure_ascii=False))
            yield f"\nCalls **{_inline(call['name'])}**:\n\n{_fenced(arguments, 'json')}\n"


def _heading(message: Any) -> str:
    details = [_inline(message[field]) for field in ("name", "origin") if message.get(field)]
    if message.get("is_error"):
        details.append("error")
    if message.get("abandoned"):
        details.append("abandoned")
    details += [f"seq {message['seq']}", message["timestamp"]]
    return f"{message['role'].capitalize()} ({', '.join(details)})"


def _has_open_fence(text: str) -> bool:
    fences = re.findall(r"(?m)^ {0,3}(?:```|~~~)", text)
    return len(fences) % 2 == 1


def _inline(text: str) -> str:
    """Put text on one line, with Markdown's syntax escaped."""
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", one_line(harmless(text)))


def _fenced(text: str, language: str = "") -> str:
    """Put text in a code block, whose fence is longer than any run of backticks in it."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def as_html(entry: Any, lines: Lines) -> Iterator[str]:
    # Imported late, since only this format needs the templates.
    from ..web.pages import renderer

    return renderer.as_html(entry, lines)


FORMATS = {"json": as_json, "jsonl": as_jsonl, "md": as_markdown, "html": as_html}
MEDIA_TYPES = {"json": "application/json", "jsonl": "application/jsonl", "md": "text/markdown", "html": "text/html"}


def export_session(daemon: Connection, session_id: str, kind: str, redact: bool) -> Iterator[str]:
    """Export a session, as it is at this moment, in one of `FORMATS`. The text comes in pieces."""
    description = daemon.call("session.describe", session=session_id)
    export = FORMATS[kind]

    def lines(only: str | None) -> Iterator[Any]:
        return steps.iterate(steps.log_lines(session_id, through=description["seq"], only=only), daemon.call)

    if not redact:
        return export(description["session"], lines)
    redactor = Redactor()
    for line in lines(None):
        redactor.learn(line)
    return export(redactor.redact(description["session"]), lambda only: map(redactor.redact, lines(only)))
