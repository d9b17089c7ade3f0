"""Checking JSON against a type, with errors that name the field."""

import re
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from ...protocol.errors import Invalid
from ...protocol.times import parse_local_time

T = TypeVar("T")

_FIELD_PROBLEM = re.compile(r"Object (?P<what>missing required|contains unknown) field `(?P<name>.*)`", re.DOTALL)
_TOO_LONG = re.compile(r"Expected `(?P<type>\w+)` of length <= (?P<limit>\d+)")
_AT = " - at `$"
_AT_KEY = " - at `key` in `$"
# An error repeats only so much of what a caller sent.
_LONGEST_NAME = 80
_LONGEST_PROBLEM = 200


class BadField(Invalid):
    """An error in one field of a JSON value. `path` leads to it, as in `tool_calls[0].name`."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.path = path
        self.problem = problem

    @property
    def field(self) -> str:
        """The outermost name on the path."""
        return re.split(r"[.\[]", self.path)[0]

    def under(self, parent: str) -> "BadField":
        """The same error, with `parent` at the front of its path."""
        return BadField(f"{parent}.{self.path}".rstrip("."), self.problem)


def parse(value: Any, kind: type[T]) -> T:
    """Convert a JSON value to this type. Raises `BadField` if it does not fit."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise _reworded(error, kind) from None


def _reworded(error: msgspec.ValidationError, kind: Any) -> BadField:
    """The error in our words. msgspec's read like "Expected `int`, got `str` - at `$.usage.input`"."""
    is_about_key = _AT_KEY in str(error)
    problem, _, path = str(error).replace(_AT_KEY, _AT).partition(_AT)
    path = path.strip(".`")

    if found := _FIELD_PROBLEM.fullmatch(problem):
        problem = "is required" if found["what"] == "missing required" else "is not a known field"
        name = found["name"][:_LONGEST_NAME]
        path = f"{path}.{name}".lstrip(".")
    elif found := _TOO_LONG.fullmatch(problem):
        unit = "characters" if found["type"] == "str" else "items"
        problem = f"{'a name in it ' if is_about_key else ''}may have at most {int(found['limit']):,} {unit}"
    if problem.startswith("Invalid enum value"):
        problem = problem[:_LONGEST_NAME]
        choices = _choices(kind, path)
        if choices:
            problem += f"; expected one of {', '.join(choices)}"
    problem = problem.replace("`", "").replace("Invalid enum value", "cannot be")
    if "matching regex" in problem:
        # The only pattern that is declared asks for some text.
        problem = "is blank"
    return BadField(path[:_LONGEST_PROBLEM], problem[0].lower() + problem[1:_LONGEST_PROBLEM])


def _choices(kind: Any, path: str) -> list[str]:
    """The values that a `Literal` field of `kind` itself allows. For a field of a nested object, none are known."""
    if not isinstance(kind, type):
        return []
    name = path.partition("[")[0]
    # The `Literal` may be inside a union or a list.
    hints = [get_type_hints(kind).get(name)]
    while hints:
        hint = hints.pop()
        if get_origin(hint) is Literal:
            return [str(choice) for choice in get_args(hint)]
        hints.extend(get_args(hint))
    return []


def parse_instant(field: str, text: str) -> int:
    """Parse the time in this field of a request. Raises `BadField` if it is none."""
    try:
        return parse_local_time(text)
    except ValueError:
        raise BadField(field, f"expected a time such as 2026-04-06T08:00:00Z, not {text[:40]!r}") from None
