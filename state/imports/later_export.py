"""A later export of a session that is stored already. Its messages are matched by order, and its events by content."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

from ...protocol.jsontext import Object
from ..log.lines import superseded
from ..log.messages import Message, inherited, is_message, is_reread, seq_of
from ..log.spans import covers, merge_overlapping
from ..sessions.change import Change
from ..sessions.history import History
from .items import add_message, as_message, pop_original
from .later_chat import is_later_stage, is_same_message
from .later_events import FreeNames, LaterEvents
from .seq_map import SeqMap
from .sizes import MessageSizes


class LaterExport:
    """The `Extension` for the lines of one of our logs.

    Either log may have been corrected by a `Reread` that the other has not had. The lines that this withdrew are known
    by their times, which is all that an export keeps of them.
    """

    def __init__(self, items: Callable[[], Iterable[Object]], history: History, free_names: FreeNames) -> None:
        self._raw_items = items
        self._history = history
        self._sizes = MessageSizes()
        self._seqs = SeqMap()
        self._events = LaterEvents(history, self._sizes, self._seqs, free_names)
        rereads = (item for item in items() if item.get("type") == "reread")
        self._superseded = merge_overlapping(span for reread in rereads for span in reread.get("superseded", ()))
        # The stored messages of which the export has a later version that no `amend` event gives, each with that.
        self._outgrown: list[tuple[Message, Message]] = []
        # The stored messages that the export has withdrawn, and the seqs of its messages that the log has withdrawn.
        self._withdrawn_there: list[Message] = []
        self._withdrawn_here: set[int] = set()
        self.added = 0
        self.diverges = not self._compare()

    def _items(self) -> Iterator[Object]:
        """The export's lines, with a placeholder for each that is withdrawn."""
        for item in self._raw_items():
            yield superseded(item) if covers(self._superseded, item["seq"]) else item

    def _compare(self) -> bool:
        """Take note of the log's lines. Returns False at a message that is not the export's."""
        their_times = _withdrawn_times(self._items()) if self._superseded else set[str]()
        our_times = _withdrawn_times(self._history.lines()) if self._history.session.superseded else set[str]()
        messages = (item for item in self._items() if "role" in item)
        item = next(messages, None)
        for line in self._history.lines():
            if not is_message(line):
                self._events.note_stored(line)
                continue
            self._sizes.note(line)
            while item and item["timestamp"] in our_times and not self._match(item, line):
                self._withdrawn_here.add(item["seq"])
                item = next(messages, None)
            if item and self._match(item, line):
                self._note_match(item, line)
                item = next(messages, None)
            elif line.get("timestamp") in their_times:
                self._withdrawn_there.append(line)
            elif item:
                return False
            else:
                self._seqs.our_messages.append(seq_of(line))
        return True

    def _match(self, item: Object, stored: Message) -> bool:
        """Whether the two are one message, which either log may have amended."""
        first_version = _first_version(item)
        if is_same_message(as_message(item), stored) or is_same_message(first_version, stored):
            return True
        return is_same_message(first_version, cast("Message", self._history.raw_line(seq_of(stored))))

    def _note_match(self, item: Object, stored: Message) -> None:
        self._seqs.our_messages.append(seq_of(stored))
        first_version = _first_version(item)
        if is_later_stage(first_version, stored) or self._is_rewritten(first_version, stored):
            self._outgrown.append((stored, first_version))

    def _is_rewritten(self, new: Message, stored: Message) -> bool:
        """Whether the export has this message anew, after withdrawing the version that the log has."""
        if not is_reread(new) or is_reread(stored):
            return False
        return not is_reread(cast("Message", self._history.raw_line(seq_of(stored))))

    def extend(self, change: Change) -> None:
        self._follow_correction(change)
        for item in self._items():
            if "role" not in item:
                if seq := self._events.bring(change, item):
                    self._seqs.add(item["seq"], seq)
            elif item["seq"] not in self._withdrawn_here:
                self._seqs.add(item["seq"], self._seq_of_message(change, item), is_message=True)

    def _follow_correction(self, change: Change) -> None:
        """Amend what is outgrown, and take back what the export has withdrawn."""
        before = self._sizes.abandoned(change)
        abandoned = before | {seq_of(message) for message in self._withdrawn_there}
        for stored, newer in self._outgrown:
            self._events.amend(change, stored, newer)
            if self._is_rewritten(newer, stored):
                # A rewind that follows its new version says if that is taken back.
                abandoned.discard(seq_of(stored))
        for message in self._withdrawn_there:
            if "usage" in message:
                # Its new version brings the usage, which must not count twice.
                self._events.amend(change, message, inherited(message))
        if abandoned != before:
            change.record(self._sizes.rewind(change, abandoned))

    def _seq_of_message(self, change: Change, item: Object) -> int:
        """Give the seq of the export's next message, adding it if the log lacks it."""
        index = len(self._seqs.messages)
        if index == len(self._seqs.our_messages):
            # An amended message is stored in its first version, since the event that amends it follows.
            message = add_message(change, pop_original(item) or item)
            self._sizes.note(message)
            self._events.note_version(message)
            self._seqs.our_messages.append(seq_of(message))
            self.added += 1
        return self._seqs.our_messages[index]


def _first_version(item: Object) -> Message:
    copy = item | {"_sd": dict(item["_sd"])} if item.get("_sd") else item
    return as_message(pop_original(copy) or copy)


def _withdrawn_times(lines: Iterable[Object]) -> set[str]:
    return {line["timestamp"] for line in lines if line.get("type") == "superseded"}
