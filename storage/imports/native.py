"""Our own exports, JSON and JSON Lines, and our logs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from itertools import chain, groupby, starmap
from operator import itemgetter
from typing import Any

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object, is_object
from ...protocol.limits import EXPORT_FORMAT
from ...protocol.times import format_time
from ...state.imports.metadata import SessionMetadata, Shape
from ...state.log.events import LOG_FORMAT
from ...state.log.lines import check_line
from ..agents.fields import as_list
from . import chat
from .report import Unreadable
from .seqs import in_seq_order, interleave, seq_in
from .source import Record, Source, Transcript
from .spellings import read_messages, read_program_time
from .spool import Spool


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
    return interleave(_only_objects(events, number, source), _only_objects(messages, number, source))


def _only_objects(values: Iterable[Any], number: int, source: Source) -> Iterator[Object]:
    for value in values:
        if is_object(value):
            yield value
        else:
            source.problem(number, f"not imported: expected a JSON object, not {str(value)[:60]!r}")


def _merge_arrays(export: Object) -> Iterator[Object] | None:
    """Put an export's events and messages in the log's order. None unless each has a seq and there is a header."""
    events = as_list(export.get("events"))
    messages = as_list(export.get("messages"))
    lines = events + messages
    if not all(is_object(line) and seq_in(line) is not None for line in lines):
        return None
    in_order = sorted(lines, key=itemgetter("seq"))
    is_complete = all(line["seq"] == seq for seq, line in enumerate(in_order, 1))
    if not is_complete and events and _is_header(events[0]):
        # A seq may be garbled, so the order within each array counts for more.
        in_order = list(interleave(events, messages))
    if in_order and _is_header(in_order[0]):
        return iter(in_order)
    return None


def _read_log(number: int, header: Object, rest: Iterable[tuple[int, Object]], source: Source) -> Transcript:
    if header["format"] != LOG_FORMAT:
        raise Unreadable(f"it has format {header['format']!r} and this sessiond reads {LOG_FORMAT}; upgrade it", number)
    metadata = SessionMetadata("sessiond", Shape.LOG, id=str(header.get("id")))
    return Transcript(metadata, _valid_lines(chain([(number, header)], rest), source))


def _valid_lines(records: Iterable[tuple[int, Object]], source: Source) -> Iterator[Object]:
    """Give the lines that a log can hold, and report the others."""
    previous: Object = {}
    # A log's times are in UTC, also if a tool has dropped their zone.
    source = replace(source, time_zone=UTC)
    for number, line in in_seq_order(starmap(Record, records), source):
        seq = line["seq"]
        try:
            line = _check_or_repair(line, previous, source, number)
            if (seq == 1) != (line.get("type") == "session"):
                raise Invalid("a log has one header")
        except Invalid as error:
            if not previous:
                raise Unreadable(f"the log's header is malformed: {error}", number) from None
            source.problem(number, f"seq {seq} is not imported: {error}")
            continue
        drop_batch_marker(line)
        previous = {"timestamp": line["timestamp"]}
        yield line


def drop_batch_marker(line: Object) -> None:
    """Remove `_sd.more`, which only says that the next line was written together with this one."""
    internal = line.get("_sd")
    if is_object(internal):
        had_marker = internal.pop("more", None)
        if had_marker and not internal:
            del line["_sd"]


def _check_or_repair(line: Object, previous: Object, source: Source, number: int) -> Object:
    """Validate a line. One that another tool has rewritten gets its fields' names and its time repaired."""
    with suppress(Invalid):
        return check_line(line)
    if "timestamp" in line or "type" in line:
        instant = read_program_time(line.get("timestamp"), source, number)
        line = line | {"timestamp": previous.get("timestamp") if instant is None else format_time(instant)}
    if "type" in line:
        return check_line(line)
    log_fields = {name: line.pop(name) for name in ("seq", "_sd", "abandoned") if name in line}
    message = read_messages(line, source, number)[-1]
    return check_line({"timestamp": previous.get("timestamp"), **message, **log_fields})
