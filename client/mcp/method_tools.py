"""The methods about records, work and memory as tools, each made from its declaration."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, cast, get_type_hints

from pydantic import Field

from ...protocol.errors import Invalid
from ...protocol.methods.declaration import Method
from ...protocol.methods.registry import METHODS
from ..calls import description_in
from ..display.text import json_text
from .hits import masked_recall
from .impersonation import check_agent_name, check_no_marks_of_a_person, is_person
from .masking import Masker
from .quotation import PAGE_CHARACTERS, escape, page
from .scope import Scope
from .tool_table import MethodTool

ToolFunction = Callable[..., Awaitable[str]]

_DEFAULT_LIMIT = 20
# Each text in a result is cut to this, if the result does not fit in a page otherwise.
_CUT_TEXT_CHARACTERS = 1500
# What memory says that an item was told by.
_CLIENT = "mcp"
# The fields of results that hold a list of things to show.
_LISTS = ("records", "flags", "threads", "checkpoints", "assemblies", "delegations", "items", "turns")


class MethodTools:
    """The maker of the tools that each call one method."""

    def __init__(self, scope: Scope, masker: Masker) -> None:
        self._scope = scope
        self._masker = masker

    def function_of(self, tool: MethodTool) -> ToolFunction:
        """Make a tool's function. Its name, signature and docstring are what the model sees."""
        method = METHODS[tool.method]

        async def call(**params: Any) -> str:
            if tool.effect != "reads":
                await self._check_is_no_impersonation(method, params)
            return await self._call(method, params)

        function: Any = call
        function.__name__ = tool.name
        function.__doc__ = tool.description or inspect.getdoc(method.params)
        function.__signature__ = inspect.Signature(list(_parameters(method, tool.parameters)), return_annotation=str)
        return call

    async def _check_is_no_impersonation(self, method: Method, params: dict[str, Any]) -> None:
        check_no_marks_of_a_person(params)
        if method.name == "delegation.add":
            check_agent_name("by", params["by"])
            check_agent_name("to", params["to"])
        elif method.name == "delegation.update":
            delegation = await self._scope.call("delegation.get", id=params["id"])
            if is_person(delegation["to"]):
                raise Invalid("id: that task was given to the user, and this server cannot answer as the user")

    async def _call(self, method: Method, params: dict[str, Any]) -> str:
        """Call a method and quote its result. While that is too long for a page, ask for half as many items."""
        if params.get("session") is not None:
            entry = await self._scope.resolve(params["session"])
            params["session"] = entry["id"]
        if method.name == "memory.remember":
            params |= {"folder": str(self._scope.project.folder), "client": _CLIENT}
        while True:
            if method.name == "memory.recall":
                result = await masked_recall(self._scope, self._masker, params)
            else:
                result = await self._scope.call(method.name, **params)
            text = _result_text(method, await self._masked(method, result, params.get("session")))
            if len(text) <= PAGE_CHARACTERS:
                is_miss = method.name != "session.brief" and any(result.get(field) == [] for field in _LISTS)
                return page([text], self._scope.how_to_widen if is_miss else "")
            if params.get("limit") in (None, 0, 1):
                return page([text[:PAGE_CHARACTERS]], "The rest does not fit.")
            params["limit"] //= 2

    async def _masked(self, method: Method, result: Any, session_id: str | None) -> Any:
        """Mask a result, after reading each session that a part of it is from."""
        masker = self._masker
        if method.name == "session.brief":
            assert session_id
            await masker.read([session_id])
            return result | {"text": await masker.excerpt(result["text"], session_id)}

        field = next((field for field in _LISTS if isinstance(result.get(field), list)), None)
        items: list[Any] = result[field] if field else [result]
        sources = [_source_of(item) or session_id for item in items]
        await masker.read(filter(None, sources))
        masked = [await self._masked_item(item, source) for item, source in zip(items, sources, strict=True)]
        return await masker.whole(result | {field: masked} if field else masked[0])

    async def _masked_item(self, item: Any, session_id: str | None) -> Any:
        """Mask those of an item's texts that the daemon may have cut from a session."""
        if session_id is None:
            return item
        excerpts = {field: item[field] for field in _fields_with_excerpts(item)}
        return item | await self._masker.excerpt(excerpts, session_id)


def _source_of(item: Any) -> str | None:
    """Return the id of the session that an item's texts are from, if it says so."""
    if "source" in item:
        return item["source"]["session"]
    return item.get("child") or item.get("session")


def _fields_with_excerpts(item: Any) -> tuple[str, ...]:
    is_entry = "messageCount" in item
    is_turn = "through" in item
    is_subagent = bool(item.get("child"))
    is_learned = "source" in item and item["source"]["how"] == "learned"
    if is_entry:
        return ("title", "summary")
    if is_turn:
        return ("text",)
    if is_subagent:
        return ("task", "result")
    return ("content",) if is_learned or "todo_of" in item else ()


def _parameters(method: Method, names: tuple[str, ...]) -> Iterator[inspect.Parameter]:
    """Yield these of a method's parameters, with pydantic's annotations in place of msgspec's."""
    plain_types = get_type_hints(method.params)
    annotated_types = get_type_hints(method.params, include_extras=True)
    declared = inspect.signature(method.params).parameters
    for name in names:
        parameter = declared[name]
        description = _without_links(description_in(annotated_types[name]))
        annotation: Any = Annotated[plain_types[name], Field(description=description)]
        default = _DEFAULT_LIMIT if name == "limit" and parameter.default else parameter.default
        yield parameter.replace(annotation=annotation, default=default)


def _without_links(description: str) -> str:
    """Leave out a last sentence that points to a page of the docs, which a model cannot open."""
    return description.partition(" See [")[0]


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
