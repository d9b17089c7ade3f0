"""Cutting a long result down to the page that one reply holds."""

from collections.abc import Iterable
from typing import TypeVar

from ...protocol.json_size import ValueCounter
from ...protocol.jsontext import dump_slices
from ...protocol.limits import RECORD_VALUES

T = TypeVar("T")


def take_page(items: Iterable[T], most_bytes: int, most_items: int | None = None) -> tuple[list[T], bool]:
    """The first items that fit the limits, and whether there are more. The very first fits whatever its size."""
    page: list[T] = []
    size = 0
    # Small values take far more memory than their bytes say.
    values = ValueCounter()
    for item in items:
        if len(page) == most_items:
            return page, True
        for piece in dump_slices(item):
            size += len(piece)
            values.add(piece)
        if page and (size > most_bytes or values.count > RECORD_VALUES):
            return page, True
        page.append(item)
    return page, False
