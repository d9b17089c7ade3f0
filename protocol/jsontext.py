"""JSON that survives the round trip: orjson, with a slow path for what it would refuse or change."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TypeAlias, TypeGuard

import orjson

from .errors import Invalid, NotJson, TooLarge
from .json_slices import SLICE_SIZE, SliceParser, rough_size, serialized
from .limits import NESTING
from .slices import joined, slices

Object: TypeAlias = dict[str, Any]
# The names and indexes that lead to a value.
_Path: TypeAlias = tuple[str | int, ...]

_LONGEST_PATH_SHOWN = 200
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
# orjson reads an integer over 64 bits as a float. None has fewer digits than this.
_LONG_NUMBER = b"0" * 19
_SURROGATE = re.compile("[\ud800-\udfff]")
# Legal raw in JSON, but `str.splitlines` and some editors end a line at them.
_LINE_BREAKS = [("\u2028".encode(), rb"\u2028"), ("\u2029".encode(), rb"\u2029"), ("\x85".encode(), rb"\u0085")]


def is_object(value: object) -> TypeGuard[Object]:
    return isinstance(value, dict)


def is_array(value: object) -> TypeGuard[list[Any]]:
    return isinstance(value, list)


class NotFinite(Invalid):
    """NaN or an infinity, which JSON cannot hold. `document` has them as strings."""

    def __init__(self, path: str, document: Any) -> None:
        super().__init__(f"{path.lstrip('.') or 'the value'}: NaN and Infinity are not JSON; send null")
        self.document = document


def loads(data: bytes) -> Any:
    """Parse JSON, keeping integers of any size. Half a surrogate pair becomes U+FFFD. Other threads run meanwhile."""
    try:
        return _loads_at_once(data) if len(data) <= 4 * SLICE_SIZE else _loads_in_slices(data)
    except RecursionError:
        raise _too_deep() from None


def _loads_in_slices(data: bytes) -> Any:
    is_finite = True

    def parse_slice(part: bytes, offset: int) -> Any:
        nonlocal is_finite
        try:
            return _loads_at_once(part, offset)
        except NotFinite:
            # Only the whole document can say where it is.
            is_finite = False
            return json.loads(part)

    document = SliceParser(data, parse_slice).document()
    return document if is_finite else _checked(document)


def _loads_at_once(data: bytes, offset: int = 0) -> Any:
    """`offset` is where the data stands in its document, for errors."""
    if _LONG_NUMBER not in data.translate(_DIGITS_TO_ZERO):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    return _checked(_loads_slowly(data, offset))


def _loads_slowly(data: bytes, offset: int) -> Any:
    """Parse with the standard library, which accepts what orjson does not, and explains its errors."""
    try:
        return json.loads(data.decode(errors="surrogatepass"))
    except UnicodeDecodeError as error:
        raise NotJson(f"not UTF-8 at byte {offset + error.start + 1}") from None
    except json.JSONDecodeError as error:
        raise NotJson(f"not JSON: {error.msg.removesuffix(' at')} at column {offset + error.colno}") from error
    except ValueError:
        raise NotJson("not JSON that can be kept: an integer has thousands of digits") from None


def _checked(parsed: Any) -> Any:
    """What the standard library has parsed, as it can be stored. Raises `NotFinite` if it cannot."""
    not_finite_paths: list[_Path] = []
    document = _storable(parsed, (), not_finite_paths)
    if not_finite_paths:
        raise NotFinite(_format_path(not_finite_paths[0]), document)
    return document


def _storable(value: Any, path: _Path, not_finite_paths: list[_Path]) -> Any:
    """Copy a value with U+FFFD for each surrogate, and with strings for NaN and infinities. It notes the first."""
    if isinstance(value, str):
        return joined(_SURROGATE.sub("\ufffd", part) for part in slices(value))
    if isinstance(value, float) and not math.isfinite(value):
        if not not_finite_paths:
            not_finite_paths.append(path)
        return json.dumps(value)
    if is_array(value):
        return [_storable(item, (*path, index), not_finite_paths) for index, item in enumerate(value)]
    if is_object(value):
        items = ((_SURROGATE.sub("\ufffd", key), item) for key, item in value.items())
        return {key: _storable(item, (*path, key), not_finite_paths) for key, item in items}
    return value


def _format_path(path: _Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_PATH_SHOWN]}" for step in path)
    return "".join(steps)[:_LONGEST_PATH_SHOWN]


def check_nesting(value: Any, limit: int = NESTING) -> None:
    """Raise `TooLarge` if arrays and objects nest deeper than the limit. It goes a level at a time."""
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if is_object(parent) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> TooLarge:
    return TooLarge(f"JSON nests more than {NESTING} deep")


def dumps(value: Any) -> bytes:
    """Serialize a value as one line of valid UTF-8, without its newline. Other threads run meanwhile."""
    if rough_size(value, SLICE_SIZE) <= SLICE_SIZE:
        return dumps_at_once(value)
    return b"".join(dump_slices(value))


def dump_text(value: Any) -> str:
    """What `dumps` gives, as text."""
    return joined(map(bytes.decode, dump_slices(value)))


def dump_slices(value: Any) -> Iterator[bytes]:
    """What `dumps` gives, in slices that are each quick to make."""
    return serialized(value, dumps_at_once)


def dumps_at_once(value: Any) -> bytes:
    """As `dumps`, for a value that is known to be small."""
    try:
        data = orjson.dumps(value)
    except orjson.JSONEncodeError:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        data = _SURROGATE.sub("\ufffd", text).encode()
    if not data.isascii():
        for raw, escaped in _LINE_BREAKS:
            # Looking for one byte is many times faster than looking for several.
            if raw[-1] in data:
                data = data.replace(raw, escaped)
    return data
