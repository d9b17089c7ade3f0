"""What is around every page: the navigation, and the sidebar of sessions."""

from functools import cache
from typing import Any, get_args
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ....protocol.agents import AGENTS
from ....protocol.errors import SessiondError
from ....protocol.results.sessions import Entry, Status
from ...blocking import Client
from ..exchange import client_of, query_text
from .renderer import render

FILTER_COOKIE = "sessiond-filter"
_STATES = get_args(Status)
_SIDEBAR_SESSIONS = 60
_MAX_FLAG_COUNT = 99


def page(request: Request, template: str, status_code: int = 200, **values: Any) -> Response:
    """Render a template that extends the frame. If the daemon gives no sidebar, the status is 503."""
    try:
        sidebar = _sidebar(request)
    except SessiondError:
        sidebar = None
        status_code = 503

    @cache
    def entry_of(session_id: str) -> Entry | None:
        try:
            return client_of(request).session_get(session_id)
        except SessiondError:
            return None

    defaults = {
        "sidebar": sidebar,
        "states": _STATES,
        "agents": AGENTS,
        "entry_of": entry_of,
        "query": "",
        "path": request.url.path,
        "current": query_text(request, "current"),
    }
    return HTMLResponse(render(template, **(defaults | values)), status_code)


def frame_only(request: Request) -> Response:
    """Render the frame with no content, for a page whose own content has not changed."""
    return page(request, "frame.html", path=query_text(request, "path") or "")


def _sidebar(request: Request) -> dict[str, Any]:
    client = client_of(request)
    filters = dict(parse_qsl(request.cookies.get(FILTER_COOKIE, "")))
    status: Any = filters["status"] if filters.get("status") in _STATES else None
    agent = filters["agent"] if filters.get("agent") in AGENTS else None
    listed = client.session_list(status, agent=agent, limit=_SIDEBAR_SESSIONS, top_level=True, detail=True)
    return {**listed, "status": status, "agent": agent, "flags": _flag_count(client)}


def _flag_count(client: Client) -> str:
    """Count the open flags, as a badge shows them: "", "3" or "99+"."""
    listed = client.flag_list(limit=_MAX_FLAG_COUNT)
    count = str(len(listed["flags"])) if listed["flags"] else ""
    return f"{count}+" if listed["cursor"] else count
