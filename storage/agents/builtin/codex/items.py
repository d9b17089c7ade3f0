"""Converting Codex's response items, which are what its model is sent, into our parts and tool calls."""

import re
from typing import NamedTuple

from .....protocol.jsontext import Object, dumps, is_object
from .....state.log.normalization import normalized_part, parsed_arguments
from ...fields import as_object, as_objects, as_text
from ...parts import parts_in, text_in

_EXIT_CODE = re.compile(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)$")
_OUTPUT_HEADER_CHARACTERS = 300


class ToolOutput(NamedTuple):
    """What a tool gave back."""

    parts: list[Object]
    is_error: bool


def converted_parts(content: object) -> list[Object]:
    return [_converted_part(part) for part in parts_in(content)]


def _converted_part(part: Object) -> Object:
    if part.get("type") == "input_image":
        return {"type": "image_url", "image_url": {"url": part.get("image_url")}}
    part = normalized_part(part)
    if part.get("type") == "text":
        return {"type": "text", "text": part.get("text")}
    return part


def reasoning_parts(item: Object) -> list[Object]:
    thoughts = [text_in(part) for part in as_objects(item.get("summary")) + as_objects(item.get("content"))]
    return [{"type": "reasoning", "text": thought} for thought in thoughts if thought]


def tool_call_of(item: Object, kind: str) -> Object:
    # Each kind of call has its arguments in another field.
    arguments = item.get("arguments", item.get("input", item.get("action", {})))
    call = {
        "id": as_text(item.get("call_id") or item.get("id")),
        "name": as_text(item.get("name")) or kind.removesuffix("_call"),
        "arguments": parsed_arguments(arguments),
    }
    if namespace := as_text(item.get("namespace")):
        call["namespace"] = namespace
    return call


def tool_output_of(item: Object) -> ToolOutput:
    """Read an output in any of its forms: JSON with metadata, text under a header, or an object with `success`."""
    output = item.get("output", item.get("tools"))
    envelope = as_object(parsed_arguments(output))
    if is_object(envelope.get("metadata")) and isinstance(envelope.get("output"), str):
        return ToolOutput(converted_parts(envelope["output"]), bool(envelope["metadata"].get("exit_code")))
    if is_object(output):
        content = output.get("content", dumps(output).decode())
        return ToolOutput(converted_parts(content), output.get("success") is False)
    header, _, _ = as_text(output)[:_OUTPUT_HEADER_CHARACTERS].partition("\nOutput:")
    exit_code = _EXIT_CODE.search(header)
    return ToolOutput(converted_parts(output), exit_code is not None and int(exit_code[1]) != 0)
