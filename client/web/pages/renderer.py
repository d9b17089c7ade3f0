"""Renders the templates, for the dashboard and for a session exported as one file."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ....protocol import VERSION
from ....protocol.agents import AGENTS
from ...display import phrases
from ...display.conversation import Conversation
from ...display.text import harmless
from ...display.turns import indented_json, turns
from .markup import markdown, user_text

STATIC = Path(__file__).parents[1] / "static"
# A page shows so many characters of one text, and parts of one message. It links to the rest.
_MAX_CHARACTERS = 20_000
_MAX_PARTS = 20


def _sanitize(value: object) -> object:
    """Make a value harmless on its way into a page. Jinja calls this for every value, and escapes the result."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return harmless(value)
    return "" if value is None else value


def with_query(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path


def _url(path: str, **params: object) -> str:
    """Make an address, leaving out the blank parameters."""
    query = urlencode({name: value for name, value in params.items() if value not in (None, "")})
    return with_query(path, query)


def _session_name(entry: Any) -> str:
    return phrases.session_title(entry, entry["key"] or entry["id"])


def _agent_label(name: str | None) -> str | None:
    return AGENTS[name].label if name in AGENTS else name


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    finalize=_sanitize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS: dict[str, Any] = {
    "cause": phrases.transition_cause,
    "markdown": markdown,
    "user_text": user_text,
    "turns": turns,
    "name": _session_name,
    "agent": _agent_label,
    "indented": indented_json,
    "number": "{:,}".format,
    "ago": phrases.ago,
    "until": phrases.until,
    "local": phrases.local_time,
    "counted": phrases.counted,
    "size": phrases.format_size,
    "clipped": phrases.clipped,
    "path_in_project": phrases.path_in_project,
    "shown_path": phrases.abbreviate_home,
}
_ENVIRONMENT.filters.update(_FILTERS)  # pyright: ignore[reportUnknownMemberType]
_GLOBALS: dict[str, Any] = {"url": _url, "version": VERSION, "max_characters": _MAX_CHARACTERS, "max_parts": _MAX_PARTS}
_ENVIRONMENT.globals.update(_GLOBALS)  # pyright: ignore[reportUnknownMemberType]

# An export and the login page load nothing else. They have this style in them, and a policy that allows only it.
_STYLE = "".join((STATIC / name).read_text("utf-8") for name in ("base.css", "conversation.css"))
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
STANDALONE_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; base-uri 'none'"


def load_templates() -> None:
    """Read every template now. One that was read after an upgrade would not fit the code that is running."""
    for name in _ENVIRONMENT.list_templates():
        _ENVIRONMENT.get_template(name)


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(values, style=Markup(_STYLE))


def as_html(conversation: Conversation) -> Iterator[str]:
    """Render a session as one HTML file, piece by piece."""
    policy = f"{STANDALONE_POLICY}; form-action 'none'"
    template = _ENVIRONMENT.get_template("export.html")
    return template.generate(conversation=conversation, style=Markup(_STYLE), policy=policy)
