"""The API's description, from the methods' declarations."""

import inspect
from functools import cache
from typing import Any

import msgspec

from ....protocol import VERSION
from ....protocol.jsontext import Object
from ....protocol.methods.compaction import Compact
from ...display.exports import MEDIA_TYPES
from ..exchange import STATUSES
from .routes import ENDPOINTS, Endpoint

_TEXT: Object = {"type": "string"}
_SESSION = {"name": "session", "in": "path", "required": True, "schema": _TEXT, "description": "An id or a key."}
_KINDS = [*STATUSES, "unauthorized", "forbidden"]


def _object(**properties: Object) -> Object:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(schema: Object) -> Object:
    return {"application/json": {"schema": schema}}


def _operation(name: str, summary: str, result: str, content: Object, parameters: list[Any]) -> Object:
    return {
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "responses": {
            "200": {"description": result, "content": content},
            "default": {"$ref": "#/components/responses/Refused"},
        },
    }


def _in_query(name: str, schema: Object, is_required: bool = False) -> Object:
    return {"name": name, "in": "query", "required": is_required, "schema": schema}


def _of_method(endpoint: Endpoint, params: Object, returns: Object) -> Object:
    method, has_session = endpoint.method, "{session}" in endpoint.path
    properties = {name: one for name, one in params["properties"].items() if not (has_session and name == "session")}
    required = [name for name in params["required"] if name in properties]
    name = method.name.replace(".", "_")
    name = (
        name if (endpoint.verb, endpoint.path) == ("POST", f"/api/{method.name}") else f"{endpoint.verb.lower()}_{name}"
    )
    operation = _operation(
        name, inspect.getdoc(method.params) or "", method.result, _json(returns), [_SESSION] * has_session
    ) | {"tags": [method.name.partition(".")[0]]}
    if endpoint.verb == "GET":
        operation["parameters"] += [_in_query(name, one, name in required) for name, one in properties.items()]
        return operation
    # A compaction's settings can each be a parameter of its own.
    takes_others = method.params is Compact
    body = {"type": "object", "properties": properties, "required": required, "additionalProperties": takes_others}
    return operation | {"requestBody": {"required": bool(required), "content": _json(body)}}


def _others() -> Object:
    health = _object(status={"const": "ok"}, version=_TEXT, problems={"type": "array", "items": _TEXT})
    formats = [_in_query("format", {"enum": list(MEDIA_TYPES)}), _in_query("redact", {"type": "boolean"})]
    following = [_in_query("session", _TEXT), _in_query("after", {"type": "integer", "minimum": 0})]
    operations = {
        "/api/health": _operation("health", "Whether the daemon answers.", "It does.", _json(health), []),
        "/api/openapi.json": _operation("openapi", "This description.", "OpenAPI 3.1", _json({}), []),
        "/api/events": _operation(
            "events",
            "Each new log line, of one session or of all. For one, `after` or Last-Event-ID goes on from a `seq`.",
            "Server-sent events, each `{session, line}`",
            {"text/event-stream": {}},
            following,
        ),
        "/api/sessions/{session}/export": _operation(
            "export",
            "A session as a file.",
            "The file",
            {kind: {} for kind in MEDIA_TYPES.values()},
            [_SESSION, *formats],
        ),
    }
    return {path: {"get": operation} for path, operation in operations.items()}


@cache
def document() -> Object:
    reference = "#/components/schemas/{name}"
    results, schemas = msgspec.json.schema_components([one.method.returns for one in ENDPOINTS], ref_template=reference)
    paths: Object = {}
    for endpoint, returns in zip(ENDPOINTS, results, strict=True):
        _, own = msgspec.json.schema_components([endpoint.method.params], ref_template=reference)
        params = own.pop(endpoint.method.params.__name__)
        schemas |= own
        paths.setdefault(endpoint.path, {})[endpoint.verb.lower()] = _of_method(endpoint, params, returns)
    refused = _object(error=_object(kind={"enum": _KINDS}, message=_TEXT))
    return {
        "openapi": "3.1.0",
        "info": {"title": "sessiond", "version": VERSION},
        "security": [{"token": []}],
        "paths": paths | _others(),
        "components": {
            "schemas": schemas,
            "responses": {"Refused": {"description": "It was refused.", "content": _json(refused)}},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
