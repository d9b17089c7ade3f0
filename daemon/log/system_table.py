"""Small system logs as tables: each event sets the row of one name."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from ...protocol.jsontext import Object
from ...state.log import events
from ...storage.log.history import StoredHistory
from ...storage.log.store import Head
from ...storage.log.system_log import SystemLog

E = TypeVar("E", bound=events.Event)


class Row(NamedTuple, Generic[E]):
    """The latest event for a name, and its timestamp."""

    event: E
    timestamp: str


class SystemTable(Generic[E]):
    """The latest event for each name in a system log. It is held in memory once it is used.

    Where hosts share the log, each use first reads what the others have added.
    """

    def __init__(self, log: SystemLog, event_types: tuple[type[E], ...], name_of: Callable[[E], str]) -> None:
        self._log = log
        self._event_types = event_types
        self._name_of = name_of
        self._rows: dict[str, Row[E]] | None = None
        # The head that the rows were read at.
        self._head: Head | None = None
        self._lock = asyncio.Lock()

    async def rows(self) -> Mapping[str, Row[E]]:
        """Every row by its name, in the order in which they were last set."""
        return await self._loaded()

    async def get(self, name: str) -> Row[E] | None:
        return (await self._loaded()).get(name)

    async def set(self, event: E) -> None:
        """Set one row, unless it is so already. It is on disk when this returns."""
        row = await self.get(self._name_of(event))
        if row is None or row.event != event:
            await self.append([event])

    async def append(self, batch: Sequence[E]) -> None:
        """Set several rows, all or none, and give each a new timestamp."""
        rows = await self._loaded()
        if not batch:
            return
        async with self._lock:
            timestamp = await self._log.append(batch)
            for event in batch:
                self._put(rows, Row(event, timestamp))

    async def erase(self, names: Collection[str]) -> None:
        """Take every event for these names out of the log itself."""

        def is_meant(line: Object) -> bool:
            event = self._event_in(line)
            return event is not None and self._name_of(event) in names

        rows = await self._loaded()
        async with self._lock:
            await self._log.erase(is_meant)
            for name in names:
                rows.pop(name, None)

    async def _loaded(self) -> dict[str, Row[E]]:
        if self._rows is not None and not self._log.is_shared:
            return self._rows
        async with self._lock:
            if self._rows is None or self._log.is_shared:
                self._rows = await self._read_on()
            return self._rows

    async def _read_on(self) -> dict[str, Row[E]]:
        """The rows with the lines that are new since they were read, or anew if the log was rewritten."""
        grown = await self._log.grown_from(self._head) if self._head else None
        if grown and self._head and self._rows is not None:
            head, rows, after = grown, self._rows, self._head.seq
        else:
            head, rows, after = await self._log.head(), dict[str, Row[E]](), 0
        if head and head.seq > after:
            new_rows = await asyncio.to_thread(self._read, self._log.history(head), after)
            if rows:
                for row in new_rows.values():
                    self._put(rows, row)
            else:
                rows = new_rows
        self._head = head
        return rows

    def _read(self, history: StoredHistory, after: int) -> dict[str, Row[E]]:
        rows: dict[str, Row[E]] = {}
        for line in history.raw_lines(after):
            if event := self._event_in(line):
                self._put(rows, Row(event, line["timestamp"]))
        return rows

    def _event_in(self, line: Object) -> E | None:
        event = events.event_in(line) if "type" in line else None
        return event if isinstance(event, self._event_types) else None

    def _put(self, rows: dict[str, Row[E]], row: Row[E]) -> None:
        name = self._name_of(row.event)
        rows.pop(name, None)
        rows[name] = row
