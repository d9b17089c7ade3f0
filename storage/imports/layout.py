"""How a file lays out its JSON: a value on each line, or a document whose values span lines."""

import io
import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from typing import Any, TextIO

from ...protocol.errors import SessiondError
from ...protocol.jsontext import is_array, is_object
from ...protocol.limits import RECORD_VALUES
from ...protocol.text import UTF_8
from ..cancellation import check_cancelled
from .documents import PADDING, DocumentScanner
from .fused import split_fused

EXPORT_OPENING = re.compile(r'\{\s*"format"\s*:\s*"sessiond/')
# From this size on, an export is not held in memory, and a sample ends. Less cannot have too many values.
LARGE_BYTES = 2 * RECORD_VALUES
SAMPLE_LINES = 50
# What ChatGPT's and Claude.ai's conversations have, and how early in a file the first is looked for.
_ACCOUNT_CONVERSATION = re.compile(r'\{.*?"(?:mapping|chat_messages)"\s*:', re.DOTALL)
_ACCOUNT_OPENING_CHARACTERS = 100_000


class Layout(Enum):
    """A way in which a file has to be read."""

    # JSON Lines in UTF-8, whose lines can be found by their bytes.
    BYTE_LINES = auto()
    # JSON Lines in another encoding, or with a bare CR, which have to be decoded first.
    TEXT_LINES = auto()
    # One array, or any number of objects that may each span many lines.
    DOCUMENT = auto()
    # A document of our own exports that is too large to hold.
    LARGE_EXPORT = auto()
    # One object that is too large to hold, with an account's conversations in an array.
    LARGE_ACCOUNT = auto()


def detect_layout(text: TextIO, size: int) -> Layout:
    """Tell the layout from the start of a file of `size` bytes, and go back to that start."""
    if size > LARGE_BYTES and _is_export(text):
        return Layout.LARGE_EXPORT
    if size > LARGE_BYTES and _is_wrapped_account(text):
        layout = Layout.LARGE_ACCOUNT
    elif not _is_json_lines(text):
        layout = Layout.DOCUMENT
    elif text.encoding == UTF_8 and not _has_met_bare_cr(text):
        layout = Layout.BYTE_LINES
    else:
        layout = Layout.TEXT_LINES
    text.seek(0)
    return layout


def read_lines(text: TextIO, limit: int) -> Iterator[str]:
    """Read the lines. One that is longer than `limit` comes in pieces."""
    return iter(partial(text.readline, limit), "")


def _is_export(text: TextIO) -> bool:
    opening = text.read(1000).lstrip(PADDING + "[")
    text.seek(0)
    return EXPORT_OPENING.match(opening) is not None


def enter_conversations(scanner: DocumentScanner) -> bool:
    """Move into the array `conversations` of the object that comes next, and say whether it has one."""
    if not scanner.take("{"):
        return False
    while scanner.peek() == '"':
        name = scanner.take_value()
        scanner.take(":")
        if name == '"conversations"':
            return scanner.take("[")
        scanner.take_value()
    return False


def _is_wrapped_account(text: TextIO) -> bool:
    """Whether the file is an object with conversations, which a chat's field of that name does not hold."""
    scanner = DocumentScanner(io.StringIO(text.read(_ACCOUNT_OPENING_CHARACTERS)))
    text.seek(0)
    try:
        return enter_conversations(scanner) and scanner.is_at(_ACCOUNT_CONVERSATION)
    except SessiondError:
        return False


def _has_met_bare_cr(text: TextIO) -> bool:
    """Whether a line that has been read so far ended in a CR alone."""
    endings: Any = text.newlines
    if isinstance(endings, str):
        return endings == "\r"
    return "\r" in (endings or ())


def _is_json_lines(text: TextIO) -> bool:
    """Whether each line is a value. JSON Lines may begin with a bad line, so the first does not decide alone."""
    lines: list[str] = []
    for line in read_lines(text, LARGE_BYTES):
        check_cancelled()
        if len(line) == LARGE_BYTES and not lines:
            return not line.lstrip(PADDING).startswith("[")
        if stripped := line.rstrip(PADDING).lstrip("\ufeff"):
            lines.append(stripped)
        if len(lines) == SAMPLE_LINES or sum(map(len, lines)) >= LARGE_BYTES:
            break
    if not lines:
        return True
    first = lines[0].lstrip(PADDING)
    if first.startswith("["):
        return len(lines) > 1 and _is_object_or_array(first)
    if not first.startswith("{") or _is_object_or_array(first):
        return True
    records_needed = 1 if _is_record_and_damage(first) else len(lines) / 2
    return sum(map(_ends_in_whole_record, lines)) >= records_needed


def _is_record_and_damage(line: str) -> bool:
    """Whether the line has a whole object, and then what no document has after one."""
    try:
        _, end = json.JSONDecoder().raw_decode(line)
    except (ValueError, RecursionError):
        return False
    return not line[end:].lstrip(PADDING + ",").startswith(("{", "["))


def _ends_in_whole_record(line: str) -> bool:
    if not (line.startswith("{") and line.endswith("}")):
        return False
    *_, last_piece = split_fused(line)
    return last_piece.is_whole


def _is_object_or_array(text: str) -> bool:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return is_object(value) or is_array(value)
