"""The templates, for the dashboard and for a session exported as one file."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ....protocol import VERSION
from ....protocol.agents import AGENTS
from ...display import phrases
from ...display.text import harmless
from .markup import markdown, typed
from .turns import turns

STATIC = Path(__file__).parents[1] / "static"
# Characters of one text, and parts of one message. The page links to the rest.
_MOST_SHOWN, _MOST_PARTS = 20_000, 20


def _shown(value: object) -> object:
    """Every value on its way into a page. Escaping comes after this."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return harmless(value)
    return "" if value is None else value


def url(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def _name(entry: Any) -> str:
    return phrases.titled(entry, entry["key"] or entry["id"])


def _agent(name: str | None) -> str | None:
    return AGENTS[name].label if name in AGENTS else name


def _indented(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS: dict[str, Any] = {
    "markdown": markdown,
    "typed": typed,
    "turns": turns,
    "name": _name,
    "agent": _agent,
    "indented": _indented,
    "number": "{:,}".format,
    **{name: getattr(phrases, name) for name in ("ago", "until", "local", "counted", "size", "clipped", "shown_path")},
}
_ENVIRONMENT.filters.update(_FILTERS)  # pyright: ignore[reportUnknownMemberType]
_GLOBALS: dict[str, Any] = {"url": url, "version": VERSION, "most_shown": _MOST_SHOWN, "most_parts": _MOST_PARTS}
_ENVIRONMENT.globals.update(_GLOBALS)  # pyright: ignore[reportUnknownMemberType]

# What a page that loads nothing else has in it, and the policy that allows only that.
_STYLE = "".join((STATIC / name).read_text("utf-8") for name in ("base.css", "conversation.css"))
ALONE_POLICY = (
    f"default-src 'none'; style-src 'sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}';"
    " img-src data:; base-uri 'none'"
)


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(values, style=Markup(_STYLE))


def as_html(entry: Any, lines: Callable[[str | None], Iterable[Any]]) -> Iterator[str]:
    return _ENVIRONMENT.get_template("export.html").generate(
        entry=entry, messages=lines("messages"), style=Markup(_STYLE), policy=f"{ALONE_POLICY}; form-action 'none'"
    )
