"""How a socket method is declared, once for the daemon, the clients, MCP and the docs."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, get_args

from msgspec import Meta, Struct

from ..limits import KEY_CHARACTERS

R_co = TypeVar("R_co", covariant=True)


class Params(Struct, Generic[R_co], frozen=True, forbid_unknown_fields=True):
    """Its type argument is what the method returns."""


class Method(NamedTuple):
    name: str
    params: type[Params[Any]]
    returns: type
    result: str
    # It takes a path or acts on the host, so a gateway to other machines must leave it out.
    local: bool
    # Sending it again does no harm, in itself or by its `once`.
    repeatable: bool
    # It is about the connection that it comes over.
    own_connection: bool


METHODS: dict[str, Method] = {}
P = TypeVar("P", bound=Params[Any])


def declared(
    name: str, result: str, *, local: bool = False, repeatable: bool = True, own_connection: bool = False
) -> Callable[[type[P]], type[P]]:
    def declare(params: type[P]) -> type[P]:
        (returns,) = get_args(vars(params)["__orig_bases__"][0])
        METHODS[name] = Method(name, params, returns, result, local, repeatable, own_connection)
        return params

    return declare


def doc(description: str) -> Meta:
    return Meta(description=description)


Count = Annotated[int, Meta(ge=0, le=2**62)]
Name = Annotated[str, Meta(min_length=1, max_length=KEY_CHARACTERS, description="An id or a key.")]
Query = Annotated[str, Meta(description="Any text. See [Search and recall](search.md).")]
Limit = Annotated[int, Meta(ge=1, le=10_000)]
Once = Annotated[
    Annotated[str, Meta(min_length=1, max_length=100)] | None,
    Meta(description="A token of the caller's. A request that comes again with it is answered, and not carried out."),
]
SOME_TEXT = r"\S"
Progress = Annotated[bool, Meta(description="Send `progress` notifications, `{done, total}` in bytes.")]
Kept = Annotated[
    list[tuple[Count, Count]] | None,
    Meta(description="Spans of `seq`, `[first, last]`: exactly the messages in them are live from now on."),
]
Id = Annotated[str, Meta(min_length=1, max_length=100, description="As it was returned when it was added.")]
Label = Annotated[str, Meta(pattern=SOME_TEXT, max_length=200)]
Text = Annotated[str, Meta(pattern=SOME_TEXT, max_length=65_536)]
PageSize = Annotated[Limit, doc("The size of a page.")]
Cursor = Annotated[str | None, doc("From the page before.")]
