"""A file to import, as a run of JSON values, however it was saved."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import islice
from pathlib import Path
from typing import IO, Any, AnyStr, BinaryIO, NamedTuple, TextIO

from ...protocol import jsontext
from ...protocol.errors import SessiondError, TooLarge
from ...protocol.json_size import TooManyValues, check_values
from ...protocol.jsontext import Object, is_object
from ...protocol.limits import LINE_BYTES, LOG_LINE_VALUES, MIB, NESTING, RECORD_VALUES
from ...protocol.slices import utf_8
from ...protocol.text import UTF_8
from ...state.imports.metadata import SessionMetadata
from ..cancellation import check_cancelled
from ..log.lines import split_lines
from . import decoding
from .documents import PADDING, TOO_LONG, TOO_MANY_VALUES, DocumentScanner, Malformed
from .fused import Piece, split_fused
from .layout import EXPORT_OPENING, LARGE_BYTES, SAMPLE_LINES, Layout, detect_layout, enter_conversations, read_lines
from .oversized import is_log_line, with_excess_as_text
from .report import Remark, Report, Unreadable
from .spool import Spool

# Room for what a log, an export and a reply wrap around a message that a request could carry.
_NESTING = NESTING + 10
_EXCERPT_CHARACTERS = 60
_PROGRESS_SECONDS = 0.05
_MOST_FIRST_KEYS = 50


class Record(NamedTuple):
    """A JSON value of a file, and the number of the line on which it begins."""

    line: int
    value: Any


class RawLine(NamedTuple):
    """A line's bytes, and its place in the file."""

    offset: int
    number: int
    raw: bytes


class Transcript(NamedTuple):
    """One conversation of a file. `items` are messages and events without a `seq`, and can be gone through once."""

    metadata: SessionMetadata
    items: Iterator[Object]


class Member(NamedTuple):
    """The place in a zip from which a file was unpacked."""

    archive: Path
    name: Path


@dataclass
class Source:
    """A file that is read as JSON values. What is wrong with it goes to `report`."""

    path: Path
    report: Report
    # A folder for temporary files, such as a compressed file's content.
    scratch: Path
    # Which comes first in a date like 04/06/2026: "day" or "month".
    date_order: str | None = None
    # Its entry in the sessions.json beside it.
    entry: Object | None = None
    # Set if `path` is only a temporary copy.
    member: Member | None = None
    # The share of the file that has been read.
    progress: float = 0
    read_bytes: int = 0
    # Another program may be in the middle of writing its last line.
    is_growing: bool = False
    # The line of the last record, in a file where reading could begin there.
    last_line: RawLine | None = None
    # None if a person may have saved the file. It is then detected when the file is first read.
    encoding: str | None = UTF_8
    # The zone of times that name none. None is the daemon's own.
    time_zone: tzinfo | None = None
    # The keys with which its records begin, by which one is known in the middle of a line.
    _first_keys: set[str] = field(default_factory=set[str])

    @property
    def name(self) -> str:
        """Its path, as the user knows it."""
        return str(self.member.archive / self.member.name if self.member else self.path)

    def problem(self, line: int | None, message: str) -> None:
        self.report.add_problem(Remark(self.name, line, message))

    def note(self, line: int | None, message: str) -> None:
        self.report.add_note(Remark(self.name, line, message))

    def sample(self) -> list[Any]:
        """Read the first values, to tell the format by. Their faults are reported when they are really read."""
        quiet = Source(self.path, Report(), self.scratch, encoding=self.encoding)
        values: list[Any] = []
        for record in islice(quiet._read(is_sample=True), SAMPLE_LINES):
            values.append(record.value)
            if quiet.read_bytes > LARGE_BYTES and len(values) > 2:
                break
        self.encoding = quiet.encoding
        self._first_keys = quiet._first_keys
        return values

    def records(self) -> Iterator[Record]:
        """Read each line of JSON Lines, or each item of a file that is one array, in any encoding."""
        return self._read()

    def objects(self, start: tuple[int, int] | None = None) -> Iterator[tuple[int, Object]]:
        """Read the objects of an agent's transcript, or of one of our logs or exports, each with its line's number.

        `start` is the offset and the number that an earlier `last_line` had. Programs write these files in Unicode, so
        a byte that is not is damage, and no sign of a legacy encoding.
        """
        for line, value in self._read(start, only_unicode=True):
            if is_object(value):
                yield line, value
            else:
                self.problem(line, f"not imported: expected a JSON object, not {_excerpt(json.dumps(value))}")

    def parse(self, line: int, data: bytes, most_values: int | None = None) -> Any:
        """Parse one JSON value, keeping NaN and Infinity as strings."""
        check_values(data, most_values or RECORD_VALUES)
        try:
            value = jsontext.loads(data)
        except jsontext.NotFinite as error:
            value = error.document
            self.note(line, "NaN and Infinity are not JSON, and are kept as strings")
        if len(data) > MIB or data.count(b"{") + data.count(b"[") > _NESTING:
            jsontext.check_nesting(value, _NESTING)
        return value

    def line_records(self, number: int, raw: bytes) -> Iterator[Record]:
        """Read one line again, from the bytes that an earlier `last_line` had."""
        try:
            yield Record(number, self.parse(number, raw))
        except SessiondError:
            yield from self._read_text_line(number, raw.decode(errors="surrogateescape"))

    def _read(
        self, start: tuple[int, int] | None = None, *, is_sample: bool = False, only_unicode: bool = False
    ) -> Iterator[Record]:
        self.last_line = None
        with decoding.open_unpacked(self.path, self.scratch) as file:
            size = file.seek(0, os.SEEK_END) or 1
            text = self._open_text(file, only_unicode)
            # A sample may be of a transcript, whose bad bytes cost only their own characters.
            if not is_sample and not decoding.is_unicode(text.encoding):
                decoding.check_file_encoding(file, text.encoding)
            # Only a file of such lines gives a `last_line` to start from.
            layout = Layout.BYTE_LINES if start and text.encoding == UTF_8 else detect_layout(text, size)
            if layout is Layout.LARGE_EXPORT and is_sample:
                yield Record(1, {"format": "sessiond/"})
                return
            if layout is Layout.BYTE_LINES:
                offset, first_number = start or (0, 1)
                records = self._read_byte_lines(file, offset, first_number)
            elif layout is Layout.TEXT_LINES:
                records = self._read_text_lines(text)
            else:
                records = self._read_document(text, layout)
            next_progress = 0.0
            for record in records:
                # `tell` is a system call; see `buffers`.
                if is_sample or time.monotonic() >= next_progress:
                    next_progress = time.monotonic() + _PROGRESS_SECONDS
                    self.read_bytes = file.tell()
                    self.progress = self.read_bytes / size
                if is_object(record.value) and record.value and len(self._first_keys) < _MOST_FIRST_KEYS:
                    self._first_keys.add(next(iter(record.value)))
                yield record

    def _open_text(self, file: BinaryIO, only_unicode: bool) -> TextIO:
        if self.encoding is None:
            self.encoding = decoding.detect_file_encoding(file)
        encoding = self.encoding
        if only_unicode and not decoding.is_unicode(encoding):
            encoding = UTF_8
        if encoding != UTF_8:
            self.note(None, f"it is not UTF-8, and was read as {encoding}")
        return decoding.open_text(file, encoding)

    def _read_byte_lines(self, file: BinaryIO, offset: int, first_number: int) -> Iterator[Record]:
        """Parse each line without decoding it. Only one that is not plain JSON takes the slower way, as text."""
        file.seek(offset)
        name = self.name
        for number, raw in enumerate(split_lines(file), first_number):
            check_cancelled()
            if len(raw) == LINE_BYTES and not raw.endswith(b"\n"):
                self._skip_long_line(number, file, b"\n")
                offset = file.tell()
                continue
            self.last_line = RawLine(offset, number, raw)
            offset += len(raw)
            if raw.isspace():
                continue
            if b"{" not in raw and not self.report.has_room_for(name):
                # It holds no record, and finding the words for its fault takes most of the time.
                self.report.problem_counts[name] += 1
                continue
            try:
                yield Record(number, self.parse(number, raw))
            except SessiondError as error:
                if isinstance(error, TooManyValues) and not is_log_line(raw[:_EXCERPT_CHARACTERS].decode("latin-1")):
                    # As text, it would be copied several times.
                    self.problem(number, f"not imported: {TOO_MANY_VALUES}")
                    continue
                for record in self._read_text_line(number, raw.decode(errors="surrogateescape")):
                    yield record
                    # Reading cannot begin at a second record of the same line.
                    self.last_line = None

    def _read_text_lines(self, text: TextIO) -> Iterator[Record]:
        for number, line in enumerate(read_lines(text, LINE_BYTES), 1):
            check_cancelled()
            if len(line) == LINE_BYTES and not line.endswith("\n"):
                self._skip_long_line(number, text, "\n")
            else:
                yield from self._read_text_line(number, line)

    def _skip_long_line(self, number: int, file: IO[AnyStr], newline: AnyStr) -> None:
        self.problem(number, f"not imported: {TOO_LONG}")
        while piece := file.readline(MIB):
            check_cancelled()
            if piece.endswith(newline):
                return

    def _read_text_line(self, number: int, line: str) -> Iterator[Record]:
        stripped = line.strip(PADDING + "\r").removesuffix(",")
        if not stripped:
            return
        try:
            yield Record(number, self._parse_text(number, stripped))
        except TooManyValues:
            self.problem(number, f"not imported: {TOO_MANY_VALUES}")
        except SessiondError:
            yield from self._read_fused_line(number, line)

    def _read_fused_line(self, number: int, line: str) -> Iterator[Record]:
        """Read the whole records of a line that is not one value, and report the rest."""
        is_being_written = self.is_growing and not line.endswith("\n")
        # After a tear there is no telling what is inside a string, so every mark may begin a value.
        is_too_dense = sum(map(line.count, ",:[{")) > RECORD_VALUES
        pieces = [Piece(line, is_whole=False)] if is_too_dense else split_fused(line, self._first_keys)
        for piece in pieces:
            check_cancelled()
            text = piece.text.strip(PADDING + "\r")
            try:
                value = self._parse_text(number, text)
            except SessiondError as error:
                cause = str(error)
            else:
                if piece.is_whole:
                    yield Record(number, value)
                    continue
                cause = "it is no whole record"
            if not is_being_written:
                self.problem(number, f"not imported: {cause}: {_excerpt(text)}")

    def _read_document(self, text: TextIO, layout: Layout) -> Iterator[Record]:
        """Read one array, or any number of objects that may each span many lines."""
        scanner = DocumentScanner(text)
        in_wrapper = layout is Layout.LARGE_ACCOUNT and enter_conversations(scanner)
        in_array = in_wrapper or scanner.take("[")
        has_read_any = False
        while scanner.peek():
            if in_array and scanner.take("]"):
                in_array = False
                continue
            line = scanner.line
            is_export = layout is Layout.LARGE_EXPORT and scanner.is_at(EXPORT_OPENING)
            try:
                if in_wrapper and not in_array:
                    in_wrapper = False
                    _leave_object(scanner)
                    continue
                value = self._read_large_export(scanner) if is_export else self._read_value(scanner)
            except SessiondError as error:
                if isinstance(error, TooLarge) and not is_export:
                    self.problem(line, f"not imported: {error}")
                    continue
                if isinstance(error, Malformed):
                    line = error.line
                    if not has_read_any:
                        raise Unreadable(str(error), line) from None
                self.problem(line, f"not imported from here on: {error}")
                return
            has_read_any = True
            yield Record(line, value)
        if in_array:
            self.problem(scanner.line, "the file ends before its array does, so it may be cut short")

    def _read_large_export(self, scanner: DocumentScanner) -> Object:
        """Read one of our exports, with a `Spool` in place of each array."""
        export: Object = {}
        scanner.take("{")
        while not scanner.take("}"):
            name = str(json.loads(scanner.take_value()))
            scanner.take(":")
            if scanner.take("["):
                spool = Spool(self.scratch)
                while not scanner.take("]"):
                    line = scanner.line
                    try:
                        spool.add(self._read_value(scanner))
                    except TooLarge as error:
                        self.problem(line, f"not imported: {error}")
                export[name] = spool
            else:
                export[name] = self._read_value(scanner)
        return export

    def _read_value(self, scanner: DocumentScanner) -> Any:
        return self._parse_text(scanner.line, scanner.take_value())

    def _parse_text(self, line: int, text: str) -> Any:
        """Parse one JSON value, which may hold surrogate escapes for bytes that are not UTF-8."""
        try:
            return self._parse_unicode(line, text)
        except UnicodeEncodeError:
            value = self._parse_unicode(line, decoding.replace_escapes(text))
        self.problem(line, "imported with U+FFFD in place of bytes that are not UTF-8")
        return value

    def _parse_unicode(self, line: int, text: str) -> Any:
        if not is_log_line(text):
            return self.parse(line, utf_8(text))
        with suppress(TooManyValues):
            return self.parse(line, utf_8(text), LOG_LINE_VALUES)
        value = self.parse(line, with_excess_as_text(text.strip(), RECORD_VALUES).encode())
        self.problem(line, f"imported with its largest fields as strings of JSON, since {TOO_MANY_VALUES}")
        return value


def _leave_object(scanner: DocumentScanner) -> None:
    """Move past the remaining fields of the object that the scanner is in."""
    while not scanner.take("}"):
        scanner.take(":")
        scanner.take_value()


def _excerpt(text: str) -> str:
    """Give the start of a bad line, to show in a problem."""
    excerpt = decoding.replace_escapes(text[:_EXCERPT_CHARACTERS])
    return excerpt + "…" if len(text) > _EXCERPT_CHARACTERS else excerpt
