"""Comparing the versions of all logs with the catalog's, a page at a time.

A page is a range of names, as text: a line for each log, with its name, a space and its version. A dictionary of a
large store's versions would be slower, and its many small objects would leave memory that cannot be given back.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence


def paged(versions: Iterable[tuple[str, str]], last_names: Sequence[str]) -> list[bytearray]:
    """Sort names and their versions into pages that end at these names, and one more page for the rest."""
    pages = [bytearray() for _ in range(len(last_names) + 1)]
    for name, version in versions:
        pages[bisect_left(last_names, name)] += f"{name} {version}\n".encode()
    return pages


def differences(stored: bytearray, cataloged: str) -> tuple[set[str], set[str]]:
    """The names of a page that the catalog has otherwise than they are stored, and those that it lacks."""
    cataloged_lines = cataloged.splitlines()
    differing = _names_in(set(stored.decode().splitlines()).symmetric_difference(cataloged_lines))
    known = _names_in(cataloged_lines) if differing else set[str]()
    return differing & known, differing - known


def _names_in(lines: Iterable[str]) -> set[str]:
    return {line.partition(" ")[0] for line in lines}
