"""An agent's records that a program has handed us, and that stand in a session's own log."""

from collections.abc import Iterator

from ...protocol.errors import SessiondError
from ...protocol.jsontext import Object, is_object
from ...state.log.events import Bookmark, Cursor
from ..imports.source import Source
from ..log.history import StoredHistory
from .feeds import Position


class LogFeed:
    def __init__(self, source: Source, history: StoredHistory, since: int, through: int) -> None:
        self.source, self._history, self._since = source, history, since
        self.place, self.stamp = f"log:{since}", str(through)
        self._seq = 0

    def has_only_grown(self, cursor: Cursor) -> bool:
        return True

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        for line in self._history.raw_lines(start.offset - 1 if start else self._since):
            if line.get("type") == "agent_record":
                self._seq = line["seq"]
                try:
                    record = self.source.parse(self._seq, line["text"].encode())
                except SessiondError:
                    continue
                if is_object(record):
                    yield self._seq, record

    def position(self) -> Position | None:
        return Position(self._seq, self._seq, "")
