"""When a session had messages, in few enough marks to index. By them a list for a day finds one that went on later.

Time is cut into slots. Only a slot's first and last message get a mark, so most appends add none.
"""

from typing import NamedTuple

from ...protocol.times import SECOND, parse_time
from ..log.lines import effective_time
from ..log.messages import Message, is_heartbeat, is_quiet
from .session_state import SessionState

_SLOT = 5 * 60 * SECOND
_FOR_EVER = 2**62


class Mark(NamedTuple):
    """A message's time. It speaks for its session in a period that includes `at` and ends by `until`.

    For a period that ends later, another mark speaks, or the session's last message.
    """

    at: int
    until: int


class Marker:
    """The maker of the marks for a log's next messages. It counts the same ones as `last_message_at` does."""

    def __init__(self, before: SessionState | None) -> None:
        """`before` is the session ahead of those messages, or None at the start of a log."""
        self._in_heartbeat = before is not None and before.in_heartbeat
        self._previous = before.last_message_at if before and before.last_turn_seq else None

    def marks_for(self, message: Message) -> list[Mark]:
        self._in_heartbeat = is_heartbeat(message, self._in_heartbeat)
        if self._in_heartbeat or is_quiet(message):
            return []
        arrival = effective_time(message)
        marks = self._marks_at(arrival)
        if "at" in message.get("_sd", ()):
            # It came with a time of its own, which readers and search go by. So it counts at both.
            own_time = parse_time(message.get("timestamp", ""))
            if own_time // _SLOT != arrival // _SLOT:
                marks.append(Mark(own_time, until=_FOR_EVER))
        return marks

    def _marks_at(self, at: int) -> list[Mark]:
        previous, self._previous = self._previous, at
        slot = at // _SLOT
        first_in_slot = Mark(at, until=(slot + 1) * _SLOT)
        if previous is None:
            return [first_in_slot]
        if previous // _SLOT == slot:
            return []
        # If the times go backward, nothing later speaks for the previous message.
        return [Mark(previous, until=at if at > previous else _FOR_EVER), first_in_slot]
