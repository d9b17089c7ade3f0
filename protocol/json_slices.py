"""Parsing and serializing large JSON a slice at a time.

One call into orjson holds the interpreter until it returns, even in a thread: for most of a second, at 64 MiB. So
only the structure around what is large is handled here, and each slice of it goes to the usual parser or serializer.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, cast

from .errors import NotJson
from .slices import joined

# orjson takes about a millisecond for this much of the worst kind.
SLICE_SIZE = 1 << 15
# What a value counts for beside its text. It costs about as much time as so many characters do.
_VALUE_SIZE = 8
_CONTAINERS: tuple[type, ...] = (dict, list, tuple)
# An item that nests deeper than this is taken apart as a large one is.
_MATCHED_DEPTH = 8

# These patterns never backtrack. They say `(?>(?:…)*)`, since `(?:…)*+` matches wrongly before Python 3.11.5.
_STRING = rb'"[^"\\]*+(?>(?:\\.[^"\\]*+)*)"'
_ESCAPE_BYTES = len(rb"\u0000")
_HIGH_SURROGATE = re.compile(rb"\\u[dD][89abAB]..")
_BLANKS = re.compile(rb"[ \t\r\n]*+")
_SCALAR = re.compile(rb"[\w.+-]++")


@cache
def _items_pattern() -> re.Pattern[bytes]:
    """A pattern for a run of whole items of an array or object. It only finds their ends, and checks nothing."""
    nested = rb"(?!)"
    for _ in range(_MATCHED_DEPTH):
        nested = rb'[\[{](?>(?:[^"\[\]{}]++|%b|%b)*)[\]}]' % (_STRING, nested)
    item = rb'(?>(?:[^"\[\]{},]++|%b|%b)+)(?=[,\]}])' % (_STRING, nested)
    return re.compile(rb"%b(?:,%b)*" % (item, item))


class SliceParser:
    """A parser of one large document. `parse_slice` is given JSON, and the offset in the document that it stands at."""

    def __init__(self, data: bytes, parse_slice: Callable[[bytes, int], Any]) -> None:
        self._data = data
        self._parse_slice = parse_slice
        self._items = _items_pattern()
        self._position = 0

    def document(self) -> Any:
        value = self._value()
        if self._peek():
            raise self._error("Extra data")
        return value

    def _value(self) -> Any:
        match self._peek():
            case b'"':
                return self._string()
            case b"[":
                return self._array()
            case b"{":
                return self._object()
            case _:
                scalar = self._match(_SCALAR)
                if not scalar:
                    raise self._error("Expecting value")
                return self._take(scalar)

    def _array(self) -> list[Any]:
        items: list[Any] = []
        for run in self._runs(closing=b"]"):
            items += self._take(run, b"[", b"]") if run else [self._value()]
        return items

    def _object(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for run in self._runs(closing=b"}"):
            if run:
                fields |= self._take(run, b"{", b"}")
                continue
            if self._peek() != b'"':
                raise self._error("Expecting property name enclosed in double quotes")
            name = self._string()
            self._expect(b":")
            fields[name] = self._value()
        return fields

    def _runs(self, closing: bytes) -> Iterator[bytes]:
        """Go through an array or object. Yield each run of small items, and b"" for a large item.

        The caller takes the run or the item before it asks for more.
        """
        self._position += 1
        is_first = True
        while self._peek() != closing:
            if not is_first:
                self._expect(b",")
                self._peek()
            is_first = False
            yield self._match(self._items)
        self._position += 1

    def _string(self) -> str:
        return joined(self._slices_of_string())

    def _slices_of_string(self) -> Iterator[str]:
        self._position += 1
        while not self._data.startswith(b'"', self._position):
            characters = self._whole_characters()
            if not characters:
                raise self._error("Unterminated string or invalid escape")
            yield self._take(characters, b'"', b'"')
        self._position += 1

    def _whole_characters(self) -> bytes:
        """The next slice of a string. It cuts no escape, surrogate pair or character in two."""
        data = self._data[self._position : self._position + SLICE_SIZE]
        # In this, a quote ends the string, and a backslash begins an escape.
        masked = data.replace(rb"\\", b"__").replace(rb"\"", b"__") if b"\\" in data else data
        if (end := masked.find(b'"')) >= 0:
            return data[:end]
        if (end := masked.rfind(b"\\", -_ESCAPE_BYTES)) < 0:
            end = len(data)
        while end > max(0, len(data) - 3) and self._is_within_character(self._position + end):
            end -= 1
        if _HIGH_SURROGATE.fullmatch(masked, end - _ESCAPE_BYTES, end):
            end -= _ESCAPE_BYTES
        return data[:end]

    def _is_within_character(self, position: int) -> bool:
        return b"\x80" <= self._data[position : position + 1] <= b"\xbf"

    def _match(self, pattern: re.Pattern[bytes]) -> bytes:
        found = pattern.match(self._data, self._position, self._position + SLICE_SIZE)
        return found[0] if found else b""

    def _take(self, data: bytes, opening: bytes = b"", closing: bytes = b"") -> Any:
        """Parse the bytes that come next, and move past them."""
        value = self._parse_slice(opening + data + closing, self._position - len(opening))
        self._position += len(data)
        return value

    def _peek(self) -> bytes:
        """Move past blanks, and give the next byte."""
        while blanks := self._match(_BLANKS):
            self._position += len(blanks)
        return self._data[self._position : self._position + 1]

    def _expect(self, delimiter: bytes) -> None:
        if self._peek() != delimiter:
            raise self._error(f"Expecting '{delimiter.decode()}' delimiter")
        self._position += 1

    def _error(self, problem: str) -> NotJson:
        return NotJson(f"not JSON: {problem} at column {self._position + 1}")


def rough_size(value: Any, most: int, value_size: int = _VALUE_SIZE) -> int:
    """About how large the value is as JSON. It stops counting above `most`, so it is quick for any value."""
    size = 0
    pending: list[Any] = [value]
    for item in pending:
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, _CONTAINERS):
            children: Any = item
            size += value_size * len(children)
            if size > most:
                break
            pending += children
            if isinstance(item, dict):
                pending += children.values()
    return size


def serialized(value: Any, serialize_slice: Callable[[Any], bytes]) -> Iterator[bytes]:
    """The value's JSON in slices. Together they are what `serialize_slice` would give for all of it."""
    if rough_size(value, SLICE_SIZE) <= SLICE_SIZE:
        yield serialize_slice(value)
    elif isinstance(value, str):
        yield b'"'
        for start in range(0, len(value), SLICE_SIZE):
            yield serialize_slice(value[start : start + SLICE_SIZE])[1:-1]
        yield b'"'
    elif isinstance(value, dict):
        yield b"{"
        yield from _serialized_items(cast("Any", value).items(), serialize_slice, are_fields=True)
        yield b"}"
    else:
        yield b"["
        yield from _serialized_items(value, serialize_slice, are_fields=False)
        yield b"]"


def _serialized_items(
    items: Iterable[Any], serialize_slice: Callable[[Any], bytes], are_fields: bool
) -> Iterator[bytes]:
    for number, run in enumerate(_runs_of(items)):
        if number:
            yield b","
        if len(run) > 1:
            yield serialize_slice(dict(run) if are_fields else run)[1:-1]
        elif are_fields:
            name, value = run[0]
            yield from serialized(str(name), serialize_slice)
            yield b":"
            yield from serialized(value, serialize_slice)
        else:
            yield from serialized(run[0], serialize_slice)


def _runs_of(items: Iterable[Any]) -> Iterator[list[Any]]:
    """The items in runs that each fit a slice. One that is larger is a run by itself."""
    run: list[Any] = []
    run_size = 0
    for item in items:
        size = _VALUE_SIZE + rough_size(item, SLICE_SIZE)
        if run and run_size + size > SLICE_SIZE:
            yield run
            run = []
            run_size = 0
        run.append(item)
        run_size += size
    if run:
        yield run
