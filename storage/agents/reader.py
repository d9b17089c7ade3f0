"""What the readers share. One turns records into messages and events, from a transcript's start or a bookmark.

A reader marks the records at which it could begin again, and the next reading begins at the last of them. So a reply
that is still being written is simply read again, whole, and no reader keeps anything between readings.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ...state.compaction.summary import OUR_TAGS
from ...state.log.events import AgentCompacted, Bookmark, Event, Relation, SourceRecord, fields_of
from ...state.log.messages import Message
from ...state.log.validation import parse
from ..imports.spellings import read_time
from .feeds import Feed, NeedsFullRead, Position
from .fields import content_of, text
from .tree import Tree

# Marks a message that only repeats an earlier one.
ECHO = "_echo"
# Marks a message that was read from the parent's file.
BORROWED = "_borrowed"
# In a reader's state: the parent's file did not have all that this one goes on from.
LACKS_HISTORY = "lacks_history"
HAS_COPIES = "has_copies"


@dataclass
class Metadata:
    id: str | None = None
    # The id that it should have in the store, where that is not `id`.
    session_id: str | None = None
    cwd: str | None = None
    parent: str | None = None
    relation: Relation | None = None
    title: str | None = None
    key: str | None = None
    created: str | None = None
    # Records at which a fork that names no parent could begin. The first is where this one does.
    roots: list[str] = field(default_factory=list[str])


class Reader(ABC):
    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        self.feed, self._start = feed, start
        self.metadata = Metadata()
        self.tree = Tree()
        # All that a reading from a bookmark knows of what came before. It is stored, so it stays small.
        self.state: Object = dict(start.state) if start else {}
        self.bookmark: Bookmark | None = None
        # The number of items before the bookmark.
        self.settled = 0
        self.line = 0
        self._has_spoken = start is not None
        self._ready: list[Object] = []
        self._open: list[Object] = []

    @abstractmethod
    def take(self, record: Object) -> None: ...

    def finish(self) -> None:  # noqa: B027 - not every reader has something left to do
        pass

    def records(self) -> Iterable[tuple[int, Object]]:
        return self.feed.records(self._start)

    def items(self) -> Iterator[Object]:
        for line, record in self.records():
            self.line = line
            self.take(record)
            if self._ready:
                yield from self._checked(self._ready)
                self._ready = []
        self.finish()
        yield from self._checked(self._ready + self._open)

    def _checked(self, items: list[Object]) -> Iterator[Object]:
        for item in items:
            try:
                if "role" in item:
                    parse(item, Message)
            except Invalid as error:
                self.feed.source.problem(None, f"the message {item['id']} is kept only as a source_record: {error}")
                item = fields_of(SourceRecord(item))
            yield item

    @property
    def is_full_read(self) -> bool:
        return self._start is None

    def require_full_read(self) -> None:
        if not self.is_full_read:
            raise NeedsFullRead

    def could_begin_at(self, position: Position | None) -> None:
        """Nothing that has been emitted will change any more."""
        self.settled += len(self._open)
        self._ready += self._open
        self._open = []
        self.bookmark = position and Bookmark(*position, dict(self.state))

    def take_time(self, record: Object) -> None:
        """What is emitted has the time of the last record that had one."""
        if (instant := read_time(record.get("timestamp"), self.feed.source, self.line)) is not None:
            self.state["time"] = format_time(instant)
            self.metadata.created = self.metadata.created or self.state["time"]

    def _emit(self, item: Object) -> Object:
        if time := text(self.state.get("time")):
            item["timestamp"] = time
        self._open.append(item)
        return item

    def say(self, message_id: str, role: str, content: Any, **fields: Any) -> Object:
        """A message in the turn at the tree's tip. It can be changed until the next `could_begin_at`."""
        self._has_spoken = True
        self.tree.add(message_id)
        given = {name: value for name, value in fields.items() if value}
        return self._emit({"role": role, "content": content, "id": message_id, **given})

    def say_for_user(self, message_id: str, typed: list[Object], injected: list[Object], boilerplate: bool) -> None:
        """Boilerplate is what the agent tells its model of itself, which is of no use to another."""
        if typed and text(typed[0].get("text")).startswith(OUR_TAGS):
            typed, injected, boilerplate = [], injected + typed, False
        if injected:
            ours = boilerplate and {"boilerplate": True}
            self.say(message_id + "#added" * bool(typed), "user", content_of(injected), origin="injected", _sd=ours)
        if typed:
            self.say(message_id, "user", content_of(typed))

    def event(self, event: Event) -> Object:
        return self._emit(fields_of(event))

    def compacted(self, record_id: str, summary: str, usage: Object | None = None) -> None:
        self.event(AgentCompacted(record_id, summary, usage or None))
        if summary and not self._has_spoken:
            # A fork can begin here, and then the summary is all that it has of what came before.
            self.say(f"{record_id}#summary", "user", summary, origin="injected")

    def unknown(self, record: Object, kind: Any) -> None:
        name = str(kind)[:60] if kind else "(none)"
        self.feed.source.note(None, f"records of the unknown type {name!r} are kept as events")
        self.event(SourceRecord(record, name))
