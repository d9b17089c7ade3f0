"""The ways in which people and their programs spell fields, roles and times."""

import re
from datetime import datetime
from typing import Any

from ...protocol.jsontext import Object, dumps, is_array, is_object
from ...protocol.times import format_time, from_datetime, from_unix
from ...state.log.events import SourceRecord, fields_of
from ...state.log.messages import Message
from ...state.log.normalization import normalize
from ...state.log.validation import BadField
from .source import Source, Unreadable

_FIELDS = {
    "role": ("role", "speaker", "from", "sender", "author"),
    "content": ("content", "text", "message", "value", "parts", "body"),
    "timestamp": ("timestamp", "createdat", "time", "ts", "datetime", "date", "created"),
    "tool_calls": ("toolcalls",),
    "tool_call_id": ("toolcallid",),
    "is_error": ("iserror",),
}
_ROLES = {
    spelling: role
    for role, spellings in {
        "user": "user human customer",
        "assistant": "assistant ai bot model gpt chatgpt claude agent chatbot",
        "tool": "tool toolresult function observation",
        "system": "system developer",
    }.items()
    for spelling in spellings.split()
}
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


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def spelled(record: Object, *names: str) -> str | None:
    """The record's own spelling of the first of these fields that it has."""
    present = {_plain(name): name for name in reversed(record)}
    return next((name if name in record else present[name] for name in names if name in present), None)


def field(record: Object, *names: str) -> Any:
    return record[name] if (name := spelled(record, *names)) else None


def looks_like_message(value: Any) -> bool:
    return (
        is_object(value)
        and spelled(value, *_FIELDS["role"]) is not None
        and spelled(value, *_FIELDS["content"], "toolcalls") is not None
    )


def read_time(value: Any, source: Source, line: int | None) -> int | None:
    """None, and a problem in the report, if it cannot be read."""
    if value is None or value == "":
        return None
    try:
        text = str(value).strip()
        if re.fullmatch(r"\d{9,}(\.\d+)?(e\+?\d+)?|0", text):
            return from_unix(int(text) if text.isdecimal() else float(text))
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            moment = _read_loosely(text, source.date_order, line)
        if moment.tzinfo is None:
            source.note(None, "its times name no zone, and were taken as UTC")
        return from_datetime(moment)
    except (ValueError, OverflowError):
        source.problem(line, f"imported without its time, which cannot be read: {str(value)[:60]!r}")
        return None


def _read_loosely(text: str, date_order: str | None, line: int | None) -> datetime:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if offset is None and name and name not in _ZONE_HOURS:
            raise ValueError(f"unknown zone {name}")
        return _ZONE_HOURS[name] * 3600 if offset is None and name else offset

    def read(day_first: bool, missing: str) -> datetime:
        return parser.parse(cleaned, default=datetime.fromisoformat(missing), dayfirst=day_first, tzinfos=zone)

    # dateutil reads GMT+2 the POSIX way, as two hours behind, where JavaScript means two ahead.
    cleaned = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\s*[(\[].*[)\]]$|(?<=[+-]\d{4}) [A-Z]{3,5}$", "", text)
    day_first = bool(re.match(r"\d\d?\.\d\d?\.", text)) if date_order is None else date_order == "day"
    year_first = bool(re.match(r"\d{4}", text))
    moment = read(day_first and not year_first, "2001-01-01")
    if moment != read(day_first and not year_first, "2004-03-03"):
        raise ValueError("not a whole date")
    if date_order is None and not (day_first or year_first) and moment != read(True, "2001-01-01"):
        raise Unreadable(f"in {text!r} the day or the month could come first; add --date-order day or month", line)
    return moment


def read_messages(record: Object, source: Source, line: int) -> list[Object]:
    """The record as messages. If it is none, it is kept as an event, and reported."""
    fields = dict(record)
    for name, spellings in _FIELDS.items():
        if name not in fields and (found := spelled(fields, *spellings)):
            fields[name] = fields.pop(found)
    if "role" not in record and "content" not in fields and "tool_calls" not in fields:
        source.note(line, "not a message, and kept as a source_record event")
        return [kept(record)]
    if isinstance(role := fields.get("role"), str):
        fields["role"] = _ROLES.get(_plain(role), role)
    fields["content"] = _content(fields.get("content"))
    misfits: Object = {}
    if (instant := read_time(fields.get("timestamp"), source, line)) is not None:
        fields["timestamp"] = format_time(instant)
    elif unread := fields.pop("timestamp", None):
        misfits["timestamp"] = unread
    while True:
        try:
            return _with_misfits(normalize(fields), misfits)
        except BadField as error:
            if error.field in ("role", "content") or error.field not in fields:
                source.problem(line, f"kept only as a source_record event: {error}")
                return [kept(record)]
            misfits[error.field] = fields.pop(error.field)
            source.note(None, f"a value of `{error.field}` does not fit ours, and is kept under _sd.caller")


def _content(content: Any) -> Any:
    if content is None or isinstance(content, str) or is_array(content):
        return content
    return [content] if is_object(content) and ("type" in content or "text" in content) else dumps(content).decode()


def _with_misfits(messages: list[Message], misfits: Object) -> list[Object]:
    if misfits:
        messages[-1]["_sd"] = {"caller": messages[-1].get("_sd", {}).get("caller", {}) | misfits}
    return [dict(message) for message in messages]


def kept(record: Object) -> Object:
    return fields_of(SourceRecord(record))
