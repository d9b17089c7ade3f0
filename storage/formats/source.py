"""A file to import, as a run of JSON values, however it was saved."""

import gzip
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, cast

import zstandard

from ...protocol import jsontext
from ...protocol.encodings import as_utf8, open_text
from ...protocol.errors import Invalid, SessiondError
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import NESTING
from ...state.intake import Particulars

# Room for what a log, an export and a reply wrap around a message that a request could carry.
_NESTING = NESTING + 10
_PADDING = "\ufeff\x00\x1a\x1e \t\n\xa0"
_SAMPLE_LINES = 50


class Remark(NamedTuple):
    file: str
    line: int | None
    message: str


@dataclass
class Report:
    """A problem is something that did not become what it should have. A note is only worth knowing."""

    problems: dict[Remark, None] = field(default_factory=dict[Remark, None])
    notes: dict[Remark, None] = field(default_factory=dict[Remark, None])


class Record(NamedTuple):
    line: int
    value: Any


class RawLine(NamedTuple):
    offset: int
    number: int
    raw: bytes


class Transcript(NamedTuple):
    """`items` are messages and events without a `seq`, and can be gone through once."""

    about: Particulars
    items: Iterator[Object]


class Unreadable(Invalid):
    """Nothing more of the file can be imported."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Source:
    path: Path
    report: Report
    # For unpacking a compressed file.
    scratch: Path
    date_order: str | None = None
    # From the sessions.json beside it.
    entry: Object | None = None
    # The share of the file that has been read.
    progress: float = 0
    # Another program may be in the middle of writing its last line.
    is_growing: bool = False
    # Of the last record, in a file where reading could begin there.
    last_line: RawLine | None = None

    def problem(self, line: int | None, message: str) -> None:
        self.report.problems[Remark(str(self.path), line, message)] = None

    def note(self, line: int | None, message: str) -> None:
        self.report.notes[Remark(str(self.path), line, message)] = None

    def sample(self) -> list[Any]:
        """The first values, to tell the format by. Their faults are reported when they are really read."""
        quiet = Source(self.path, Report(), self.scratch)
        return [record.value for record in islice(quiet.records(), _SAMPLE_LINES)]

    def objects(self, start: tuple[int, int] | None = None) -> Iterator[tuple[int, Object]]:
        for line, value in self.records(start):
            if is_object(value):
                yield line, value
            else:
                self.problem(line, f"not imported: expected a JSON object, not {_excerpt(json.dumps(value))}")

    def records(self, start: tuple[int, int] | None = None) -> Iterator[Record]:
        """Each line of JSON Lines, or each item of a file that is one array.

        `start` is the offset and the number that an earlier `last_line` had.
        """
        self.last_line = None
        with self._open() as file:
            size = file.seek(0, 2) or 1
            file.seek(0)
            text = open_text(file)
            by_line = start is not None or _is_line_by_line(text)
            # Any other encoding, or a bare CR, leaves no way to find a line by its bytes.
            is_plain = by_line and text.encoding == "utf-8-sig" and "\r" not in _endings(text)
            text.seek(0)
            if is_plain:
                records = self._plain_lines(file, *(start or (0, 1)))
            else:
                records = self._lines(text) if by_line else self._document(text.read())
            for record in records:
                self.progress = file.tell() / size
                yield record

    @contextmanager
    def _open(self) -> Generator[BinaryIO]:
        with self.path.open("rb") as file:
            magic = file.read(4)
            file.seek(0)
            if magic.startswith(b"\x1f\x8b"):
                packed = gzip.open(file)  # noqa: SIM115 - it only wraps `file`
            elif magic == b"\x28\xb5\x2f\xfd":
                packed = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            else:
                yield file
                return
            with tempfile.TemporaryFile(dir=self.scratch) as unpacked:
                try:
                    shutil.copyfileobj(cast("BinaryIO", packed), unpacked)
                except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
                    raise Unreadable(f"cannot be decompressed: {error}") from None
                yield unpacked

    def _plain_lines(self, file: BinaryIO, offset: int, first: int) -> Iterator[Record]:
        file.seek(offset)
        for number, raw in enumerate(file, first):
            self.last_line, offset = RawLine(offset, number, raw), offset + len(raw)
            try:
                yield Record(number, self.parse(number, raw))
            except SessiondError:
                if self.is_growing and not raw.endswith(b"\n"):
                    return
                yield from self._lines([raw.decode(errors="surrogateescape").rstrip("\r\n")], number)

    def _lines(self, text: Iterable[str], first: int = 1) -> Iterator[Record]:
        for number, line in enumerate(text, first):
            if line := line.strip(_PADDING).removesuffix(","):
                try:
                    yield Record(number, self._parse(number, line))
                except SessiondError as error:
                    self.problem(number, f"not imported: {error}: {_excerpt(line)}")

    def _document(self, text: str) -> Iterator[Record]:
        """One array, or any number of objects that may each span many lines."""
        decoder = json.JSONDecoder()
        between = re.compile(f"[{_PADDING},]*")
        at = len(text) - len(text.lstrip(_PADDING))
        in_array = text.startswith("[", at)
        at += in_array
        line, counted, end = 1, 0, 0
        while (at := cast("re.Match[str]", between.match(text, at)).end()) < len(text):
            if in_array and text[at] == "]":
                in_array, at = False, at + 1
                continue
            line, counted = line + text.count("\n", counted, at), at
            try:
                end = decoder.raw_decode(text, at)[1]
                value = self._parse(line, text[at:end])
            except (SessiondError, RecursionError, ValueError) as error:
                cause = str(error)
                if isinstance(error, json.JSONDecodeError):
                    cause, line = f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}", error.lineno
                if not end:
                    raise Unreadable(cause, line) from None
                self.problem(line, f"not imported from here on: {cause}")
                return
            yield Record(line, value)
            at = end
        if in_array:
            self.problem(line, "the file ends before its array does, so it may be cut short")

    def _parse(self, line: int, text: str) -> Any:
        data, had_stray_bytes = as_utf8(text)
        value = self.parse(line, data)
        if had_stray_bytes:
            self.note(None, "it has bytes that are not UTF-8, which were read as Windows-1252")
        return value

    def parse(self, line: int, data: bytes) -> Any:
        try:
            value = jsontext.loads(data)
        except jsontext.NotFinite as error:
            value = error.document
            self.note(line, "NaN and Infinity are not JSON, and are kept as strings")
        if data.count(b"{") + data.count(b"[") > _NESTING:
            jsontext.check_nesting(value, _NESTING)
        return value


def _endings(text: TextIO) -> tuple[str, ...]:
    """Those that it has met so far."""
    met: Any = text.newlines
    return (met,) if isinstance(met, str) else met or ()


def _is_line_by_line(text: TextIO) -> bool:
    """False for a JSON document. JSON Lines may begin with a bad line, so the first does not decide alone."""
    lines = list(islice(filter(None, (line.rstrip(_PADDING).lstrip("\ufeff") for line in text)), _SAMPLE_LINES))
    if not lines:
        return True
    first = lines[0].lstrip(_PADDING)
    if first.startswith("["):
        return len(lines) > 1 and _is_json(first)
    if not first.startswith("{") or _is_json(first):
        return True
    return sum(line.startswith("{") and _is_json(line) for line in lines) * 2 >= len(lines)


def _is_json(text: str) -> bool:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return is_object(value) or is_array(value)


def _excerpt(text: str) -> str:
    return as_utf8(text[:60])[0].decode() + ("…" if len(text) > 60 else "")
