"""A later export of a session that is stored already. Its messages are matched by order, and its events by content."""

from collections.abc import Callable, Iterable
from typing import cast

from ...protocol.jsontext import Object
from ..log.messages import Message, is_message, seq_of
from ..sessions.change import Change
from ..sessions.history import History
from .items import add_message, as_message, pop_original
from .later_chat import is_later_stage, is_same_message
from .later_events import FreeNames, LaterEvents
from .seq_map import SeqMap
from .sizes import MessageSizes


class LaterExport:
    """The `Extension` for the lines of one of our logs."""

    def __init__(self, items: Callable[[], Iterable[Object]], history: History, free_names: FreeNames) -> None:
        self._items = items
        self._history = history
        self._sizes = MessageSizes()
        self._seqs = SeqMap()
        self._events = LaterEvents(history, self._sizes, self._seqs, free_names)
        # The stored messages that the export has in a later stage from their first version on, each with that.
        self._outgrown: list[tuple[Message, Message]] = []
        self.added = 0
        self.diverges = not self._compare()

    def _compare(self) -> bool:
        """Take note of the log's lines. Returns False at a message that is not the export's."""
        messages = (item for item in self._items() if "role" in item)
        for line in self._history.lines():
            if not is_message(line):
                self._events.note_stored(line)
                continue
            self._sizes.note(line)
            item = next(messages, None)
            if item is not None and not self._match(item, line):
                return False
        return True

    def _match(self, item: Object, stored: Message) -> bool:
        """Whether the two are one message, which either log may have amended."""
        first_version = as_message(pop_original(item) or item)
        if is_later_stage(first_version, stored):
            self._outgrown.append((stored, first_version))
        if is_same_message(as_message(item), stored) or is_same_message(first_version, stored):
            return True
        return is_same_message(first_version, cast("Message", self._history.raw_line(seq_of(stored))))

    def extend(self, change: Change) -> None:
        for stored, newer in self._outgrown:
            self._events.amend(change, stored, newer)
        for item in self._items():
            if "role" in item:
                self._seqs.add(item["seq"], self._seq_of_message(change, item), is_message=True)
            elif seq := self._events.bring(change, item):
                self._seqs.add(item["seq"], seq)

    def _seq_of_message(self, change: Change, item: Object) -> int:
        """Give the seq of the export's next message, adding it if the log lacks it."""
        index = len(self._seqs.messages)
        if index == len(self._sizes.seqs):
            # An amended message is stored in its first version, since the event that amends it follows.
            message = add_message(change, pop_original(item) or item)
            self._sizes.note(message)
            self._events.note_version(message)
            self.added += 1
        return self._sizes.seqs[index]
