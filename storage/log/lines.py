"""A log's lines as bytes."""

import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object, is_object
from ...protocol.limits import LINE_BYTES
from .store import Damaged

_LEADING_SEQ = re.compile(rb'\{"seq": ?(\d{1,19})[,}]')


def encode(line: Object) -> bytes:
    return jsontext.dumps(line) + b"\n"


def encode_batch(batch: list[Object]) -> bytes:
    """Every line but the last is marked as continuing, so that recovery can tell a whole batch."""
    continuing = (line | {"_sd": {**line.get("_sd", {}), "more": True}} for line in batch[:-1])
    return b"".join([*map(encode, continuing), encode(batch[-1])])


def decode_marked(raw: bytes) -> tuple[Object, bool]:
    """The line without its batch mark, and whether it had one."""
    try:
        line = jsontext.loads(raw)
    except SessiondError as error:
        raise Damaged(f"a line is {error}") from None
    if not is_object(line) or type(line.get("seq")) is not int:
        raise Damaged("a line has no seq")
    if not is_object(ours := line.get("_sd")) or "more" not in ours:
        return line, False
    del ours["more"]
    if not ours:
        del line["_sd"]
    return line, True


def decode(raw: bytes) -> Object:
    return decode_marked(raw)[0]


def seq_in(raw: bytes) -> int:
    """We write `seq` first, so only a line that another tool has rewritten needs parsing."""
    return int(found[1]) if (found := _LEADING_SEQ.match(raw)) else decode(raw)["seq"]


def lines_in(file: BinaryIO) -> Iterator[bytes]:
    """What is too long for a line, such as a run of NULs that a crash left, comes in pieces."""
    return iter(partial(file.readline, LINE_BYTES), b"")


def expect(raw: bytes, seq: int) -> Object:
    line = decode(raw)
    if line["seq"] != seq:
        raise Damaged(f"line {seq} is missing")
    return line
