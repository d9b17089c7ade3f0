"""The methods about records, work and memory as tools, each made from its declaration."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, Literal, NamedTuple, cast, get_type_hints

from pydantic import Field

from ...protocol.methods.declaration import Method
from ...protocol.methods.registry import METHODS
from ..asynchronous import AsyncClient
from ..calls import description_in
from ..display.text import json_text
from .quotation import PAGE_CHARACTERS, escape, page

# What a tool does to the store. "destroys" is a write that takes something away.
Effect = Literal["reads", "writes", "destroys"]
ToolFunction = Callable[..., Awaitable[str]]

# The methods that are offered, in the order in which they are listed. A tool's name has an underscore for the dot.
_OFFERED: dict[str, Effect] = {
    "record.add": "writes",
    "record.retract": "destroys",
    "record.get": "reads",
    "record.list": "reads",
    "task.update": "writes",
    "flag.list": "reads",
    "flag.review": "writes",
    "thread.set": "writes",
    "thread.list": "reads",
    "session.checkpoint": "writes",
    "session.checkpoints": "reads",
    "session.interrupt": "writes",
    "session.complete": "writes",
    # Its `record` only writes down that it was read, and a read-only server leaves even that out.
    "session.brief": "reads",
    "assembly.feedback": "writes",
    "assembly.list": "reads",
    "delegation.add": "writes",
    "delegation.update": "writes",
    "delegation.list": "reads",
    "memory.remember": "writes",
    "memory.recall": "reads",
    "memory.list": "reads",
    "memory.forget": "destroys",
    "session.provenance": "reads",
}
_DEFAULT_LIMIT = 20
# Each text in a result is cut to this, if the result does not fit in a page otherwise.
_CUT_TEXT_CHARACTERS = 1500


class Tool(NamedTuple):
    """A function to offer as a tool. Its name, signature and docstring are what the model sees."""

    function: ToolFunction
    effect: Effect


def method_tools(client: AsyncClient, read_only: bool) -> Iterator[Tool]:
    hidden_parameters = ("once", "record") if read_only else ("once",)
    for name, effect in _OFFERED.items():
        if effect == "reads" or not read_only:
            yield Tool(_tool_function(client, METHODS[name], hidden_parameters), effect)


def _tool_function(client: AsyncClient, method: Method, hidden_parameters: tuple[str, ...]) -> ToolFunction:
    async def tool(**params: Any) -> str:
        return await _call(client, method, params)

    function: Any = tool
    function.__name__ = method.name.replace(".", "_")
    function.__doc__ = inspect.getdoc(method.params)
    function.__signature__ = inspect.Signature(list(_parameters(method, hidden_parameters)), return_annotation=str)
    return tool


def _parameters(method: Method, hidden: tuple[str, ...]) -> Iterator[inspect.Parameter]:
    """Yield a method's parameters with pydantic's annotations in place of msgspec's."""
    plain_types = get_type_hints(method.params)
    annotated_types = get_type_hints(method.params, include_extras=True)
    for name, parameter in inspect.signature(method.params).parameters.items():
        if name in hidden:
            continue
        annotation: Any = Annotated[plain_types[name], Field(description=description_in(annotated_types[name]))]
        default = _DEFAULT_LIMIT if name == "limit" and parameter.default else parameter.default
        yield parameter.replace(annotation=annotation, default=default)


async def _call(client: AsyncClient, method: Method, params: dict[str, Any]) -> str:
    """Call a method and quote its result. While that is too long for a page, ask for half as many items."""
    if params.get("session") is not None:
        entry = await client.session_resolve(params["session"])
        params["session"] = entry["id"]
    while True:
        text = _result_text(method, await client.call(method.name, **params))
        if len(text) <= PAGE_CHARACTERS:
            return page([text])
        if params.get("limit") in (None, 0, 1):
            return page([text[:PAGE_CHARACTERS]], "The rest does not fit.")
        params["limit"] //= 2


def _result_text(method: Method, result: Any) -> str:
    if method.name == "session.brief":
        text = escape(result["text"])
        if "assembly" in result:
            text += f"\nRecorded as {result['assembly']}."
        return text
    text = escape(json_text(_abridge(result, PAGE_CHARACTERS)))
    if len(text) <= PAGE_CHARACTERS:
        return text
    return escape(json_text(_abridge(result, _CUT_TEXT_CHARACTERS)))


def _abridge(value: Any, width: int) -> Any:
    """Copy a result without its null fields, and with each text cut to `width` characters."""
    if isinstance(value, dict):
        fields = {name: field for name, field in cast("dict[str, Any]", value).items() if field is not None}
        # A checkpoint's state is the caller's own JSON.
        return {name: field if name == "state" else _abridge(field, width) for name, field in fields.items()}
    if isinstance(value, list):
        return [_abridge(item, width) for item in cast("list[Any]", value)]
    if isinstance(value, str) and len(value) > width:
        return f"{value[:width]}… ({len(value)} characters)"
    return value
