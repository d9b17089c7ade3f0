"""The ways in which people and their programs spell fields, roles and times."""

import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ...protocol.jsontext import Object, dumps, is_array, is_object
from ...protocol.times import format_time, from_datetime, from_unix
from ...state.log.events import SourceRecord, fields_of
from ...state.log.messages import Message
from ...state.log.normalization import normalize
from ...state.log.validation import BadField
from .report import Unreadable
from .source import Source

# Our name for a field, and the names that it goes by, as `_normalize_name` gives them.
_FIELDS = {
    "role": ("role", "speaker", "from", "sender", "author"),
    "content": ("content", "text", "message", "value", "parts", "body"),
    "timestamp": ("timestamp", "createdat", "time", "ts", "datetime", "date", "created"),
    "tool_calls": ("toolcalls",),
    "tool_call_id": ("toolcallid",),
    "is_error": ("iserror",),
}
_ROLE_NAMES = {
    "user": ("user", "human", "customer"),
    "assistant": ("assistant", "ai", "bot", "model", "gpt", "chatgpt", "claude", "agent", "chatbot"),
    "tool": ("tool", "toolresult", "function", "observation"),
    "system": ("system", "developer"),
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names}
# The names that RFC 2822 gives a meaning. Others, such as IST, stand for several zones.
_ZONE_HOURS = {
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
# Parsing a written date takes quadratic time.
_LONGEST_DATE = 200
_UNIX_TIME = re.compile(r"\d{9,}(\.\d+)?(e\+?\d+)?|0")
# What would mislead dateutil. It reads GMT+2 the POSIX way, as two hours behind, where JavaScript means two ahead.
_REDUNDANT_ZONE = re.compile(
    r"(?:GMT|UTC)(?=[+-]\d)"  # before an offset
    r"|\s*[(\[].*[)\]]$"  # in brackets at the end
    r"|(?<=[+-]\d{4}) [A-Z]{3,5}$"  # after an offset
)
# Two dates with nothing in common, to fill in what a text lacks. If they give different times, it lacks something.
_DEFAULT_DATE = datetime.fromisoformat("2001-01-01")
_OTHER_DEFAULT_DATE = datetime.fromisoformat("2004-03-03")
# Until it is staged, a message whose time names no zone has in this field what that time would be in UTC. A file is
# known by that, and so is the same file in whichever zone it is imported.
TIME_AS_WRITTEN = "_sd_time_as_written"


class _Time(NamedTuple):
    """A time that was read: its instant, and the one that it would be if a missing zone meant UTC."""

    instant: int
    as_written: int


def _normalize_name(name: str) -> str:
    """Put a name in lower case, with no spaces, underscores or hyphens."""
    return re.sub(r"[\s_-]", "", name).lower()


def find_key(record: Object, *names: str) -> str | None:
    """Give the record's own spelling of the first of these fields that it has."""
    # Reversed, so that the first of two spellings wins.
    keys = {_normalize_name(key): key for key in reversed(record)}
    for name in names:
        if name in keys:
            return name if name in record else keys[name]
    return None


def find_value(record: Object, *names: str) -> Any:
    """Give the value of the first of these fields that the record has, however it is spelled."""
    key = find_key(record, *names)
    return record[key] if key else None


def looks_like_message(value: Any) -> bool:
    return (
        is_object(value)
        and find_key(value, *_FIELDS["role"]) is not None
        and find_key(value, *_FIELDS["content"], "toolcalls") is not None
    )


def read_time(value: Any, source: Source, line: int | None) -> int | None:
    """Read a time in any usual notation. One that cannot be read gives None, and a problem in the report."""
    time = _read_time(value, source, line)
    return time.instant if time else None


def _read_time(value: Any, source: Source, line: int | None) -> _Time | None:
    if value is None or value == "":
        return None
    try:
        text = str(value).strip()
        if _UNIX_TIME.fullmatch(text):
            instant = from_unix(int(text) if text.isdecimal() else float(text))
            return _Time(instant, instant)
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            moment = _parse_written_date(text, source.date_order, line)
        if moment.tzinfo is None:
            source.note(None, "its times name no zone, and were taken as local time")
        return _Time(from_datetime(moment, source.time_zone), from_datetime(moment, UTC))
    except (ValueError, OverflowError):
        source.problem(line, f"imported without its time, which cannot be read: {str(value)[:60]!r}")
        return None


def read_program_time(value: Any, source: Source, line: int | None) -> int | None:
    """Read a time in a file that a program wrote. There, an ambiguous date is damage to one line, and stops nothing."""
    try:
        return read_time(value, source, line)
    except Unreadable:
        source.problem(
            line, f"imported without its time, whose day and month cannot be told apart: {str(value)[:60]!r}"
        )
        return None


def _parse_written_date(text: str, date_order: str | None, line: int | None) -> datetime:
    """Parse a time that is not ISO 8601. Raises `Unreadable` if either the day or the month could come first."""
    from dateutil import parser

    if len(text) > _LONGEST_DATE:
        raise ValueError("too long for a date")
    cleaned = _REDUNDANT_ZONE.sub("", text)

    def parse(*, day_first: bool, default: datetime = _DEFAULT_DATE) -> datetime:
        return parser.parse(cleaned, default=default, dayfirst=day_first, tzinfos=_zone_offset)

    order = _date_order_of(text, date_order)
    day_first = order == "day"
    moment = parse(day_first=day_first)
    if moment != parse(day_first=day_first, default=_OTHER_DEFAULT_DATE):
        raise ValueError("not a whole date")
    if order is None and moment != parse(day_first=True):
        raise Unreadable(f"in {text!r} the day or the month could come first; add --date-order day or month", line)
    return moment


def _date_order_of(text: str, chosen: str | None) -> str | None:
    """Say whether "year", "day" or "month" comes first in a date. None if neither the text nor the user says."""
    if re.match(r"\d{4}", text):
        return "year"
    if chosen is None and re.match(r"\d\d?\.\d\d?\.", text):
        return "day"
    return chosen


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    """Give a zone's offset in seconds, as dateutil's `tzinfos`."""
    if offset is not None or not name:
        return offset
    if name not in _ZONE_HOURS:
        raise ValueError(f"unknown zone {name}")
    return _ZONE_HOURS[name] * 3600


def read_messages(record: Object, source: Source, line: int, *, marks_time: bool = False) -> list[Object]:
    """Read a record as one or more messages. One that is no message is kept as an event, and reported.

    `marks_time` adds `TIME_AS_WRITTEN`, for a `StagedImport` to take off.
    """
    fields = _with_our_field_names(record)
    if "role" not in record and "content" not in fields and "tool_calls" not in fields:
        source.note(line, "not a message, and kept as a source_record event")
        return [as_source_record(record)]
    role = fields.get("role")
    if isinstance(role, str):
        fields["role"] = _ROLES.get(_normalize_name(role), role)
    fields["content"] = _as_content(fields.get("content"))

    # The values that a message cannot have under their own names.
    rejected: Object = {}
    time = _read_time(fields.get("timestamp"), source, line)
    if time:
        fields["timestamp"] = format_time(time.instant)
    elif bad_time := fields.pop("timestamp", None):
        rejected["timestamp"] = bad_time
    while True:
        try:
            messages = _with_rejected_fields(normalize(fields), rejected)
            return _with_time_as_written(messages, time) if marks_time else messages
        except BadField as error:
            if error.field in ("role", "content") or error.field not in fields:
                source.problem(line, f"kept only as a source_record event: {error}")
                return [as_source_record(record)]
            rejected[error.field] = fields.pop(error.field)
            source.note(None, f"a value of `{error.field}` does not fit ours, and is kept under _sd.caller")


def _with_our_field_names(record: Object) -> Object:
    fields = dict(record)
    for name, spellings in _FIELDS.items():
        if name not in fields and (key := find_key(fields, *spellings)):
            fields[name] = fields.pop(key)
    return fields


def _as_content(value: Any) -> Any:
    """Make a value a message's content. A lone part is put in a list, and what is no content becomes JSON text."""
    if value is None or isinstance(value, str) or is_array(value):
        return value
    if is_object(value) and ("type" in value or "text" in value):
        return [value]
    return dumps(value).decode()


def _with_rejected_fields(messages: list[Message], rejected: Object) -> list[Object]:
    """Keep the rejected values under `_sd.caller` of the last message."""
    if rejected:
        last = messages[-1]
        caller_fields = last.get("_sd", {}).get("caller", {})
        last["_sd"] = {"caller": caller_fields | rejected}
    return [dict(message) for message in messages]


def _with_time_as_written(messages: list[Object], time: _Time | None) -> list[Object]:
    if time is None or time.as_written == time.instant:
        return messages
    return [message | {TIME_AS_WRITTEN: format_time(time.as_written)} for message in messages]


def as_source_record(record: Object) -> Object:
    """Wrap a record in the event that keeps what is no message."""
    return fields_of(SourceRecord(record))
