"""A log of what belongs to no session. It has a session log's form, and is as durable."""

from collections.abc import Callable, Iterator

from ...protocol import times
from ...protocol.jsontext import Object
from ...state.log.events import LOG_FORMAT, Event, Gap, Header, fields_of
from .lines import encode
from .store import Damaged, Store


class SystemLog:
    """Calls block, and the caller makes one at a time. `read` comes first, unless the caller knows `last_seq`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self.last_seq = 0
        # What a repair did.
        self.problem: str | None = None

    def stamp(self) -> str:
        return self._store.stamp(self._name) or ""

    def read(self) -> Iterator[Object]:
        if not self.stamp():
            return
        try:
            self.last_seq = sum(1 for _ in self._store.replay(self._name))
        except Damaged as damage:
            self.problem = f"the {self._name} log was damaged ({damage}); {self._store.repair(self._name)}"
            self.last_seq = sum(1 for _ in self._store.replay(self._name))
        yield from self._store.read(self._name, 0, self.last_seq)

    def append(self, events: list[Event]) -> list[Object]:
        is_new = self._store.stamp(self._name) is None
        first, now = 1 if is_new else self.last_seq + 1, times.format_time(times.now())
        batch = [Header(LOG_FORMAT, self._name), *events] if is_new else events
        lines = [{"seq": seq, **fields_of(event), "timestamp": now} for seq, event in enumerate(batch, first)]
        (self._store.create if is_new else self._store.append)(self._name, lines)
        self.last_seq = first + len(lines) - 1
        return lines

    def erase(self, is_meant: Callable[[Object], bool]) -> int:
        """Rewrite it with a `gap` for each such line, and say how many."""
        if not (erased := {line["seq"] for line in self.read() if is_meant(line)}):
            return 0
        kept = (
            {"seq": line["seq"], **fields_of(Gap()), "timestamp": line["timestamp"]} if line["seq"] in erased else line
            for line in self._store.read(self._name, 0, self.last_seq)
        )
        self._store.load(self._name, map(encode, kept))
        return len(erased)
