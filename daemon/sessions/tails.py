"""The last messages of the sessions that are being read, kept as the JSON that readers get.

An agent reads the end of its conversation after each append. So that is parsed once, and then follows the change feed.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from ...protocol import jsontext
from ...protocol.json_slices import rough_size
from ...protocol.jsontext import Object
from ...state.log.messages import Message, for_readers, is_message
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.log.store import Damaged
from ..log.change_feed import ChangeFeed

# Reading no more than this from the end of a log takes less time than changing threads does.
MOST_MESSAGES = 200
_MOST_BYTES = 256 << 10
_MOST_SESSIONS = 16
# A larger change is not serialized on the event loop.
_MOST_NEW_BYTES = 32 << 10


class _Tail:
    """Up to so many of a session's last messages, oldest first."""

    def __init__(self, session: Session, count: int, messages: Iterable[bytes]) -> None:
        self.last_seq = session.last_seq
        self._abandoned = session.abandoned
        self._count = count
        self._messages = deque(messages, count)

    def has(self, session: Session, count: int) -> bool:
        return self.last_seq == session.last_seq and count <= self._count

    def last(self, count: int) -> Iterable[bytes]:
        return islice(self._messages, max(0, len(self._messages) - count), None)

    def is_continued_by(self, session: Session, lines: list[Object]) -> bool:
        """Whether these lines come next, and leave the earlier messages as they were."""
        is_next = bool(lines) and lines[0]["seq"] == self.last_seq + 1
        return is_next and session.abandoned == self._abandoned and not session.amended

    def extend(self, lines: list[Object]) -> None:
        self.last_seq = lines[-1]["seq"]
        self._messages.extend(_serialized(line) for line in lines if is_message(line))

    def size(self) -> int:
        return sum(map(len, self._messages))


class Tails:
    """The tails of the few sessions whose ends were read last. It is for the event loop's thread."""

    def __init__(self, feed: ChangeFeed) -> None:
        # By session id. The one that was last read is last.
        self._tails: dict[str, _Tail] = {}
        feed.on_change(self._note_change)

    def last(self, history: StoredHistory, count: int) -> Iterable[bytes] | None:
        """The last messages, oldest first, unless they would take too long to read on the event loop."""
        session = history.session
        tail = self._tails.pop(session.id, None)
        if tail is None or not tail.has(session, count):
            tail = _read_tail(history, count)
        if tail is None:
            return None
        self._tails[session.id] = tail
        if len(self._tails) > _MOST_SESSIONS:
            del self._tails[next(iter(self._tails))]
        return tail.last(count)

    def _note_change(self, session: Session, lines: list[Object]) -> None:
        """A log that was removed, repaired or read again comes with no lines, and so its tail is dropped."""
        tail = self._tails.get(session.id)
        if tail is None:
            return
        if tail.is_continued_by(session, lines) and rough_size(lines, _MOST_NEW_BYTES) <= _MOST_NEW_BYTES:
            tail.extend(lines)
            if tail.size() <= _MOST_BYTES:
                return
        del self._tails[session.id]


def _read_tail(history: StoredHistory, count: int) -> _Tail | None:
    session = history.session
    if session.amended:
        return None
    latest_first: list[bytes] = []
    with suppress(Damaged):
        for line in history.raw_tail(_MOST_BYTES):
            seq = line["seq"]
            if len(latest_first) == count or seq == 1:
                return _Tail(session, count, reversed(latest_first))
            if is_message(line) and not session.is_abandoned(seq):
                latest_first.append(_serialized(line))
    return None


def _serialized(message: Message) -> bytes:
    return jsontext.dumps_at_once(for_readers(message))
