"""Measuring JSON without parsing it. Parsed, a small value takes thirty times the room of its text.

Each string, number, literal, array and object is one value, and so is the name of each field. The text is gone through
a piece at a time, so that other threads get their turns.
"""

from collections.abc import Iterator
from itertools import accumulate, chain, cycle
from operator import indexOf

from .errors import TooLarge
from .limits import JSON_VALUES

_PIECE_BYTES = 1 << 16
_WHITE_SPACE = b" \t\r\n"
# For each byte, as a signed byte: by how much it changes the depth.
_DEPTH_STEPS = bytes(1 if byte in b"[{" else 255 if byte in b"]}" else 0 for byte in range(256))


class TooManyValues(TooLarge):
    """JSON that is not parsed, because of the number of its values."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"over the limit of {limit:,} JSON values")


class ValueCounter:
    """The number of values in a JSON text that it is given piece by piece."""

    def __init__(self) -> None:
        # A comma, a colon or an opening bracket comes before every value but the first.
        self.count = 1
        self._is_in_string = False
        self._is_in_escape = False
        self._last_mark = b""
        self._depth = 0

    def add(self, piece: bytes) -> None:
        was_in_string = self._is_in_string
        self._count(self._split_at_quotes(piece), was_in_string)

    def add_until_end(self, piece: bytes) -> int | None:
        """Add a piece of one array, object or string. If that ends in this piece, say after how many of its bytes."""
        was_in_string = self._is_in_string
        parts = self._split_at_quotes(piece)
        # Each string is blanked, and put in brackets in place of its quotes.
        inside = slice(0 if was_in_string else 1, None, 2)
        parts[inside] = map(bytes, map(len, parts[inside]))
        brackets = cycle((b"]", b"[") if was_in_string else (b"[", b"]"))
        steps = b"".join(chain.from_iterable(zip(parts, brackets, strict=False)))[:-1].translate(_DEPTH_STEPS)
        end = _first_return_to_top(steps, self._depth)
        self._depth += steps.count(1) - steps.count(255)
        if end is None:
            self._count(parts, was_in_string)
        return end

    def _split_at_quotes(self, piece: bytes) -> list[bytes]:
        """Split it into the parts outside and inside of strings, in turn. Escapes are blanked."""
        if self._is_in_escape:
            piece = b"_" + piece[1:]
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._is_in_escape = piece.endswith(b"\\")
        parts = piece.split(b'"')
        self._is_in_string ^= len(parts) % 2 == 0
        return parts

    def _count(self, parts: list[bytes], begins_in_string: bool) -> None:
        outside = b'"'.join(parts[begins_in_string::2]).translate(None, _WHITE_SPACE)
        self.count += len(outside) - len(outside.translate(None, b",:[{"))
        # No value follows the opening bracket of what is empty.
        marks = self._last_mark + outside
        self.count -= marks.count(b"[]") + marks.count(b"{}")
        self._last_mark = b"" if self._is_in_string else marks[-1:]


def _first_return_to_top(steps: bytes, depth: int) -> int | None:
    """After how many of these steps the depth is zero, if it ever is."""
    if steps.count(255) < depth:
        return None
    try:
        return indexOf(accumulate(memoryview(steps).cast("b")), -depth) + 1
    except ValueError:
        return None


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def count_values(data: bytes, limit: int) -> int:
    """Count a text's values. It stops soon after the limit."""
    counter = ValueCounter()
    for piece in _pieces(data):
        counter.add(piece)
        if counter.count > limit + 1:
            break
    return counter.count


def check_values(data: bytes, limit: int = JSON_VALUES) -> None:
    """Raise `TooManyValues` if the text has more than the limit."""
    # With its comma, a value takes two bytes or more.
    if len(data) > 2 * limit and count_values(data, limit) > limit:
        raise TooManyValues(limit)


def check_request_values(data: bytes) -> None:
    try:
        check_values(data)
    except TooManyValues as error:
        raise TooLarge(f"the request is {error}; send fewer messages at a time, or large data as a string") from None


class ValueBudget:
    """A limit on values that several texts share, such as the arguments of a request's tool calls."""

    def __init__(self, limit: int = JSON_VALUES) -> None:
        self._left = limit

    def take(self, data: bytes) -> bool:
        """Use up this text's values, if so many are left."""
        count = count_values(data, self._left)
        if count > self._left:
            return False
        self._left -= count
        return True
