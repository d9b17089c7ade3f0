"""The application: all the routes, and the response to an error."""

import asyncio

from anyio import CapacityLimiter
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...protocol.errors import SessiondError
from ..display import markdown_export as markdown_export  # Imported now, for the reason in `late_modules`.
from ..transport.connection import Disconnected, NoDaemon
from ..transport.timeouts import TimedOut
from . import metrics, probes, static_files
from .api import endpoints, streams
from .exchange import ERROR_STATUSES, NoSuchMethod, PassiveClient, json_response, wants_json
from .pages import actions, boards, session, usage
from .pages.frame import page
from .pages.renderer import load_templates

_PING_THREADS = 8


def build(stopping: asyncio.Event) -> Starlette:
    """Build the application, without authentication. Its streams end when `stopping` is set."""
    load_templates()
    app = Starlette(
        routes=[
            *endpoints.ROUTES,
            *probes.ROUTES,
            metrics.ROUTE,
            *boards.ROUTES,
            *usage.ROUTES,
            *session.ROUTES,
            *actions.ROUTES,
            Route("/changes", streams.changes),
            static_files.ROUTE,
        ],
        exception_handlers={SessiondError: _on_sessiond_error, HTTPException: _on_http_error},
    )
    app.state.client = PassiveClient()
    app.state.checks = {}
    app.state.ping_threads = CapacityLimiter(_PING_THREADS)
    app.state.pending_body_bytes = 0
    app.state.stopping = stopping
    return app


async def _on_sessiond_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, SessiondError)
    message = str(error)
    if isinstance(error, NoDaemon):
        message += "; `sessions` starts one"
    return await _error_response(request, ERROR_STATUSES[error.kind], error.kind, message, _reason_of(error))


def _reason_of(error: SessiondError) -> str | None:
    """Name what a remote client must tell from the daemon's own refusals, as to know whether it may send again."""
    match error:
        case NoDaemon():
            return "no_daemon"
        case Disconnected():
            return "disconnected"
        case TimedOut():
            return "hung" if error.is_hung else "timed_out"
        case NoSuchMethod():
            return "unknown_method"
        case _:
            return None


async def _on_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 404:
        response = await _error_response(request, 404, "not_found", "there is no such page")
    else:
        response = await _error_response(request, error.status_code, "invalid", error.detail)
    response.headers.update(error.headers or {})
    return response


async def _error_response(
    request: Request, status: int, kind: str, message: str, reason: str | None = None
) -> Response:
    """Return JSON to a program or a script, and a page to a person.

    JSON takes no thread, since all may be waiting for a hung daemon, which /api/health must still report.
    """
    if request.url.path.startswith("/api/") or wants_json(request):
        error = {"kind": kind, "message": message}
        if reason:
            error["reason"] = reason
        return json_response({"error": error}, status)
    return await run_in_threadpool(page, request, "problem.html", status, kind=kind, message=message)
