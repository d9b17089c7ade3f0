"""Checking JSON against a type, with errors that name the field."""

import re
from collections.abc import Iterator
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from ...protocol.errors import Invalid
from ...protocol.times import parse_time

T = TypeVar("T")


class BadField(Invalid):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.path, self.problem = path, problem

    @property
    def field(self) -> str:
        """The outermost name on the path."""
        return re.split(r"[.\[]", self.path)[0]

    def under(self, parent: str) -> "BadField":
        return BadField(f"{parent}.{self.path}".rstrip("."), self.problem)


def _choices(kind: Any, path: str) -> Iterator[str]:
    """Those of a field of the outermost object."""
    hints = [get_type_hints(kind).get(path.partition("[")[0])] if isinstance(kind, type) else []
    while hints:
        hint = hints.pop()
        if get_origin(hint) is Literal:
            yield from map(str, get_args(hint))
            return
        hints += get_args(hint)


def parse(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = path.strip(".`")
        if found := re.fullmatch(r"Object (missing required|contains unknown) field `(.*)`", problem, re.DOTALL):
            problem = "is required" if found[1].startswith("missing") else "is not a known field"
            path = f"{path}.{found[2][:80]}".lstrip(".")
        if problem.startswith("Invalid enum value") and (choices := list(_choices(kind, path))):
            problem += f"; expected one of {', '.join(choices)}"
        problem = problem.replace("`", "").replace("Invalid enum value", "cannot be")
        # The only pattern that is declared asks for some text.
        problem = "is blank" if "matching regex" in problem else problem
        raise BadField(path, problem[0].lower() + problem[1:200]) from None


def parse_instant(field: str, text: str) -> int:
    try:
        return parse_time(text)
    except ValueError:
        raise BadField(field, f"expected a time such as 2026-04-06T08:00:00Z, not {text[:40]!r}") from None
