"""What is around every page: the navigation, and the sidebar of sessions."""

from contextlib import suppress
from functools import cache
from typing import Any, get_args
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ....protocol.agents import AGENTS
from ....protocol.errors import SessiondError
from ....protocol.results.sessions import Entry, Status
from ..exchange import client_of, given
from .renderer import render

STATES = get_args(Status)
FILTER_COOKIE = "sessiond-filter"
_LISTED, _FLAGS_COUNTED = 60, 100


def _sidebar(request: Request) -> dict[str, Any]:
    chosen, client = dict(parse_qsl(request.cookies.get(FILTER_COOKIE, ""))), client_of(request)
    status: Any = chosen.get("status") if chosen.get("status") in STATES else None
    agent = chosen.get("agent") if chosen.get("agent") in AGENTS else None
    listed = client.session_list(status, agent=agent, limit=_LISTED, top_level=True, detail=True)
    flags = client.flag_list(limit=_FLAGS_COUNTED - 1)
    count = f"{len(flags['flags']) or ''}{'+' * bool(flags['cursor'])}"
    return {**listed, "status": status, "agent": agent, "flags": count}


def page(request: Request, template: str, status_code: int = 200, **values: Any) -> Response:
    sidebar = None
    with suppress(SessiondError):
        sidebar = _sidebar(request)

    @cache
    def entry_of(session_id: str) -> Entry | None:
        with suppress(SessiondError):
            return client_of(request).session_get(session_id)
        return None

    shared = {"sidebar": sidebar, "states": STATES, "agents": AGENTS, "entry_of": entry_of, "query": ""}
    shared |= {"path": request.url.path, "current": given(request, "current")}
    return HTMLResponse(render(template, **shared | values), status_code if sidebar else 503)


def only_frame(request: Request) -> Response:
    return page(request, "frame.html", path=given(request, "path") or "")
