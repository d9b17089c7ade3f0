"""Turning a piece of a response, as an SDK's `model_dump` gives it, into what the same API takes in a request.

A dump has either a null for each field that is not set, or no nulls at all. A request may have only some nulls, and
must have others.
"""

from typing import Any

from ....protocol.jsontext import Object, is_array, is_object

# These hold a caller's or a model's own JSON, in which every name and null stays.
_OWN_JSON = frozenset(("input", "arguments", "parameters", "input_schema", "output_schema", "schema", "env", "headers"))
# The SDKs' names for fields that are keywords in Python.
_KEYWORDS = {"async_": "async", "from_": "from", "schema_": "schema"}
_ONLY_IN_RESPONSES = frozenset(("parsed", "parsed_arguments", "parsed_output", "created_by"))
_DOCUMENT_CITATIONS = ("char_location", "page_location", "content_block_location")
# By an object's type, the fields that it must have, even as null.
_REQUIRED = {
    **dict.fromkeys(_DOCUMENT_CITATIONS, ("document_title",)),
    "web_search_result_location": ("title",),
    "search_result_location": ("title",),
    "code_interpreter_call": ("code", "outputs"),
    "image_generation_call": ("result",),
    "image_result": ("caption", "thumbnail_url"),
    "double_click": ("keys",),
}


def for_request(fields: Object) -> Object:
    """Return a copy of a block or an item that a request can have."""
    kind = str(fields.get("type"))
    kept = {
        _KEYWORDS.get(name, name): value
        for name, value in fields.items()
        if value is not None and name not in _ONLY_IN_RESPONSES
    }
    if kind in _DOCUMENT_CITATIONS:
        kept.pop("file_id", None)
    converted = {name: value if name in _OWN_JSON else _converted(value) for name, value in kept.items()}
    if kind == "image_generation_call" and is_object(converted.get("error")):
        converted["error"] = {"code": None, "param": None, **converted["error"]}
    if is_array(converted.get("tools")):
        converted["tools"] = [_tool_definition(tool) for tool in converted["tools"]]
    return converted | {name: None for name in _REQUIRED.get(kind, ()) if name not in converted}


def _tool_definition(tool: Any) -> Any:
    is_function = is_object(tool) and tool.get("type") == "function"
    return {"parameters": None, "strict": None, **tool} if is_function else tool


def _converted(value: Any) -> Any:
    if is_object(value):
        return for_request(value)
    if is_array(value):
        return [_converted(item) for item in value]
    return value
