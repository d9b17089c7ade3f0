"""Finding the whole records on a line that holds more than one.

A writer that leaves out a newline fuses two records. One that is killed leaves the start of a record, and the next
writer's first record follows on the same line.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .documents import PADDING

_SEPARATORS = re.compile(f"[{PADDING}\r,]*")
_OPENING = re.compile(r'\{\s*"([^"\\]{1,80})"\s*:')
# What follows a record, and what follows an object inside another.
_RECORD_END = re.compile(rf"[{PADDING}\r]*(?:\{{|\Z)")
_INNER_END = re.compile(r'\s*(?:[\]}]|,\s*")')
# The decoder notices a tear this close to it: it may read `{"` as the end of a string, or stop at half an escape.
_NEAR_TEAR = 12
# Each failure costs time in proportion to the line's length.
_MOST_FAILURES = 100
_DECODER = json.JSONDecoder()


class Piece(NamedTuple):
    """A part of a line: a whole JSON object, or what lies between those."""

    text: str
    is_whole: bool


class _Attempt(NamedTuple):
    """The outcome of decoding an object: where it ends, or else where it went wrong."""

    end: int
    is_whole: bool


def split_fused(line: str, first_keys: Collection[str] = ()) -> Iterator[Piece]:
    """Split a line that is not one JSON value. `first_keys` are those with which the file's other records begin."""
    position = _skip_separators(line, 0)
    for start, end in _whole_records(line, first_keys):
        if start > position:
            yield Piece(line[position:start], is_whole=False)
        yield Piece(line[start:end], is_whole=True)
        position = _skip_separators(line, end)
    if position < len(line):
        yield Piece(line[position:], is_whole=False)


def _whole_records(line: str, first_keys: Collection[str]) -> Iterator[tuple[int, int]]:
    """Give the start and the end of each whole record."""
    position = 0
    # Where a record is due: at the line's start, or after another.
    expected = _skip_separators(line, 0)
    # Where the last attempt to decode one went wrong.
    tear = -_NEAR_TEAR - 1
    failures = 0
    while failures < _MOST_FAILURES and (opening := _OPENING.search(line, position)):
        start = opening.start()
        end, is_whole = _decode(line, start)
        if is_whole:
            if start == expected:
                is_record = not _INNER_END.match(line, end)
            else:
                # A record that is torn inside its first key was never tried.
                is_after_stub = position <= expected and line.startswith("{", expected)
                is_plausible = is_after_stub or abs(start - tear) <= _NEAR_TEAR or opening[1] in first_keys
                is_record = is_plausible and end > tear and bool(_RECORD_END.match(line, end))
            if is_record:
                yield start, end
                expected = _skip_separators(line, end)
            position = end
            continue
        failures += 1
        swallowed = _swallowed_record(line, start, end, {*first_keys, opening[1]})
        if swallowed is not None:
            yield swallowed, end
            position = expected = _skip_separators(line, end)
        else:
            tear = end
            position = max(start + 1, end - _NEAR_TEAR)


def _swallowed_record(line: str, torn_start: int, end: int, first_keys: Collection[str]) -> int | None:
    """Find the start of a record that ends at `end`, and that was decoded as a part of the torn one before it.

    That happens when the tear is where a value could begin. The torn record may as well end in a whole object of its
    own, but then no newline was written, and the object would hardly begin as a record does.
    """
    if not (line.endswith("\n") and _RECORD_END.match(line, end)):
        return None
    object_end = len(line[:end].rstrip(PADDING + "\r"))
    for opening in _OPENING.finditer(line, torn_start + 1, end):
        if opening[1] in first_keys:
            attempt = _decode(line, opening.start())
            if attempt == (object_end, True):
                return opening.start()
    return None


def _decode(line: str, start: int) -> _Attempt:
    try:
        _, end = _DECODER.raw_decode(line, start)
    except json.JSONDecodeError as error:
        return _Attempt(error.pos, is_whole=False)
    except (RecursionError, ValueError):
        return _Attempt(start + 1, is_whole=False)
    return _Attempt(end, is_whole=True)


def _skip_separators(line: str, position: int) -> int:
    separators = _SEPARATORS.match(line, position)
    return separators.end() if separators else position
