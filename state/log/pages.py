"""Cutting a long result down to the page that one reply holds."""

from collections.abc import Iterable
from typing import TypeVar

from ...protocol.jsontext import dump_slices

T = TypeVar("T")


def take_page(items: Iterable[T], most_bytes: int, most_items: int | None = None) -> tuple[list[T], bool]:
    """The first items that fit both limits, and whether there are more. The very first fits whatever its size."""
    page: list[T] = []
    size = 0
    for item in items:
        if len(page) == most_items:
            return page, True
        size += sum(map(len, dump_slices(item)))
        if page and size > most_bytes:
            return page, True
        page.append(item)
    return page, False
