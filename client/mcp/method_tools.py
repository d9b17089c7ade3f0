"""The methods about records, work and memory as tools, each made from its declaration."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, NamedTuple, cast, get_type_hints

from pydantic import Field

from ...protocol.methods import memory as memory_methods
from ...protocol.methods import records as records_methods
from ...protocol.methods.declaration import Method
from ...protocol.methods.registry import METHODS
from ...protocol.methods.sessions import Provenance
from ..asynchronous import AsyncClient
from ..calls import description_in
from ..display.text import json_text
from .quotation import PAGE_CHARACTERS, inert, page

_FIRST_PAGE = 20
_LONGEST_IN_A_LIST = 1500
_RECORDS = ("record_get", "record_list", "flag_list", "thread_list", "delegation_list", "assembly_list")
_READERS = (*_RECORDS, "session_brief", "session_checkpoints", "session_provenance", "memory_recall", "memory_list")


class Tool(NamedTuple):
    function: Callable[..., Awaitable[str]]
    only_reads: bool


def _cut(value: Any, width: int) -> Any:
    if isinstance(value, dict):
        given = {name: one for name, one in cast("dict[str, Any]", value).items() if one is not None}
        # A checkpoint's state is the caller's own JSON.
        return {name: one if name == "state" else _cut(one, width) for name, one in given.items()}
    if isinstance(value, list):
        return [_cut(one, width) for one in cast("list[Any]", value)]
    return f"{value[:width]}… ({len(value)} characters)" if isinstance(value, str) and len(value) > width else value


def _text(method: Method, result: Any) -> str:
    if method.params is records_methods.Brief:
        return inert(result["text"]) + (f"\nRecorded as {result['assembly']}." if "assembly" in result else "")
    whole = inert(json_text(_cut(result, PAGE_CHARACTERS)))
    return whole if len(whole) <= PAGE_CHARACTERS else inert(json_text(_cut(result, _LONGEST_IN_A_LIST)))


def _parameters(method: Method, left_out: tuple[str, ...]) -> Iterator[inspect.Parameter]:
    plain, annotated = get_type_hints(method.params), get_type_hints(method.params, include_extras=True)
    for one in inspect.signature(method.params).parameters.values():
        if one.name not in left_out:
            hint: Any = Annotated[plain[one.name], Field(description=description_in(annotated[one.name]))]
            yield one.replace(
                annotation=hint, default=_FIRST_PAGE if one.name == "limit" and one.default else one.default
            )


def _function(client: AsyncClient, method: Method, left_out: tuple[str, ...]) -> Callable[..., Awaitable[str]]:
    async def tool(**params: Any) -> str:
        if params.get("session") is not None:
            params["session"] = (await client.session_resolve(params["session"]))["id"]
        while len(text := _text(method, await client.call(method.name, **params))) > PAGE_CHARACTERS:
            if (params.get("limit") or 1) == 1:
                return page([text[:PAGE_CHARACTERS]], "The rest does not fit.")
            params["limit"] //= 2
        return page([text])

    function: Any = tool
    function.__name__, function.__doc__ = method.name.replace(".", "_"), inspect.getdoc(method.params)
    function.__signature__ = inspect.Signature(list(_parameters(method, left_out)), return_annotation=str)
    return tool


def tools(client: AsyncClient, read_only: bool) -> Iterator[Tool]:
    """A brief's `record` only writes down that it was read."""
    for method in METHODS.values():
        if _is_offered(method) and not (method.local or method.own_connection):
            function = _function(client, method, ("once", "record") if read_only else ("once",))
            if (only_reads := function.__name__ in _READERS) or not read_only:
                yield Tool(function, only_reads)


def _is_offered(method: Method) -> bool:
    features = (records_methods.__name__, memory_methods.__name__)
    return method.params.__module__ in features or method.params is Provenance
