"""Turning an imported conversation into log lines.

An *item* is a message or an event read from the source. A message may be marked `abandoned`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

from ..protocol.errors import Invalid
from ..protocol.jsontext import Object
from ..protocol.times import format_time
from .log import events
from .log.messages import Message, is_earlier_stage, is_message, is_resend_of, seq_of
from .log.spans import SpanBuilder
from .sessions import lifecycle
from .sessions.change import Change
from .tokens.counter import ESTIMATE

# Of a later export's events, those that mean the same in another log. The rest point at seqs, or follow from timers.
_PORTABLE_EVENTS = ("source_record", "title", "summary", "pin", "settings")


@dataclass(frozen=True)
class SessionMetadata:
    """What a source says of a conversation besides its lines."""

    format: str
    id: str | None = None
    key: str | None = None
    title: str | None = None
    summary: str | None = None
    agent: str | None = None
    parent_id: str | None = None
    started_at: int | None = None
    last_message_at: int | None = None
    archived: bool = False
    # The lines are a log of ours, to be copied as they are.
    verbatim: bool = False


def _event_content(event: Object) -> Object:
    """Return an event without the fields that differ from one log to another."""
    return {name: value for name, value in event.items() if name not in ("seq", "timestamp", "_sd")}


def _pop_original(item: Object) -> Object | None:
    """Remove from an exported message the version that it had before it was amended. Returns that, if it is valid."""
    metadata: Object = item.get("_sd") or {}
    original = metadata.pop("original", None)
    if original is None:
        return None
    if not metadata:
        del item["_sd"]
    try:
        return events.check_line(original) if original.get("seq") == item.get("seq") else None
    except (Invalid, AttributeError):
        return None


class ConversationImport:
    """One import of a source's items: into a new log with `begin`, or into an old one with `skip_known`, `extend`."""

    def __init__(self, items: Iterable[Object]) -> None:
        self._items = iter(items)
        self._amendments: list[events.Amended] = []
        self._abandoned = SpanBuilder()
        # Of the messages that are not abandoned.
        self._live_messages = 0
        self._live_tokens = 0
        # How many messages were added to the log.
        self.added = 0

    def skip_known(self, stored: Iterable[Object], verbatim: bool) -> bool:
        """Skip the items that a log's `stored` lines already hold. Returns False if their messages diverge."""
        events_after_last_message: list[Object] = []
        for line in stored:
            if not is_message(line):
                events_after_last_message.append(_event_content(line))
                continue
            events_after_last_message.clear()
            item = next(filter(is_message, self._items), None)
            if item is None:
                return True
            current = self._reconcile(line, item)
            if current is None:
                return False
            self._count(current, is_abandoned="abandoned" in item)

        event_types = _PORTABLE_EVENTS if verbatim else ("source_record",)

        def is_new(item: Object) -> bool:
            if "role" in item:
                return True
            return item["type"] in event_types and _event_content(item) not in events_after_last_message

        self._items = filter(is_new, self._items)
        return True

    def _reconcile(self, stored: Message, item: Message) -> Message | None:
        """Return the version of a message that the log is to have, or None if the item is another message.

        If the item is a later stage of the stored message, an amendment is queued for `extend`.
        """
        has_same_id = "id" in stored and stored["id"] == item.get("id")
        if has_same_id and is_earlier_stage(stored, item):
            seq = seq_of(stored)
            newer: Object = {name: value for name, value in item.items() if name not in ("seq", "abandoned")}
            _pop_original(newer)
            self._amendments.append(events.Amended(seq, newer, ESTIMATE.message(stored), stored.get("usage")))
            return cast("Message", {**newer, "seq": seq})
        if is_resend_of(stored, item) or (has_same_id and is_earlier_stage(item, stored)):
            return stored
        return None

    def extend(self, change: Change) -> None:
        """Add the remaining items to the log that `skip_known` was given."""
        for amendment in self._amendments:
            change.record(amendment)
        for item in self._items:
            self._add(change, item, not_before=change.session.last_message_at)
        if change.session.last_seq > change.before.last_seq:
            self._record_rewind(change)

    def begin(self, change: Change, metadata: SessionMetadata, imported: events.Imported) -> Iterator[Object]:
        """Make a new log of the items, and yield its lines as they are made. The last few stay in `change`."""
        if metadata.verbatim:
            return self._copy_log(change, metadata, imported)
        return self._convert(change, metadata, imported)

    def _copy_log(self, change: Change, metadata: SessionMetadata, imported: events.Imported) -> Iterator[Object]:
        session = change.session
        for item in self._items:
            self._copy_line(change, item)
            yield from change.take()
        if session.status == "new":
            lifecycle.start(change, session.active_at)
        if session.id != metadata.id:
            change.record(imported)

    def _copy_line(self, change: Change, item: Object) -> None:
        """Copy a line of one of our logs under its own seq, with a `gap` event for each seq that is missing."""
        item.pop("abandoned", None)
        # An amended message is stored in its first version, since the event that amends it follows.
        line = _pop_original(item) or item
        if line["seq"] == 1:
            line["id"] = change.session.id
        if events.effective_time(line) > change.now:
            line["_sd"] = {**(line.get("_sd") or {}), "at": format_time(change.now)}
        while change.session.last_seq < line["seq"] - 1:
            change.record(events.Gap())
        change.write(line)
        if "role" in line:
            self.added += 1

    def _convert(self, change: Change, metadata: SessionMetadata, imported: events.Imported) -> Iterator[Object]:
        session = change.session
        started_at = change.now if metadata.started_at is None else min(metadata.started_at, change.now)
        change.record(
            events.Header(events.LOG_FORMAT, session.id, metadata.key, metadata.agent, metadata.parent_id), started_at
        )
        change.record(imported)
        for item in self._items:
            # Timestamps can run backwards, and the timers go by the latest.
            not_before = session.last_message_at if session.message_count else None
            self._add(change, item, not_before, default_time=metadata.last_message_at)
            yield from change.take()
        self._record_rewind(change)
        if metadata.title:
            change.record(events.Titled(metadata.title))
        if metadata.summary:
            change.record(events.Summarized(metadata.summary))

    def _add(self, change: Change, item: Object, not_before: int | None, default_time: int | None = None) -> None:
        """Add an item under the log's next seq. A message counts from a time between `not_before` and now."""
        is_abandoned = item.pop("abandoned", False)
        item.pop("seq", None)
        _pop_original(item)
        if "timestamp" in item:
            at = events.effective_time(item)
        elif default_time is not None:
            at = default_time
        else:
            at = change.session.last_message_at
        if not is_message(item):
            change.write({"timestamp": format_time(at), **item})
            return
        if not_before is not None:
            at = max(at, not_before)
        lifecycle.admit(change, item, min(at, change.now))
        added_message = next(line for line in reversed(change.lines) if is_message(line))
        self._count(added_message, is_abandoned)
        self.added += 1

    def _count(self, message: Message, is_abandoned: bool) -> None:
        """Count a message of the log towards the spans and the totals of a `rewind` event."""
        if is_abandoned:
            self._abandoned.add(seq_of(message))
        else:
            self._abandoned.end_run()
            self._live_messages += 1
            self._live_tokens += ESTIMATE.message(message)

    def _record_rewind(self, change: Change) -> None:
        """Record which messages are abandoned, if the source and the log differ on that."""
        spans = self._abandoned.spans
        if spans != change.session.abandoned:
            change.record(events.Rewound(spans, self._live_messages, self._live_tokens))
