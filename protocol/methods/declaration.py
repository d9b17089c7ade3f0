"""How a socket method is declared, once for the daemon, the clients, MCP and the docs."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, get_args

from msgspec import Meta, Struct

from ..limits import KEY_CHARACTERS, LIST_ITEMS, MAP_ITEMS, NAME_CHARACTERS, PATH_CHARACTERS, TEXT_CHARACTERS
from .result_text import describe_result

R_co = TypeVar("R_co", covariant=True)


class Params(Struct, Generic[R_co], frozen=True, forbid_unknown_fields=True):
    """The base of each method's parameters. Its type argument is what the method returns."""


class Method(NamedTuple):
    """A method of the socket: its name on the wire, its types, and how it may be called."""

    name: str
    params: type[Params[Any]]
    returns: type
    # It takes a path or acts on the host, so a gateway to other machines must leave it out.
    local: bool
    # Sending it again does no harm, in itself or by its `once`.
    repeatable: bool
    # It is about the connection that it comes over.
    own_connection: bool

    @property
    def result(self) -> str:
        """What it returns, in Markdown that can follow "Returns"."""
        return describe_result(self.returns)


METHODS: dict[str, Method] = {}
P = TypeVar("P", bound=Params[Any])


def declared(
    name: str, *, local: bool = False, repeatable: bool = True, own_connection: bool = False
) -> Callable[[type[P]], type[P]]:
    """Make a decorator that lists a class of parameters in `METHODS`. The class's docstring describes the method."""

    def declare(params: type[P]) -> type[P]:
        (returns,) = get_args(vars(params)["__orig_bases__"][0])
        METHODS[name] = Method(name, params, returns, local, repeatable, own_connection)
        return params

    return declare


def doc(description: str) -> Meta:
    """Make the annotation that describes a parameter."""
    return Meta(description=description)


def at_most(length: int) -> Meta:
    """Make the annotation that limits a string, a list or a map. Every one in a method's parameters has a limit."""
    return Meta(max_length=length)


# The types of parameters that several features share.
ShortText = Annotated[str, at_most(NAME_CHARACTERS)]
PathText = Annotated[str, at_most(PATH_CHARACTERS)]
# Its values have only the limits of a request.
Fields = Annotated[dict[ShortText, Any], at_most(MAP_ITEMS)]
NOT_BLANK = r"\S"
Count = Annotated[int, Meta(ge=0, le=2**62)]
Name = Annotated[str, Meta(min_length=1, max_length=KEY_CHARACTERS, description="An id or a key.")]
Query = Annotated[str, at_most(TEXT_CHARACTERS), doc("Any text. See [Search and recall](search.md).")]
Limit = Annotated[int, Meta(ge=1, le=10_000)]
Once = Annotated[
    Annotated[str, Meta(min_length=1, max_length=100)] | None,
    doc("A token of the caller's. A request that comes again with it is answered, and not carried out."),
]
Progress = Annotated[bool, doc("Send `progress` notifications, `{done, total}` in bytes.")]
LiveSpans = Annotated[
    Annotated[list[tuple[Count, Count]], at_most(LIST_ITEMS)] | None,
    doc("Spans of `seq`, `[first, last]`: exactly the messages in them are live from now on."),
]
Id = Annotated[str, Meta(min_length=1, max_length=100, description="As it was returned when it was added.")]
Label = Annotated[str, Meta(pattern=NOT_BLANK, max_length=200)]
Text = Annotated[str, Meta(pattern=NOT_BLANK, max_length=TEXT_CHARACTERS)]
PageSize = Annotated[Limit, doc("The size of a page.")]
Cursor = Annotated[ShortText | None, doc("From the page before.")]
_SomePath = Annotated[str, Meta(min_length=1, max_length=PATH_CHARACTERS)]
ProjectFilter = Annotated[
    _SomePath | None, doc("Only in this [project](finding.md#projects): any folder of it, or its main folder's name.")
]
BranchFilter = Annotated[
    Annotated[str, Meta(min_length=1, max_length=NAME_CHARACTERS)] | None,
    doc("Only sessions that were on this git branch."),
]
FileFilter = Annotated[
    _SomePath | None,
    doc("Only sessions that changed this file, or any in this folder. A relative path is a file's end."),
]
CommitFilter = Annotated[
    Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{4,}\Z", max_length=64)] | None,
    doc("Only sessions that made this commit: 4 to 64 digits of its hash."),
]
Folders = Annotated[
    Annotated[list[PathText], at_most(100_000)] | None,
    doc("Keep to the sessions in these [folders](mcp.md#on-the-socket)."),
]
