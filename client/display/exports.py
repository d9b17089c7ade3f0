"""A session as JSON, JSON Lines, Markdown or HTML, written a line at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...protocol.limits import EXPORT_FORMAT
from ...protocol.secrets.redaction import Redactor
from .. import steps
from ..transport.connection import Connection
from .conversation import Conversation
from .masking import PersonalRedactor
from .text import json_text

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


def _as_markdown(conversation: Conversation) -> Iterator[str]:
    # Imported late, as the templates are below, since only one format needs the parser.
    from .markdown_export import as_markdown

    return as_markdown(conversation)


def _as_html(conversation: Conversation) -> Iterator[str]:
    from ..web.pages.renderer import as_html

    return as_html(conversation)


# These import back whole.
_EXACT_FORMATS = {"json": as_json, "jsonl": as_jsonl}
_READING_FORMATS = {"md": _as_markdown, "html": _as_html}
FORMATS = (*_EXACT_FORMATS, *_READING_FORMATS)
MEDIA_TYPES = {"json": "application/json", "jsonl": "application/jsonl", "md": "text/markdown", "html": "text/html"}


def redactor_for(kind: str, redact: bool | None) -> Redactor | None:
    """Make a redactor for one session's export, if that is to be masked.

    With `redact`, what names a person is masked too. Unless told, an export for reading has only its secrets masked.
    """
    if redact is None:
        return Redactor() if kind in _READING_FORMATS else None
    return PersonalRedactor() if redact else None


def export_session(daemon: Connection, session_id: str, kind: str, redactor: Redactor | None) -> Iterator[str]:
    """Export a session, as it is at this moment, in one of `FORMATS`. The text comes in pieces."""
    description = daemon.call("session.describe", session=session_id)
    entry = description["session"]

    def lines(only: str | None) -> Iterator[Any]:
        return steps.iterate(steps.log_lines(session_id, through=description["seq"], only=only), daemon.call)

    if redactor:
        for line in lines(None):
            redactor.learn(line)
    if kind in _READING_FORMATS:
        shown_entry = entry | {"cwd": description["cwd"], "model": description["model"]}
        return _READING_FORMATS[kind](Conversation(shown_entry, lambda: lines("messages"), redactor))
    if redactor:
        return _EXACT_FORMATS[kind](redactor.redact(entry), lambda only: map(redactor.redact, lines(only)))
    return _EXACT_FORMATS[kind](entry, lines)
