"""The OpenAPI document, made from the methods' declarations."""

import inspect
from functools import cache

import msgspec

from ....protocol import VERSION
from ....protocol.jsontext import Object
from ....protocol.methods.compaction import Compact
from ...display.exports import MEDIA_TYPES
from ..exchange import ERROR_STATUSES
from .routes import ENDPOINTS, Endpoint

_STRING: Object = {"type": "string"}
_SESSION_IN_PATH: Object = {
    "name": "session",
    "in": "path",
    "required": True,
    "schema": _STRING,
    "description": "An id or a key.",
}
_ERROR_KINDS = [*ERROR_STATUSES, "unauthorized", "forbidden"]
_ERROR_REASONS = ["no_daemon", "disconnected", "hung", "timed_out", "unknown_method"]
_REFERENCE = "#/components/schemas/{name}"


@cache
def document() -> Object:
    result_types = [endpoint.method.returns for endpoint in ENDPOINTS]
    result_schemas, schemas = msgspec.json.schema_components(result_types, ref_template=_REFERENCE)
    paths: Object = {}
    for endpoint, result_schema in zip(ENDPOINTS, result_schemas, strict=True):
        # The parameters are written into the operation, and only the types within them are components.
        _, components = msgspec.json.schema_components([endpoint.method.params], ref_template=_REFERENCE)
        params_schema = components.pop(endpoint.method.params.__name__)
        schemas |= components
        operations = paths.setdefault(endpoint.path, {})
        operations[endpoint.verb.lower()] = _method_operation(endpoint, params_schema, result_schema)
    refusal = _object_schema(error=_object_schema(kind={"enum": _ERROR_KINDS}, message=_STRING))
    refusal["properties"]["error"]["properties"]["reason"] = {"enum": _ERROR_REASONS}
    return {
        "openapi": "3.1.0",
        "info": {"title": "sessiond", "version": VERSION},
        "security": [{"token": []}],
        "paths": paths | _other_paths(),
        "components": {
            "schemas": schemas,
            "responses": {"Refused": {"description": "It was refused.", "content": _json_content(refusal)}},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _method_operation(endpoint: Endpoint, params_schema: Object, result_schema: Object) -> Object:
    """Describe an endpoint that calls a socket method."""
    method = endpoint.method
    properties: Object = dict(params_schema["properties"])
    parameters: list[Object] = []
    if "{session}" in endpoint.path:
        del properties["session"]
        parameters.append(_SESSION_IN_PATH)
    required = [name for name in params_schema["required"] if name in properties]
    if endpoint.verb == "GET":
        parameters += [_query_parameter(name, schema, name in required) for name, schema in properties.items()]

    summary = inspect.getdoc(method.params) or ""
    operation = _operation(_operation_id(endpoint), summary, method.result, _json_content(result_schema), parameters)
    operation["tags"] = [method.name.partition(".")[0]]
    if endpoint.verb == "POST":
        # A compaction's settings can each be a parameter of its own.
        takes_others = method.params is Compact
        body = {"type": "object", "properties": properties, "required": required, "additionalProperties": takes_others}
        operation["requestBody"] = {"required": bool(required), "content": _json_content(body)}
    return operation


def _operation_id(endpoint: Endpoint) -> str:
    """Name an operation after its method. A shortcut's name begins with its verb, so that each is unique."""
    name = endpoint.method.name.replace(".", "_")
    is_shortcut = endpoint.verb != "POST" or endpoint.path != f"/api/{endpoint.method.name}"
    return f"{endpoint.verb.lower()}_{name}" if is_shortcut else name


def _other_paths() -> Object:
    """Describe the routes that are not a socket method."""
    progress = _object_schema(done={"type": "integer"}, total={"type": ["integer", "null"]})
    health = _object_schema(
        status={"const": "ok"},
        version=_STRING,
        problems={"type": "array", "items": _STRING},
        rebuild={"anyOf": [progress, {"type": "null"}]},
    )
    operations = {
        "/api/health": _operation("health", "Whether the daemon answers.", "It does.", _json_content(health), []),
        "/api/openapi.json": _operation("openapi", "This description.", "OpenAPI 3.1", _json_content({}), []),
        "/api/events": _operation(
            "events",
            "Each new log line, of one session or of all. For one, `after` or Last-Event-ID says where to go on.",
            "Server-sent events, each `{session, line}`",
            {"text/event-stream": {}},
            [_query_parameter("session", _STRING), _query_parameter("after", {"type": "integer", "minimum": 0})],
        ),
        "/api/sessions/{session}/export": _operation(
            "export",
            "A session as a file. `redact` masks secrets, home paths and e-mail addresses. Unless it is given,"
            " md and html have only their secrets masked.",
            "The file",
            {media_type: {} for media_type in MEDIA_TYPES.values()},
            [
                _SESSION_IN_PATH,
                _query_parameter("format", {"enum": list(MEDIA_TYPES)}),
                _query_parameter("redact", {"type": "boolean"}),
            ],
        ),
    }
    return {path: {"get": operation} for path, operation in operations.items()}


def _operation(name: str, summary: str, result: str, content: Object, parameters: list[Object]) -> Object:
    return {
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "responses": {
            "200": {"description": result, "content": content},
            "default": {"$ref": "#/components/responses/Refused"},
        },
    }


def _query_parameter(name: str, schema: Object, is_required: bool = False) -> Object:
    return {"name": name, "in": "query", "required": is_required, "schema": schema}


def _object_schema(**properties: Object) -> Object:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json_content(schema: Object) -> Object:
    return {"application/json": {"schema": schema}}
