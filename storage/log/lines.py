"""Encoding a log's lines as bytes, and decoding them.

A line is one JSON object with a `seq`. A batch is the lines of one append. Each line of a batch but the last carries
the mark `_sd.more`, so a log that ends in a marked line was cut off in the middle of an append.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import BinaryIO

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object, is_object
from ...protocol.limits import LINE_BYTES
from .store import Damaged

_LEADING_SEQ = re.compile(rb'\{"seq": ?(\d{1,19})[,}]')


def encode(line: Object) -> bytes:
    # Unlike `+`, a join lets other threads run while it copies a large line.
    return b"".join([*jsontext.dump_slices(line), b"\n"])


def with_mark(line: Object, mark: str) -> Object:
    """A copy of the line with this flag set under `_sd`, where sessiond keeps its own data."""
    return line | {"_sd": {**line.get("_sd", {}), mark: True}}


def encode_batch(batch: Sequence[Object]) -> bytes:
    """The bytes of one append."""
    return b"".join(map(encode, _marked(batch)))


def encode_small_batch(batch: Sequence[Object]) -> bytes:
    """As `encode_batch`, for lines that are known to be small."""
    return b"\n".join(map(jsontext.dumps_at_once, _marked(batch))) + b"\n"


def _marked(batch: Sequence[Object]) -> list[Object]:
    """The lines, with the batch mark on all but the last."""
    return [with_mark(line, "more") for line in batch[:-1]] + [batch[-1]]


def decode_marked(raw: bytes) -> tuple[Object, bool]:
    """The line without its batch mark, and whether it had one."""
    try:
        line = jsontext.loads(raw)
    except SessiondError as error:
        raise Damaged(f"a line is {error}") from None
    if not is_object(line) or type(line.get("seq")) is not int:
        raise Damaged("a line has no seq")
    own_data = line.get("_sd")
    if not is_object(own_data) or "more" not in own_data:
        return line, False
    del own_data["more"]
    if not own_data:
        del line["_sd"]
    return line, True


def decode(raw: bytes) -> Object:
    """The line without its batch mark."""
    line, _ = decode_marked(raw)
    return line


def decode_expecting(raw: bytes, seq: int) -> Object:
    """Decode a line that must have this `seq`."""
    line = decode(raw)
    if line["seq"] != seq:
        raise Damaged(f"line {seq} is missing")
    return line


def peek_seq(raw: bytes) -> int:
    """The `seq` of an encoded line. It is written first, so only a line that another tool rewrote needs parsing."""
    match = _LEADING_SEQ.match(raw)
    if match:
        return int(match[1])
    return decode(raw)["seq"]


def split_lines(file: BinaryIO) -> Iterator[bytes]:
    """The lines from the file's position on. One that is too long, such as a crash's run of NULs, comes in pieces."""
    return iter(partial(file.readline, LINE_BYTES), b"")
