"""Making and checking JSON by the types of the providers' SDKs."""

import collections.abc
import functools
import os
import types
import typing
from typing import get_args, get_origin

import pydantic
import typing_extensions
from typing_extensions import is_typeddict

_TEXTS = ("plain", "two words", "naïve 日本語", 'a "quote"\nand a line')
_MAX_DEPTH = 4


def options(kind):
    """The members of a union, without annotations, and without the open files that an SDK would read."""
    origin = get_origin(kind)
    if isinstance(kind, typing_extensions.TypeAliasType):
        return options(kind.__value__)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return options(get_args(kind)[0])
    if origin in (typing.Union, types.UnionType):
        return [option for member in get_args(kind) for option in options(member)]
    is_file = (origin or kind) in (typing.IO, os.PathLike)
    return [] if is_file else [kind]


def _is_model(kind):
    return isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)


@functools.cache
def fields_of(kind):
    """By name, each field's type and whether it is required."""
    if _is_model(kind):
        kind.model_rebuild()
        return {
            field.alias or name: (field.annotation, field.is_required()) for name, field in kind.model_fields.items()
        }
    hints = typing_extensions.get_type_hints(kind, include_extras=True)
    return {name: (hint, get_origin(hint) is typing.Required) for name, hint in hints.items()}


def type_name(kind):
    """The value of an object type's field `type`."""
    return get_args(options(fields_of(kind)["type"][0])[0])[0]


def _is_list(kind):
    origin = get_origin(kind)
    return origin in (list, collections.abc.Iterable, collections.abc.Sequence)


def example(kind, random, depth=0):
    """A random JSON value of this type."""
    kind = random.choice(options(kind))
    if is_typeddict(kind) or _is_model(kind):
        return {
            name: example(field, random, depth + 1)
            for name, (field, is_required) in fields_of(kind).items()
            if is_required or (depth < _MAX_DEPTH and random.random() < 0.5)
        }
    if _is_list(kind):
        count = random.randint(1, 2) if depth < 2 * _MAX_DEPTH else 0
        return [example(get_args(kind)[0], random, depth + 1) for _ in range(count)]
    if get_origin(kind) is typing.Literal:
        return random.choice(get_args(kind))
    if get_origin(kind) is dict:
        return {"key": example(get_args(kind)[1], random, depth + 1)}
    simple = {str: random.choice(_TEXTS), int: random.randint(1, 9), float: 0.5, bool: True, type(None): None}
    return simple.get(kind, {"any": [1, "json"]})


def conforms(value, kind):
    """Whether the value is of this request type, with every required field and no unknown one."""
    return any(_conforms(value, option) for option in options(kind))


def _conforms(value, kind):
    if is_typeddict(kind):
        fields = fields_of(kind)
        required = {name for name, (_, is_required) in fields.items() if is_required}
        has_its_fields = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return has_its_fields and all(conforms(item, fields[name][0]) for name, item in value.items())
    if _is_list(kind):
        return isinstance(value, list) and all(conforms(item, get_args(kind)[0]) for item in value)
    if get_origin(kind) is typing.Literal:
        return value in get_args(kind)
    return not _is_model(kind) and isinstance(value, get_origin(kind) or kind)


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
