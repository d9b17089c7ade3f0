"""The handlers of the routes under /api."""

from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from anyio import to_thread
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ....protocol.errors import Invalid, NotFound, suggestion
from ....protocol.methods.registry import METHODS
from ...display import exports
from ...transport.health import running_status, status_timeout
from ..exchange import (
    MAX_DIGITS,
    NoSuchMethod,
    body_of,
    client_of,
    json_response,
    parse_params,
    query_text,
    shared_check,
)
from . import openapi, streams
from .routes import ENDPOINTS, OFFERED_METHODS, Endpoint

# So many pieces of an export's text are sent together.
_PIECES_IN_A_CHUNK = 1000
_HEALTH_SECONDS = 5


async def _call_method(endpoint: Endpoint, request: Request) -> Response:
    if endpoint.verb != "POST":
        return await run_in_threadpool(_call_daemon, endpoint, request, b"")
    if request.query_params:
        raise Invalid("a POST takes its parameters as a JSON object in the body, and none in the query")
    # A ping must not wait behind long calls, or a remote client would take a busy daemon for a hung one.
    threads = request.app.state.ping_threads if endpoint.method.name == "daemon.ping" else None
    async with body_of(request) as body:
        return await to_thread.run_sync(_call_daemon, endpoint, request, body, limiter=threads)


def _call_daemon(endpoint: Endpoint, request: Request, body: bytes) -> Response:
    params = parse_params(body) if endpoint.verb == "POST" else _params_from_query(request, endpoint)
    if "client" in endpoint.method.params.__struct_fields__ and params.get("client") is None:
        params["client"] = "http"
    params |= request.path_params
    return json_response(client_of(request).call(endpoint.method.name, **params))


def _params_from_query(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    """Convert the query's parameters to their declared types. The daemon refuses what will not convert."""
    types = {field.name: field.type for field in msgspec.structs.fields(endpoint.method.params)}
    params: dict[str, Any] = {}
    for name in request.query_params:
        values = request.query_params.getlist(name)
        if len(values) > 1:
            params[name] = values
        else:
            params[name] = _convert(values[0], types.get(name, Any))
    return params


def _convert(text: str, declared_type: Any) -> str | int | bool:
    """Read text as a boolean or an integer, unless its type takes it as it is."""
    with suppress(msgspec.ValidationError):
        msgspec.convert(text, declared_type)
        return text
    if text in ("true", "false"):
        return text == "true"
    if text.removeprefix("-").isdecimal() and len(text) <= MAX_DIGITS:
        return int(text)
    return text


def _export(request: Request) -> Response:
    client = client_of(request)
    format_name = query_text(request, "format") or "json"
    if format_name not in exports.FORMATS:
        raise Invalid(f"format: expected one of {', '.join(exports.FORMATS)}")
    session_id = client.session_get(request.path_params["session"])["id"]
    redact = query_text(request, "redact")
    if redact not in (None, "true", "false"):
        raise Invalid("redact: expected true or false")
    redactor = exports.redactor_for(format_name, None if redact is None else redact == "true")

    def chunks() -> Iterator[str]:
        with closing(client.pool.open()) as daemon:
            text = exports.export_session(daemon, session_id, format_name, redactor)
            while pieces := list(islice(text, _PIECES_IN_A_CHUNK)):
                yield "".join(pieces)

    disposition = {"Content-Disposition": f'attachment; filename="{session_id}.{format_name}"'}
    return StreamingResponse(chunks(), headers=disposition, media_type=exports.MEDIA_TYPES[format_name])


async def _health(request: Request) -> Response:
    timeout = status_timeout(client_of(request).pool.address, _HEALTH_SECONDS)
    status = await shared_check(request, running_status, timeout)
    return json_response(
        {"status": "ok", "version": status["version"], "problems": status["problems"], "rebuild": status.get("rebuild")}
    )


def _openapi(_request: Request) -> Response:
    return json_response(openapi.document())


def _unknown_route(request: Request) -> Response:
    """Refuse an address that no other route has, and say why."""
    name: str = request.path_params["name"]
    if name in OFFERED_METHODS:
        raise HTTPException(405, f"{name} takes a POST", {"Allow": "POST"})
    if name not in METHODS:
        hint = suggestion(name[:80], list(OFFERED_METHODS)) or "; /api/openapi.json lists them"
        raise NoSuchMethod(f"there is no route {request.method} /api/{name[:80]}{hint}")
    if METHODS[name].local:
        raise NotFound(f"{name} takes a path or acts on the host, so only the socket has it")
    raise NotFound(f"{name} needs a connection of its own; GET /api/events streams events")


ROUTES = [
    Route("/api/health", _health),
    Route("/api/openapi.json", _openapi),
    Route("/api/events", streams.events),
    Route("/api/subscription", streams.subscription, methods=["POST"]),
    Route("/api/sessions/{session}/export", _export),
    *(Route(endpoint.path, partial(_call_method, endpoint), methods=[endpoint.verb]) for endpoint in ENDPOINTS),
    Route("/api/{name:path}", _unknown_route, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
]
