"""How much one reply holds."""

from collections.abc import Iterable
from typing import TypeVar

from ...protocol.jsontext import dumps

T = TypeVar("T")


def bounded(items: Iterable[T], most_bytes: int, most_items: int | None = None) -> tuple[list[T], bool]:
    """The items that fit, of which the first always does, and whether there are more."""
    page: list[T] = []
    for item in items:
        most_bytes -= len(dumps(item))
        if len(page) == most_items or (page and most_bytes < 0):
            return page, True
        page.append(item)
    return page, False
