"""The routes under /api."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ....protocol import jsontext
from ....protocol.errors import Invalid, NotFound, suggestion
from ....protocol.methods.registry import METHODS
from ...display import exports
from ..exchange import body_of, client_of, given
from . import openapi, streams
from .routes import CALLABLE, ENDPOINTS, Endpoint


def as_json(value: Any, status: int = 200) -> Response:
    return Response(jsontext.dumps(value) + b"\n", status, media_type="application/json")


def _from_query(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    """Each as the type that it is declared with. What will not convert goes as it is, for the daemon to refuse."""
    types = {field.name: field.type for field in msgspec.structs.fields(endpoint.method.params)}
    params: dict[str, Any] = {}
    for name in request.query_params:
        values = request.query_params.getlist(name)
        params[name] = value = values if len(values) > 1 else values[0]
        try:
            msgspec.convert(value, types.get(name, Any))
        except msgspec.ValidationError:
            params[name] = next(_readings(values[0]), value) if len(values) == 1 else value
    return params


def _readings(text: str) -> Iterator[int | bool]:
    if text in ("true", "false"):
        yield text == "true"
    elif text.removeprefix("-").isdecimal() and len(text) < 19:
        yield int(text)


async def _call(endpoint: Endpoint, request: Request) -> Response:
    if endpoint.verb == "POST" and request.query_params:
        raise Invalid("a POST takes its parameters as a JSON object in the body, and none in the query")
    body = await body_of(request) if endpoint.verb == "POST" else b""

    def call() -> Response:
        params = jsontext.loads(body) if body.strip() else _from_query(request, endpoint)
        if not jsontext.is_object(params):
            raise Invalid("the body must be a JSON object, with the parameters by name")
        jsontext.check_nesting(params)
        if "client" in endpoint.method.params.__struct_fields__:
            params.setdefault("client", "http")
        return as_json(client_of(request).call(endpoint.method.name, **params | request.path_params))

    return await run_in_threadpool(call)


def _export(request: Request) -> Response:
    if (kind := given(request, "format") or "json") not in exports.FORMATS:
        raise Invalid(f"format: expected one of {', '.join(exports.FORMATS)}")
    session_id = client_of(request).session_get(request.path_params["session"])["id"]
    is_redacted = given(request, "redact")
    if is_redacted not in (None, "true", "false"):
        raise Invalid("redact: expected true or false")

    def chunks() -> Iterator[str]:
        with closing(client_of(request).pool.open()) as daemon:
            text = exports.text_of(daemon, session_id, kind, is_redacted == "true")
            while some := list(islice(text, 1000)):
                yield "".join(some)

    disposition = {"Content-Disposition": f'attachment; filename="{session_id}.{kind}"'}
    return StreamingResponse(chunks(), headers=disposition, media_type=exports.MEDIA_TYPES[kind])


def _health(request: Request) -> Response:
    status = client_of(request).daemon_status()
    return as_json({"status": "ok", "version": status["version"], "problems": status["problems"]})


def _description(_request: Request) -> Response:
    return as_json(openapi.document())


def _unknown(request: Request) -> Response:
    name: str = request.path_params["name"]
    if name in CALLABLE:
        raise HTTPException(405, f"{name} takes a POST", {"Allow": "POST"})
    if name not in METHODS:
        near = suggestion(name[:80], list(CALLABLE)) or "; /api/openapi.json lists them"
        raise NotFound(f"there is no route {request.method} /api/{name[:80]}{near}")
    if METHODS[name].local:
        raise NotFound(f"{name} takes a path or acts on the host, so only the socket has it")
    raise NotFound(f"{name} needs a connection of its own; GET /api/events streams events")


ROUTES = [
    Route("/api/health", _health),
    Route("/api/openapi.json", _description),
    Route("/api/events", streams.events),
    Route("/api/sessions/{session}/export", _export),
    *(Route(one.path, partial(_call, one), methods=[one.verb]) for one in ENDPOINTS),
    Route("/api/{name:path}", _unknown, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
]
