"""Adding an imported item to a log."""

from typing import cast

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ..log.lines import check_line, effective_time
from ..log.messages import Message, is_message
from ..sessions import lifecycle
from ..sessions.change import Change


def pop_original(item: Object) -> Object | None:
    """Remove from an exported message the version that it had before it was amended. Returns that, if it is valid."""
    metadata: Object = item.get("_sd") or {}
    original = metadata.pop("original", None)
    if original is None:
        return None
    if not metadata:
        del item["_sd"]
    try:
        return check_line(original | {"seq": item.get("seq")})
    except (Invalid, TypeError):
        return None


def as_message(item: Object) -> Message:
    """The item without its place in its source."""
    return cast("Message", {name: value for name, value in item.items() if name not in ("seq", "abandoned")})


def add_message(change: Change, item: Object, default_time: int | None = None) -> Message:
    """Add a message under the log's next seq, and return its line."""
    session = change.session
    if "timestamp" in item:
        at = effective_time(item)
    else:
        at = session.last_message_at if default_time is None else default_time
    if session.status != "new":
        # Timestamps can run backwards, and the timers go by the latest.
        at = max(at, session.last_message_at)
    lifecycle.admit(change, as_message(item), min(at, change.now))
    return next(line for line in reversed(change.lines) if is_message(line))


def add_event(change: Change, item: Object) -> None:
    """Add an event under the log's next seq. One with no time has that of the last message."""
    change.write(not_in_future({"timestamp": format_time(change.session.last_message_at), **item}, change.now))


def not_in_future(line: Object, now: int) -> Object:
    """The line, made to count from now if its time is later than that."""
    if effective_time(line) <= now:
        return line
    return line | {"_sd": {**(line.get("_sd") or {}), "at": format_time(now)}}
