"""Our own exports, JSON and JSON Lines, and our logs."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC
from itertools import chain, groupby
from typing import Any

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import EXPORT_FORMAT
from ...protocol.times import format_time
from ...state.imports import SessionMetadata
from ...state.log.events import LOG_FORMAT, check_line
from . import chat
from .report import Unreadable
from .source import Record, Source, Transcript
from .spellings import read_messages, read_time
from .spool import Spool

# Each missing line costs a `gap`, so a seq further ahead than this is taken for a fault.
_LARGEST_GAP = 100_000


def recognizes(sample: list[Any]) -> bool:
    return bool(sample) and _begins_session(sample[0])


def read(source: Source) -> Iterator[Transcript]:
    """Read the file's sessions. Each begins with an export or with a log's header."""
    sessions_begun = 0

    def session_number(record: tuple[int, Object]) -> int:
        nonlocal sessions_begun
        _, value = record
        if _begins_session(value):
            sessions_begun += 1
        return sessions_begun

    for _, records in groupby(source.objects(), session_number):
        number, first = next(records)
        if _is_export(first):
            yield _read_export(number, first, source)
            for number, _ in records:
                source.problem(number, "not imported: it follows an export, and is none")
        else:
            yield _read_log(number, first, records, source)  # noqa: B031


def _begins_session(value: Any) -> bool:
    return _is_export(value) or _is_header(value)


def _is_export(value: Any) -> bool:
    return is_object(value) and str(value.get("format")).startswith("sessiond/")


def _is_header(value: Any) -> bool:
    return is_object(value) and value.get("type") == "session" and "seq" in value and "format" in value


def _read_export(number: int, export: Object, source: Source) -> Transcript:
    """Read a JSON export, which begins on line `number`, as the log that it was made from."""
    if export["format"] != EXPORT_FORMAT:
        message = f"it has format {export['format']} and this sessiond reads {EXPORT_FORMAT}; upgrade it"
        raise Unreadable(message, number)
    lines = _merge_spools(number, export, source)
    if lines is None:
        export = {name: list(value) if isinstance(value, Spool) else value for name, value in export.items()}
        lines = _merge_arrays(export)
    if lines is None:
        # Edited by hand or by a script, so that it is not a log. Its messages are still a conversation.
        return chat.read_conversation(Record(number, export), source)
    header = next(lines)
    return _read_log(number, header, ((number, line) for line in lines), source)


def _merge_spools(number: int, export: Object, source: Source) -> Iterator[Object] | None:
    """Stream a large export's events and messages in the log's order. None unless it is spooled and has a header."""
    events = export.get("events")
    messages = export.get("messages")
    if not (isinstance(events, Spool) and isinstance(messages, Spool)):
        return None
    if not _is_header(next(iter(events), None)):
        return None
    streams = [_only_objects(spool, number, source) for spool in (events, messages)]
    return iter(heapq.merge(*streams, key=_merge_key))


def _merge_key(line: Object) -> int:
    """Give the line's seq. One that was added by hand has none, and sorts so low that it keeps its place."""
    seq = line.get("seq")
    if isinstance(seq, int):
        return seq
    # A message must not come before the header, whose seq is 1.
    return 2 if "role" in line else 1


def _only_objects(values: Iterable[Any], number: int, source: Source) -> Iterator[Object]:
    for value in values:
        if is_object(value):
            yield value
        else:
            source.problem(number, f"not imported: expected a JSON object, not {str(value)[:60]!r}")


def _merge_arrays(export: Object) -> Iterator[Object] | None:
    """Sort an export's events and messages into the log's order. None unless each has a seq and a header is first."""
    lines: list[Any] = []
    for name in ("events", "messages"):
        if is_array(export.get(name)):
            lines += export[name]
    if not all(is_object(line) and isinstance(line.get("seq"), int) for line in lines):
        return None
    lines.sort(key=lambda line: line["seq"])
    if lines and _is_header(lines[0]):
        return iter(lines)
    return None


def _read_log(number: int, header: Object, rest: Iterable[tuple[int, Object]], source: Source) -> Transcript:
    if header["format"] != LOG_FORMAT:
        raise Unreadable(f"it has format {header['format']!r} and this sessiond reads {LOG_FORMAT}; upgrade it", number)
    metadata = SessionMetadata("sessiond", id=str(header.get("id")), verbatim=True)
    return Transcript(metadata, _valid_lines(chain([(number, header)], rest), source))


def _valid_lines(records: Iterable[tuple[int, Object]], source: Source) -> Iterator[Object]:
    """Give the lines that a log can hold, and report the others."""
    previous: Object = {"seq": 0}
    # A log's times are in UTC, also if a tool has dropped their zone.
    source = replace(source, time_zone=UTC)
    for number, line in records:
        try:
            line = _check_or_repair(line, previous, source, number)
            _check_place(line, previous["seq"])
        except Invalid as error:
            if previous["seq"] == 0:
                raise Unreadable(f"the log's header is malformed: {error}", number) from None
            source.problem(number, f"seq {line.get('seq')} is not imported: {error}")
            continue
        _drop_batch_marker(line)
        previous = line
        yield line


def _check_place(line: Object, previous_seq: int) -> None:
    if not previous_seq < line["seq"] <= previous_seq + _LARGEST_GAP:
        raise Invalid(f"it cannot follow seq {previous_seq}")
    is_first = line["seq"] == 1
    is_header = line.get("type") == "session"
    if is_first != is_header:
        raise Invalid("a log has one header")


def _drop_batch_marker(line: Object) -> None:
    """Remove `_sd.more`, which only says that the next line was written together with this one."""
    internal = line.get("_sd")
    if is_object(internal):
        had_marker = internal.pop("more", None)
        if had_marker and not internal:
            del line["_sd"]


def _check_or_repair(line: Object, previous: Object, source: Source, number: int) -> Object:
    """Validate a line. One that another tool has rewritten gets its seq, its fields' names and its time repaired."""
    try:
        return check_line(line)
    except Invalid:
        line = {"seq": previous["seq"] + 1, **line}
    if "type" in line:
        instant = read_time(line.get("timestamp"), source, number)
        if instant is not None:
            line["timestamp"] = format_time(instant)
        return check_line(line)
    log_fields = {name: line.pop(name) for name in ("seq", "_sd", "abandoned") if name in line}
    message = read_messages(line, source, number)[-1]
    return check_line({"timestamp": previous.get("timestamp"), **message, **log_fields})
