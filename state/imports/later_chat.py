"""A chat file that is imported again. Its messages are matched with the log's by their order."""

from collections.abc import Iterable

from ...protocol.jsontext import Object
from ..log import events
from ..log.messages import Message, is_earlier_stage, is_message, is_resend_of, seq_of
from ..sessions.change import Change
from ..sessions.history import History
from ..tokens.counter import ROUGH
from .items import add_event, add_message, as_message


def is_later_stage(item: Message, stored: Message) -> bool:
    """Whether the item is the stored message, with more of it written."""
    return "id" in stored and stored["id"] == item.get("id") and is_earlier_stage(stored, item)


def is_same_message(item: Message, stored: Message) -> bool:
    return is_resend_of(stored, item) or is_later_stage(item, stored) or is_later_stage(stored, item)


class LaterChat:
    """The `Extension` for messages one after another."""

    def __init__(self, items: Iterable[Object], history: History) -> None:
        self._items = iter(items)
        self._amendments: list[events.Amended] = []
        # The source's records that the log has after its last message.
        self._last_records: list[Object] = []
        self.added = 0
        self.diverges = not self._skip_known(history.lines())

    def _skip_known(self, lines: Iterable[Object]) -> bool:
        """Skip the items that the log has. Returns False at a message that is another."""
        for line in lines:
            if line.get("type") == "source_record":
                self._last_records.append(line["record"])
            if not is_message(line):
                continue
            self._last_records.clear()
            item = next(filter(is_message, self._items), None)
            if item is None:
                break
            if not is_same_message(item, line):
                return False
            if is_later_stage(item, line):
                newer = dict(as_message(dict(item)))
                self._amendments.append(events.Amended(seq_of(line), newer, ROUGH.message(line), line.get("usage")))
        return True

    def extend(self, change: Change) -> None:
        for amendment in self._amendments:
            change.record(amendment)
        for item in self._items:
            if "role" in item:
                add_message(change, item)
                self.added += 1
            elif item["record"] not in self._last_records:
                add_event(change, item)
