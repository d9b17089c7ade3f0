"""The routes put together, and how a refusal is shown."""

import asyncio

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ...protocol.errors import SessiondError
from ..transport.connection import NoDaemon
from .api import endpoints, streams
from .exchange import STATUSES, Onlooker
from .pages import actions, boards, session
from .pages.frame import page
from .pages.renderer import STATIC


def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        kind, message = ("not_found", "there is no such page") if status == 404 else ("invalid", error.detail)
    else:
        assert isinstance(error, SessiondError)
        status, headers, kind, message = STATUSES[error.kind], None, error.kind, str(error)
        message += "; `sessions` starts one" * isinstance(error, NoDaemon)
    if request.url.path.startswith("/api/") or actions.wants_json(request):
        response = endpoints.as_json({"error": {"kind": kind, "message": message}}, status)
    else:
        response = page(request, "problem.html", status, kind=kind, message=message)
    response.headers.update(headers or {})
    return response


def build(stopping: asyncio.Event) -> Starlette:
    """Unguarded. The streams end when `stopping` is set."""
    app = Starlette(
        routes=[
            *(*endpoints.ROUTES, *boards.ROUTES, *session.ROUTES, *actions.ROUTES),
            Route("/changes", streams.changes),
            Mount("/static", StaticFiles(directory=STATIC)),
        ],
        exception_handlers={SessiondError: _refused, HTTPException: _refused},
    )
    app.state.client, app.state.stopping = Onlooker(), stopping
    return app
