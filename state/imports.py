"""Turning an imported conversation into log lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

from ..protocol.errors import Invalid
from ..protocol.jsontext import Object
from ..protocol.times import format_time
from .log import events
from .log.messages import Message, is_earlier_stage, is_message, says_the_same, seq_of
from .sessions import lifecycle
from .sessions.change import Change
from .tokens.counter import ESTIMATE


@dataclass(frozen=True)
class Particulars:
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
    # The lines are a log of ours, to be taken as they are.
    verbatim: bool = False


# Of a later export's events, those that mean the same in another log. The rest point at seqs, or follow from timers.
_PORTABLE = ("source_record", "title", "summary", "pin", "settings")


def _substance(event: Object) -> Object:
    return {name: value for name, value in event.items() if name not in ("seq", "timestamp", "_sd")}


def _without_original(item: Object) -> Object | None:
    """Take from an exported message its first version, if it was amended."""
    ours: Object = item.get("_sd") or {}
    if (original := ours.pop("original", None)) is None:
        return None
    if not ours:
        del item["_sd"]
    try:
        return events.check_line(original) if original.get("seq") == item.get("seq") else None
    except (Invalid, AttributeError):
        return None


class Intake:
    """Takes a source's lines: messages, which may be marked `abandoned`, and events."""

    def __init__(self, items: Iterable[Object]) -> None:
        self._items = iter(items)
        self._abandoned: list[tuple[int, int]] = []
        self._amendments: list[events.Amended] = []
        self._in_abandoned_run = False
        self._messages = self._tokens = 0
        self.added = 0

    def skip_known(self, stored: Iterable[Object], verbatim: bool) -> bool:
        """Pass over what a log already holds. False if their messages go different ways."""
        trailing: list[Object] = []
        for line in stored:
            if not is_message(line):
                trailing.append(_substance(line))
                continue
            trailing.clear()
            item = next(filter(is_message, self._items), None)
            if item is None:
                return True
            is_one = "id" in line and line["id"] == item.get("id")
            if is_one and is_earlier_stage(line, item):
                newer: Object = {name: value for name, value in item.items() if name not in ("seq", "abandoned")}
                _without_original(newer)
                self._amendments.append(events.Amended(seq_of(line), newer, ESTIMATE.message(line), line.get("usage")))
                line = cast("Message", {**newer, "seq": seq_of(line)})
            elif not (says_the_same(line, item) or (is_one and is_earlier_stage(item, line))):
                return False
            self._tally(line, "abandoned" in item)
        wanted = _PORTABLE if verbatim else ("source_record",)
        self._items = (
            item
            for item in self._items
            if "role" in item or (item["type"] in wanted and _substance(item) not in trailing)
        )
        return True

    def extend(self, change: Change) -> None:
        """Add the rest to the log that `skip_known` was given."""
        for amendment in self._amendments:
            change.record(amendment)
        for item in self._items:
            self._take(change, item, change.session.last_message_at)
        if change.session.last_seq > change.before.last_seq:
            self._rewind(change)

    def begin(self, change: Change, about: Particulars, imported: events.Imported) -> Iterator[Object]:
        """A new log's lines, handed over as they are made."""
        session = change.session
        if about.verbatim:
            for item in self._items:
                self._copy(change, item)
                yield from change.take()
            if session.status == "new":
                lifecycle.start(change, session.active_at)
            if session.id != about.id:
                change.record(imported)
        else:
            started = min(change.now if about.started_at is None else about.started_at, change.now)
            change.record(
                events.Header(events.LOG_FORMAT, session.id, about.key, about.agent, about.parent_id), started
            )
            change.record(imported)
            for item in self._items:
                # Timestamps can run backwards, and the timers go by the latest.
                earliest = session.last_message_at if session.message_count else None
                self._take(change, item, earliest, about.last_message_at)
                yield from change.take()
            self._rewind(change)
            if about.title:
                change.record(events.Titled(about.title))
            if about.summary:
                change.record(events.Summarized(about.summary))

    def _take(self, change: Change, item: Object, earliest: int | None, untimed: int | None = None) -> None:
        abandoned = item.pop("abandoned", False)
        item.pop("seq", None)
        _without_original(item)
        if "timestamp" in item:
            at = events.counts_from(item)
        else:
            at = change.session.last_message_at if untimed is None else untimed
        if not is_message(item):
            change.write({"timestamp": format_time(at), **item})
            return
        lifecycle.admit(change, item, min(at if earliest is None else max(at, earliest), change.now))
        self._tally(next(line for line in reversed(change.lines) if is_message(line)), abandoned)
        self.added += 1

    def _copy(self, change: Change, item: Object) -> None:
        item.pop("abandoned", None)
        # The event that amends it follows.
        item = _without_original(item) or item
        if item["seq"] == 1:
            item["id"] = change.session.id
        if events.counts_from(item) > change.now:
            item["_sd"] = {**(item.get("_sd") or {}), "at": format_time(change.now)}
        while change.session.last_seq < item["seq"] - 1:
            change.record(events.Gap())
        change.write(item)
        self.added += "role" in item

    def _tally(self, message: Message, abandoned: bool) -> None:
        seq = seq_of(message)
        if not abandoned:
            self._messages += 1
            self._tokens += ESTIMATE.message(message)
        elif self._in_abandoned_run:
            self._abandoned[-1] = (self._abandoned[-1][0], seq)
        else:
            self._abandoned.append((seq, seq))
        self._in_abandoned_run = abandoned

    def _rewind(self, change: Change) -> None:
        if tuple(self._abandoned) != change.session.abandoned:
            change.record(events.Rewound(tuple(self._abandoned), self._messages, self._tokens))
