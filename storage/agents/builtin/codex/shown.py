"""The replies that Codex shows on the screen. Each is an event, and all but a few are also an item for the model."""

import re
from typing import NamedTuple

from .....protocol.jsontext import Object
from .....protocol.slices import joined, slices
from ...fields import as_objects, as_text
from ...parts import text_in

# What an item has and its event leaves out.
_HIDDEN_MARKUP = re.compile(r"<(proposed_plan|oai-mem-citation)>.*?(?:</\1>|\Z)", re.DOTALL)
# Older versions tell of their own work in the same kind of event.
_STATUS_TEXTS = ("Compact task completed",)


class ShownReply(NamedTuple):
    """The text of one event."""

    text: str
    phase: str
    # Whether a tool has sent it while the turn goes on. Such a one never becomes an item.
    is_async: bool


def shown_replies_in(event: Object) -> list[ShownReply]:
    """The texts of an `agent_message` event, or of the `AgentMessage` in an `item_completed` one."""
    texts = [text_in(part) for part in as_objects(event.get("content"))] or [as_text(event.get("message"))]
    phase = as_text(event.get("phase"))
    is_async = event.get("delivery") == "async"
    return [ShownReply(text, phase, is_async) for text in texts if text.strip() and text not in _STATUS_TEXTS]


class ShownReplies:
    """The pairing of events with items, whichever comes first, which leaves the replies that are only events."""

    def __init__(self) -> None:
        self.unpaired: list[ShownReply] = []
        # The texts of the last item, as `_comparable` gives them.
        self._last_item_texts: list[str] = []

    def note_event(self, reply: ShownReply) -> None:
        known_texts = [*self._last_item_texts, *(_comparable(other.text) for other in self.unpaired)]
        if _comparable(reply.text) not in known_texts:
            self.unpaired.append(reply)

    def note_item(self, parts: list[Object]) -> None:
        """Drop the event of each of the item's parts."""
        texts = [_comparable(text_in(part)) for part in parts]
        self._last_item_texts = [*texts, "".join(texts)]
        for _ in parts:
            twins = [reply for reply in self.unpaired if _comparable(reply.text) in "".join(texts)]
            if twins:
                self.unpaired.remove(twins[-1])

    def end_turn(self) -> None:
        self._last_item_texts = []

    def take_unpaired(self) -> list[ShownReply]:
        unpaired = self.unpaired
        self.unpaired = []
        return unpaired


def _comparable(text: str) -> str:
    return joined("".join(part.split()) for part in slices(_HIDDEN_MARKUP.sub("", text)))
