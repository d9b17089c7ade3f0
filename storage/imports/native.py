"""Our own exports, JSON and JSON Lines, and our logs."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import EXPORT_FORMAT
from ...protocol.times import format_time
from ...state.imports import Particulars
from ...state.log.events import LOG_FORMAT, check_line
from . import chat
from .source import Record, Source, Transcript, Unreadable
from .spellings import read_messages, read_time
from .spool import Spool

# Each missing line costs a `gap`, so a seq further ahead than this is taken for a fault.
_LARGEST_GAP = 100_000


def _is_export(value: Any) -> bool:
    return is_object(value) and str(value.get("format")).startswith("sessiond/")


def _is_header(value: Any) -> bool:
    return is_object(value) and value.get("type") == "session" and "seq" in value and "format" in value


def recognizes(sample: list[Any]) -> bool:
    return bool(sample) and (_is_export(sample[0]) or _is_header(sample[0]))


def read(source: Source) -> Iterator[Transcript]:
    begun = 0

    def session_number(record: tuple[int, Object]) -> int:
        nonlocal begun
        begun += _is_export(record[1]) or _is_header(record[1])
        return begun

    for _, records in groupby(source.objects(), session_number):
        number, first = next(records)
        if _is_export(first):
            yield _export(number, first, source)
            for number, _ in records:
                source.problem(number, "not imported: it follows an export, and is none")
        else:
            yield _log(number, first, records, source)  # noqa: B031


def _order(line: Object) -> int:
    """One that was added by hand stays where it stands."""
    return seq if isinstance(seq := line.get("seq"), int) else 2 if "role" in line else 1


def _objects(values: Iterable[Any], number: int, source: Source) -> Iterator[Object]:
    for value in values:
        if is_object(value):
            yield value
        else:
            source.problem(number, f"not imported: expected a JSON object, not {str(value)[:60]!r}")


def _export(number: int, export: Object, source: Source) -> Transcript:
    if export["format"] != EXPORT_FORMAT:
        raise Unreadable(
            f"it has format {export['format']} and this sessiond reads {EXPORT_FORMAT}; upgrade it", number
        )
    spools = [part for name in ("events", "messages") if isinstance(part := export.get(name), Spool)]
    if len(spools) == 2 and _is_header(next(iter(spools[0]), None)):
        merged = heapq.merge(*(_objects(spool, number, source) for spool in spools), key=_order)
        return _log(number, next(merged), ((number, line) for line in merged), source)
    export = {name: list(part) if isinstance(part, Spool) else part for name, part in export.items()}
    lines: list[Any] = [line for part in ("events", "messages") if is_array(export.get(part)) for line in export[part]]
    if all(is_object(line) and isinstance(line.get("seq"), int) for line in lines):
        lines.sort(key=lambda line: line["seq"])
        if lines and _is_header(lines[0]):
            return _log(number, lines[0], ((number, line) for line in lines[1:]), source)
    # Edited by hand or by a script, so that it is no longer a log. Its messages are still a conversation.
    return chat.conversation(Record(number, export), source)


def _log(number: int, header: Object, rest: Iterable[tuple[int, Object]], source: Source) -> Transcript:
    if header["format"] != LOG_FORMAT:
        raise Unreadable(f"it has format {header['format']!r} and this sessiond reads {LOG_FORMAT}; upgrade it", number)
    about = Particulars("sessiond", id=str(header.get("id")), verbatim=True)
    return Transcript(about, _lines(chain([(number, header)], rest), source))


def _lines(records: Iterable[tuple[int, Object]], source: Source) -> Iterator[Object]:
    last: Object = {"seq": 0}
    for number, line in records:
        try:
            line = _checked(line, last, source, number)
            if not last["seq"] < line["seq"] <= last["seq"] + _LARGEST_GAP:
                raise Invalid(f"it cannot follow seq {last['seq']}")
            if (line["seq"] == 1) != (line.get("type") == "session"):
                raise Invalid("a log has one header")
        except Invalid as error:
            if not last["seq"]:
                raise Unreadable(f"the log's header is malformed: {error}", number) from None
            source.problem(number, f"seq {line.get('seq')} is not imported: {error}")
            continue
        if is_object(ours := line.get("_sd")) and ours.pop("more", None) and not ours:
            del line["_sd"]
        yield (last := line)


def _checked(line: Object, last: Object, source: Source, number: int) -> Object:
    try:
        return check_line(line)
    except Invalid:
        line = {"seq": last["seq"] + 1, **line}
    # Another tool has respelled it.
    if "type" not in line:
        ours = {name: line.pop(name) for name in ("seq", "_sd", "abandoned") if name in line}
        line = {"timestamp": last.get("timestamp"), **read_messages(line, source, number)[-1], **ours}
    elif (instant := read_time(line.get("timestamp"), source, number)) is not None:
        line["timestamp"] = format_time(instant)
    return check_line(line)
