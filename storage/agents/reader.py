"""`Reader`, the base of the classes that turn an agent's records into messages and events.

A subclass implements `read_record`, which is called for each record in order. In it:

- Fill `metadata` with the conversation's `id`, and with its `cwd` and whatever else the agent records.
- Call `note_time(record)`, so that what is added next has the record's time. Name the field, unless it is `timestamp`.
- Call `add_message` or `add_user_input` for a turn, `add_compaction`, or `add_unknown_record`. A message's id must be
  the same each time that the transcript is read.
- Call `set_bookmark(self.feed.position())` before a record at which a later read could begin. This is optional:
  without it, a followed transcript is read from its start each time that it grows.
- If the agent can rewind, call `tree.begin_turn()` for each turn, and move `tree.tip` at a rewind. If a rewind
  removes the records, call `note_gone_on` at each prompt.

The next read begins at the last bookmark. So a reply that is still being written is simply read again, whole, and no
reader keeps anything between reads but `state`. A read from a bookmark does not see the header. If it meets a record
that it cannot understand without the earlier ones, it calls `require_full_read`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ...state.context.tags import OUR_TAGS
from ...state.log.events import AgentCompacted, Bookmark, Event, Relation, SourceRecord, fields_of
from ...state.log.messages import Message
from ...state.log.validation import parse
from ..imports.spellings import read_program_time
from .feeds import Feed, NeedsFullRead, Position
from .fields import as_text
from .parts import UserInput, content_of, text_in
from .tree import Tree

# A flag on a message: it only repeats an earlier one.
ECHO = "_echo"
# A flag on a message: it was read from the parent's file.
BORROWED = "_borrowed"
# A key of a reader's state: the parent's file did not have all that this one goes on from.
LACKS_HISTORY = "lacks_history"
# A key of a reader's state: the transcript can have copies of its parent's messages, even if it is no fork.
HAS_COPIES = "has_copies"

_TYPE_NAME_CHARACTERS = 60


@dataclass
class Metadata:
    """What a transcript, and the files beside it, say of the conversation. `id` and `parent` are the agent's ids."""

    id: str | None = None
    # The id of the conversation that an earlier reader took it to be part of. If that was deleted, so is this.
    former_id: str | None = None
    # The id that it should have in the store, where that is not `id`.
    session_id: str | None = None
    cwd: str | None = None
    # The folder that it has moved to since it began in `cwd`.
    later_cwd: str | None = None
    # The git branches that it has been on, in turn. See `note_branch`.
    branches: list[str] = field(default_factory=list[str])
    parent: str | None = None
    relation: Relation | None = None
    title: str | None = None
    # The agent's titles that are only machine text. A session that an earlier reader gave one loses it.
    refused_titles: list[str] = field(default_factory=list[str])
    key: str | None = None
    created: str | None = None
    # Records at which a fork that names no parent could begin. The first is where this conversation does.
    roots: list[str] = field(default_factory=list[str])

    def note_branch(self, branch: str) -> None:
        """Call it for each record that names the branch. Git says `HEAD` where there is none."""
        if branch not in ("", "HEAD", *self.branches[-1:]):
            self.branches.append(branch)

    def set_parent(self, parent: str, relation: Relation | None) -> None:
        self.parent = parent
        self.relation = relation


class Reader(ABC):
    """One read of one transcript, from its start or from a bookmark."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        self.feed = feed
        self.metadata = Metadata()
        self.tree = Tree()
        # All that a read from a bookmark knows of what came before. It is stored, so it stays small, and its keys stay.
        self.state: Object = dict(start.state) if start else {}
        # Where the next read can begin.
        self.bookmark: Bookmark | None = None
        # The number of items before the bookmark.
        self.settled_count = 0
        # A message from before this time that the transcript lacks was taken back. See `note_gone_on`.
        self.removed_before: str | None = None
        # The number of the line that is being read.
        self.line = 0
        self._start = start
        self._problems_before = self._problem_count()
        self._gone_on_at: str | None = None
        self._has_messages = start is not None
        # The items that have yet to be yielded: those before the bookmark, and those that can still change.
        self._settled_items: list[Object] = []
        self._open_items: list[Object] = []

    @abstractmethod
    def read_record(self, record: Object) -> None:
        """Add the messages and events that the record stands for. No field of it can be relied on: see fields.py."""

    def finish(self) -> None:  # noqa: B027 - not every reader has something left to do
        """Do what is left after the last record."""

    def records(self) -> Iterable[tuple[int, Object]]:
        """The records to read, each with its line number. Override it if a conversation spans several files."""
        return self.feed.records(self._start)

    def items(self, records: Iterable[tuple[int, Object]]) -> Iterator[Object]:
        """Read the records, and yield their messages and events."""
        for line, record in records:
            self.line = line
            self.read_record(record)
            if self._settled_items:
                yield from self._validated(self._settled_items)
                self._settled_items = []
        self.finish()
        # A record that cannot be read leaves a gap too.
        if self._gone_on_at and self._problem_count() == self._problems_before:
            self.removed_before = self._gone_on_at
        yield from self._validated(self._settled_items + self._open_items)

    def _validated(self, items: list[Object]) -> Iterator[Object]:
        """Yield the items, with an event in place of each message that is not valid."""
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
        """Whether this read begins at the transcript's start."""
        return self._start is None

    def require_full_read(self) -> None:
        """Give up a read from a bookmark. The caller then reads from the start."""
        if not self.is_full_read:
            raise NeedsFullRead

    def set_bookmark(self, position: Position | None) -> None:
        """Declare that nothing added so far will change, and that the next read can begin at `position`, if any."""
        self.settled_count += len(self._open_items)
        self._settled_items += self._open_items
        self._open_items = []
        if position is None:
            self.bookmark = None
        else:
            self.bookmark = Bookmark(position.offset, position.line, position.fingerprint, dict(self.state))

    def note_gone_on(self) -> None:
        """Declare that the conversation went on at the time last noted, so that a gap before that is a rewind."""
        self._gone_on_at = self.state.get("time")

    def _problem_count(self) -> int:
        source = self.feed.source
        return source.report.problem_counts[source.name]

    def note_time(self, record: Object, field_name: str = "timestamp") -> None:
        """Give the record's time, if it has one, to all that is added from here on."""
        instant = read_program_time(record.get(field_name), self.feed.source, self.line)
        if instant is not None:
            self.state["time"] = format_time(instant)
            self.metadata.created = self.metadata.created or self.state["time"]

    def add_message(self, message_id: str, role: str, content: Any, **fields: Any) -> Object:
        """Add a message to the turn at the tree's tip, leaving out empty fields.

        The message that is returned can be changed until the next `set_bookmark`.
        """
        self._has_messages = True
        self.tree.add_message(message_id)
        filled = {name: value for name, value in fields.items() if value}
        return self._add_item({"role": role, "content": content, "id": message_id, **filled})

    def add_user_input(self, message_id: str, user_input: UserInput, is_boilerplate: bool) -> None:
        """Add what the agent injected and what the person typed, as a message each.

        Injected text is boilerplate if the agent only tells its model of itself, which is of no use to another.
        """
        if user_input.typed and text_in(user_input.typed[0]).startswith(OUR_TAGS):
            # sessiond wrote it.
            user_input = user_input.all_injected()
            is_boilerplate = False
        self.add_injected(message_id, user_input, is_boilerplate)
        if user_input.typed:
            self.add_message(message_id, "user", content_of(user_input.typed))

    def add_injected(self, message_id: str, user_input: UserInput, is_boilerplate: bool) -> None:
        """Add only the injected parts, if there are any. `message_id` is left free for the typed ones."""
        if not user_input.injected:
            return
        if user_input.typed:
            message_id += "#added"
        flags = {"boilerplate": True} if is_boilerplate else None
        self.add_message(message_id, "user", content_of(user_input.injected), origin="injected", _sd=flags)

    def add_event(self, event: Event) -> None:
        self._add_item(fields_of(event))

    def add_compaction(self, record_id: str, summary: str, usage: Object | None = None) -> None:
        """Add the event that the agent compacted its own context."""
        self.add_event(AgentCompacted(record_id, summary, usage or None))
        if summary and not self._has_messages:
            # A fork can begin here, and then the summary is all that it has of what came before.
            self.add_message(f"{record_id}#summary", "user", summary, origin="injected")

    def add_unknown_record(self, record: Object, kind: Any) -> None:
        """Keep a record of a type that the reader does not know as an event, and tell the user.

        A later reader can be given it without the records around it: see kept.py.
        """
        name = str(kind)[:_TYPE_NAME_CHARACTERS] if kind else "(none)"
        self.feed.source.note(None, f"records of the unknown type {name!r} are kept as events")
        self.add_event(SourceRecord(record, name, line=self.line, state=dict(self.state)))

    def _add_item(self, item: Object) -> Object:
        if time := as_text(self.state.get("time")):
            item["timestamp"] = time
        self._open_items.append(item)
        return item
