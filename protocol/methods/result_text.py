"""A method's result in words, generated from its type for the docs, the clients' docstrings and OpenAPI."""

from functools import cache
from types import NoneType
from typing import Any, get_args, get_origin, is_typeddict

from ..results.sessions import Entry


@cache
def describe_result(result: type) -> str:
    """Describe a result's fields, and then those of each type within it. The text has no closing full stop.

    For example: "`{days: [Day]}`. `Day` is `{start, sessions}`". `Entry` is only named, since most methods have it.
    """
    if result is Entry:
        return "an `Entry`"
    sentences = [_describe_type(result)]
    for nested in dict.fromkeys(_types_within(result)):
        sentences.append(f"`{nested.__name__}` is {_describe_type(nested)}")
    return " ".join(sentences).removesuffix(".")


def _describe_type(result: Any) -> str:
    """List a TypedDict's fields, followed by what its docstring says after the first paragraph."""
    fields = [_describe_field(result, name) for name in _own_fields(result)]
    if _extends_entry(result):
        fields.insert(0, "...Entry")
    _summary, _, details = (result.__doc__ or "").partition("\n\n")
    return " ".join(["`{" + ", ".join(fields) + "}`.", *details.split()])


def _extends_entry(result: type) -> bool:
    return Entry.__annotations__.keys() <= result.__annotations__.keys()


def _own_fields(result: type) -> list[str]:
    """The names of a TypedDict's fields, without those that it has from `Entry`."""
    inherited = Entry.__annotations__ if _extends_entry(result) else {}
    return [name for name in result.__annotations__ if name not in inherited]


def _describe_field(result: Any, name: str) -> str:
    """Give a field's name, and its type if that has fields of its own."""
    label = f"{name}?" if name in result.__optional_keys__ else name
    hint = result.__annotations__[name]
    nested = _typed_dict_in(hint)
    if nested is None:
        return label
    if get_origin(hint) is list:
        return f"{label}: [{nested.__name__}]"
    if NoneType in get_args(hint):
        return f"{label}: {nested.__name__} or null"
    return f"{label}: {nested.__name__}"


def _typed_dict_in(hint: Any) -> type | None:
    """Find the TypedDict in a hint such as `Day`, `list[Day]` or `Day | None`."""
    for candidate in (hint, *get_args(hint)):
        if is_typeddict(candidate):
            return candidate
    return None


def _types_within(result: type) -> list[type]:
    """List the TypedDicts that a result holds at any depth, other than `Entry`."""
    found: list[type] = []
    for name in _own_fields(result):
        nested = _typed_dict_in(result.__annotations__[name])
        if nested is not None and nested is not Entry:
            found += [nested, *_types_within(nested)]
    return found
