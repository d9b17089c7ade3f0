"""A file to import, as a run of JSON values, however it was saved."""

import codecs
import gzip
import io
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, cast

import zstandard

from ...protocol import jsontext
from ...protocol.errors import Invalid, SessiondError
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import LINE_BYTES, MIB, NESTING, UNPACKED_BYTES, UNPACKED_RATIO
from ...protocol.text import UTF_8, detect_encoding
from ...state.imports import Particulars
from ..log.lines import lines_in
from .documents import PADDING, TOO_LONG, Malformed, Window
from .spool import Spool

# Room for what a log, an export and a reply wrap around a message that a request could carry.
_NESTING = NESTING + 10
_EXPORT = re.compile(r'\{\s*"format"\s*:\s*"sessiond/')
# From this size on, an export is not held in memory.
_LARGE_BYTES = 8 * MIB
_SAMPLE_LINES = 50
_BLOCK_BYTES = 4096
_HIGH_BYTES = bytes(range(0x80, 0x100))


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
    read_bytes: int = 0
    # Another program may be in the middle of writing its last line.
    is_growing: bool = False
    # Of the last record, in a file where reading could begin there.
    last_line: RawLine | None = None
    # None if a person may have saved the file. It is then detected when the file is first read.
    encoding: str | None = UTF_8

    def problem(self, line: int | None, message: str) -> None:
        self.report.problems[Remark(str(self.path), line, message)] = None

    def note(self, line: int | None, message: str) -> None:
        self.report.notes[Remark(str(self.path), line, message)] = None

    def sample(self) -> list[Any]:
        """The first values, to tell the format by. Their faults are reported when they are really read."""
        quiet = Source(self.path, Report(), self.scratch, encoding=self.encoding)
        values: list[Any] = []
        for record in islice(quiet.records(is_sample=True), _SAMPLE_LINES):
            values.append(record.value)
            if quiet.read_bytes > _LARGE_BYTES and len(values) > 2:
                break
        self.encoding = quiet.encoding
        return values

    def objects(self, start: tuple[int, int] | None = None) -> Iterator[tuple[int, Object]]:
        """The objects of an agent's transcript, or of one of our logs or exports, each with its line's number.

        Programs write these in Unicode, so a byte that is not is damage, and no sign of a legacy encoding.
        """
        for line, value in self.records(start, is_unicode=True):
            if is_object(value):
                yield line, value
            else:
                self.problem(line, f"not imported: expected a JSON object, not {_excerpt(json.dumps(value))}")

    def records(
        self, start: tuple[int, int] | None = None, is_sample: bool = False, is_unicode: bool = False
    ) -> Iterator[Record]:
        """Each line of JSON Lines, or each item of a file that is one array.

        `start` is the offset and the number that an earlier `last_line` had.
        """
        self.last_line = None
        with self._open() as file:
            size = file.seek(0, 2) or 1
            file.seek(0)
            text = self._open_text(file, is_unicode)
            is_export = size > _LARGE_BYTES and start is None and _is_export(text)
            if is_export and is_sample:
                yield Record(1, {"format": "sessiond/"})
                return
            by_line = not is_export and (start is not None or _is_line_by_line(text))
            # Any other encoding, or a bare CR, leaves no way to find a line by its bytes.
            is_plain = by_line and text.encoding == UTF_8 and "\r" not in _endings(text)
            text.seek(0)
            if is_plain:
                records = self._plain_lines(file, *(start or (0, 1)))
            else:
                records = self._lines(_lines_of(text)) if by_line else self._document(text, is_export)
            for record in records:
                self.read_bytes = file.tell()
                self.progress = self.read_bytes / size
                yield record

    def _open_text(self, file: BinaryIO, is_unicode: bool) -> TextIO:
        """Decode the file. In UTF-8, bytes that cannot be decoded stay in the text as surrogate escapes."""
        if self.encoding is None:
            self.encoding = detect_encoding(_encoding_sample(file))
            file.seek(0)
        codec = codecs.lookup(self.encoding).name
        if codec in ("ascii", "utf-8", UTF_8) or (is_unicode and not codec.startswith("utf-")):
            return io.TextIOWrapper(file, UTF_8, errors="surrogateescape")
        self.note(None, f"it is not UTF-8, and was read as {self.encoding}")
        return io.TextIOWrapper(file, self.encoding, errors="replace")

    @contextmanager
    def _open(self) -> Generator[BinaryIO]:
        with self.path.open("rb") as file:
            if not (packed := _unpacking(file)):
                yield file
                return
            with tempfile.TemporaryFile(dir=self.scratch) as unpacked:
                try:
                    # It is measured first, so that one which is refused takes no room.
                    left = most = max(UNPACKED_BYTES, UNPACKED_RATIO * os.fstat(file.fileno()).st_size)
                    while piece := packed.read(MIB):
                        if (left := left - len(piece)) < 0:
                            raise Unreadable(f"it unpacks to over {most // MIB} MiB; if that is right, unpack it first")
                    shutil.copyfileobj(_unpacking(file) or file, unpacked)
                except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
                    raise Unreadable(f"cannot be decompressed: {error}") from None
                yield unpacked

    def _plain_lines(self, file: BinaryIO, offset: int, first: int) -> Iterator[Record]:
        file.seek(offset)
        for number, raw in enumerate(lines_in(file), first):
            if len(raw) == LINE_BYTES:
                raise Unreadable(TOO_LONG, number)
            self.last_line, offset = RawLine(offset, number, raw), offset + len(raw)
            try:
                yield Record(number, self.parse(number, raw))
            except SessiondError:
                if self.is_growing and not raw.endswith(b"\n"):
                    return
                yield from self._lines([raw.decode(errors="surrogateescape").rstrip("\r\n")], number)

    def _lines(self, text: Iterable[str], first: int = 1) -> Iterator[Record]:
        for number, line in enumerate(text, first):
            if len(line) == LINE_BYTES:
                raise Unreadable(TOO_LONG, number)
            if line := line.strip(PADDING).removesuffix(","):
                try:
                    yield Record(number, self._parse(number, line))
                except SessiondError as error:
                    self.problem(number, f"not imported: {error}: {_excerpt(line)}")

    def _document(self, text: TextIO, is_large: bool) -> Iterator[Record]:
        """One array, or any number of objects that may each span many lines."""
        window, has_begun = Window(text), False
        in_array = window.take("[")
        while window.next_character():
            if in_array and window.take("]"):
                in_array = False
                continue
            line = window.line
            try:
                is_spooled = is_large and window.begins(_EXPORT)
                value = self._export(window) if is_spooled else self._parse(line, window.value())
            except SessiondError as error:
                line = error.line if isinstance(error, Malformed) else line
                if not has_begun and isinstance(error, Malformed):
                    raise Unreadable(str(error), line) from None
                self.problem(line, f"not imported from here on: {error}")
                return
            has_begun = True
            yield Record(line, value)
        if in_array:
            self.problem(window.line, "the file ends before its array does, so it may be cut short")

    def _export(self, window: Window) -> Object:
        """One of ours, with a `Spool` in place of each array."""
        export: Object = {}
        window.take("{")
        while not window.take("}"):
            name = str(json.loads(window.value()))
            window.take(":")
            if not window.take("["):
                export[name] = self._parse(window.line, window.value())
                continue
            export[name] = spool = Spool(self.scratch)
            while not window.take("]"):
                spool.add(self._parse(window.line, window.value()))
        return export

    def _parse(self, line: int, text: str) -> Any:
        try:
            return self.parse(line, text.encode())
        except UnicodeEncodeError:
            value = self.parse(line, _without_escapes(text).encode())
        self.problem(line, "imported with U+FFFD in place of bytes that are not UTF-8")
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


def _unpacking(file: BinaryIO) -> BinaryIO | None:
    """From its start, if it is compressed."""
    magic = os.pread(file.fileno(), 4, 0)
    file.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        return cast("BinaryIO", gzip.open(file))
    if magic == b"\x28\xb5\x2f\xfd":
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    return None


def _encoding_sample(file: BinaryIO) -> bytes:
    """The bytes to detect the encoding from: the file's first block, and up to a MiB of those that are not ASCII.

    chardet holds all that it is given in memory, and weighs only the start of it.
    """
    sample = bytearray(file.read(_BLOCK_BYTES))
    while block := file.read(_BLOCK_BYTES):
        # After a high byte, even an ASCII one may be the rest of a character.
        if not (block.isascii() and sample[-1:].isascii()):
            sample += block
        if len(sample) >= MIB:
            # A character that is cut in two would make valid UTF-8 invalid.
            return bytes(sample.rstrip(_HIGH_BYTES))
    return bytes(sample)


def _without_escapes(text: str) -> str:
    """The text with U+FFFD in place of its surrogate escapes."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _lines_of(text: TextIO, most: int = LINE_BYTES) -> Iterator[str]:
    return iter(partial(text.readline, most), "")


def _is_export(text: TextIO) -> bool:
    found = _EXPORT.match(text.read(1000).lstrip(PADDING + "["))
    text.seek(0)
    return bool(found)


def _endings(text: TextIO) -> tuple[str, ...]:
    """Those that it has met so far."""
    met: Any = text.newlines
    return (met,) if isinstance(met, str) else met or ()


def _is_line_by_line(text: TextIO) -> bool:
    """False for a JSON document. JSON Lines may begin with a bad line, so the first does not decide alone."""
    lines: list[str] = []
    for line in _lines_of(text, _LARGE_BYTES):
        if len(line) == _LARGE_BYTES and not lines:
            return not line.lstrip(PADDING).startswith("[")
        lines += filter(None, [line.rstrip(PADDING).lstrip("\ufeff")])
        if len(lines) == _SAMPLE_LINES or sum(map(len, lines)) >= _LARGE_BYTES:
            break
    if not lines:
        return True
    first = lines[0].lstrip(PADDING)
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
    return _without_escapes(text[:60]) + ("…" if len(text) > 60 else "")
