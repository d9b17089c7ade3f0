"""What holds for any line of a log, be it a message or an event: its check, its time, and its latest version."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from .events import TRANSCRIPT_EVENTS, Superseded, event_in, fields_of
from .messages import Message
from .validation import BadField, parse


def amended(line: Object, amendment: Object) -> Object:
    """A message's line in the version that an `amend` event gives it. It keeps its `seq` and its times."""
    if "role" not in line:
        return line
    message = amendment["message"]
    # `seq` must be the first key, and must not be the new version's.
    result: Object = {"seq": 0, **message}
    result["seq"] = line["seq"]
    result["timestamp"] = line["timestamp"]
    old_metadata = line.get("_sd", {})
    if "at" in old_metadata:
        result["_sd"] = {"at": old_metadata["at"]} | message.get("_sd", {})
    return result


def superseded(line: Object) -> Object:
    """A line that lies in a superseded span, as it is shown. The session's own events there stay as they are."""
    if "role" not in line and line["type"] not in TRANSCRIPT_EVENTS:
        return line
    return {"seq": line["seq"], **fields_of(Superseded()), "timestamp": line["timestamp"]}


class _Metadata(Struct):
    """The part of a line's `_sd` that must be checked."""

    at: str | None = None


class _Envelope(Struct):
    """The fields that messages and events have in common."""

    seq: Annotated[int, Meta(ge=1)]
    timestamp: str
    type: str | None = None
    metadata: _Metadata | None = msgspec.field(name="_sd", default=None)


def check_line(line: Any) -> Object:
    """Return the line if every rule that reads a log can rely on it. Raises `Invalid` otherwise."""
    envelope = parse(line, _Envelope)
    try:
        parse_time(envelope.timestamp)
        if envelope.metadata and "at" in line["_sd"]:
            parse_time(envelope.metadata.at or "")
    except ValueError as error:
        raise BadField("timestamp", str(error)) from None
    if "role" in line:
        parse(line, Message)
    elif envelope.type is None:
        raise BadField("", "has neither a role nor a type")
    else:
        event_in(line)
    return line


def effective_time(line: Object | Message) -> int:
    """The time that a line has for the timers: its arrival, where that differs from its timestamp."""
    metadata: Object = line.get("_sd") or {}
    return parse_time(metadata.get("at") or line.get("timestamp") or "")
