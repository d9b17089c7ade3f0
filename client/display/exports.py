"""A session as JSON, JSON Lines, Markdown or HTML, written a line at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...protocol.limits import EXPORT_FORMAT
from .. import steps
from ..transport.connection import Connection
from .redaction import Redactor
from .text import content_text, harmless, json_text

# The log's lines up to one moment: all of them, or only "messages" or "events".
Lines = Callable[[str | None], Iterable[Any]]


def as_json(entry: Any, lines: Lines) -> Iterator[str]:
    yield f'{{"format": "{EXPORT_FORMAT}",\n"session": {json_text(entry)}'
    for part in ("messages", "events"):
        yield f',\n"{part}": ['
        for n, line in enumerate(lines(part)):
            yield f"{',' * bool(n)}\n  {json_text(line)}"
        yield "\n]"
    yield "}\n"


def as_jsonl(_entry: Any, lines: Lines) -> Iterator[str]:
    return (json_text(line) + "\n" for line in lines(None))


def as_markdown(entry: Any, lines: Lines) -> Iterator[str]:
    yield f"# {_inline(entry['title'] or entry['id'])}\n\n"
    yield f"`{entry['id']}`, {entry['messageCount']} messages from {entry['startedAt']} to {entry['lastMessageAt']}\n"
    for line in lines("messages"):
        marks = [
            line.get("name"),
            line.get("origin"),
            line.get("is_error") and "error",
            line.get("abandoned") and "abandoned",
        ]
        about = ", ".join([*(_inline(mark) for mark in marks if mark), f"seq {line['seq']}", line["timestamp"]])
        yield f"\n## {line['role'].capitalize()} ({about})\n"
        if text := harmless(content_text(line["content"])):
            # A fence that a message leaves open would swallow all that follows.
            unbalanced = len(re.findall(r"(?m)^ {0,3}(?:```|~~~)", text)) % 2
            yield f"\n{_fenced(text) if line['role'] == 'tool' or unbalanced else text}\n"
        for call in line.get("tool_calls", ()):
            arguments = harmless(json.dumps(call["arguments"], indent=2, ensure_ascii=False))
            yield f"\nCalls **{_inline(call['name'])}**:\n\n{_fenced(arguments, 'json')}\n"


def _inline(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", " ".join(harmless(text).split()))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def as_html(entry: Any, lines: Lines) -> Iterator[str]:
    from ..web.pages import renderer

    return renderer.as_html(entry, lines)


FORMATS = {"json": as_json, "jsonl": as_jsonl, "md": as_markdown, "html": as_html}
MEDIA_TYPES = {"json": "application/json", "jsonl": "application/jsonl", "md": "text/markdown", "html": "text/html"}


def text_of(daemon: Connection, session_id: str, kind: str, redact: bool) -> Iterator[str]:
    described = daemon.call("session.describe", session=session_id)

    def lines(only: str | None) -> Iterator[Any]:
        return steps.iterate(steps.log_lines(session_id, through=described["seq"], only=only), daemon.call)

    if not redact:
        return FORMATS[kind](described["session"], lines)
    redactor = Redactor()
    for line in lines(None):
        redactor.learn(line)
    return FORMATS[kind](redactor.redact(described["session"]), lambda only: map(redactor.redact, lines(only)))
