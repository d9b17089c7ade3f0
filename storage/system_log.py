"""A log of what belongs to no session. It has a session log's form, and is as durable."""

from ..protocol import times
from ..protocol.jsontext import Object
from ..state.events import LOG_FORMAT, Event, Header, fields_of
from .store import Damaged, Store


class SystemLog:
    """Calls block, and the caller makes one at a time. `read` comes first."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._last_seq = 0
        # What a repair did.
        self.problem: str | None = None

    def read(self) -> list[Object]:
        if self._store.stamp(self._name) is None:
            return []
        try:
            lines = list(self._store.replay(self._name))
        except Damaged as damage:
            self.problem = f"the {self._name} log was damaged ({damage}); {self._store.repair(self._name)}"
            lines = list(self._store.replay(self._name))
        self._last_seq = len(lines)
        return lines

    def append(self, events: list[Event]) -> None:
        is_new = self._store.stamp(self._name) is None
        first, now = 1 if is_new else self._last_seq + 1, times.format_time(times.now())
        batch = [Header(LOG_FORMAT, self._name), *events] if is_new else events
        lines = [{"seq": seq, **fields_of(event), "timestamp": now} for seq, event in enumerate(batch, first)]
        (self._store.create if is_new else self._store.append)(self._name, lines)
        self._last_seq = first + len(lines) - 1
