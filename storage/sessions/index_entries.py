"""What the catalog needs of the lines that pass on their way into a log, or out of one."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import zstandard

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...state.log.lookups import names_of
from ...state.log.messages import Message
from ...state.sessions.activity import Marker
from ...state.sessions.session import Session
from .. import actions, records
from . import timeline

_BATCH_SIZE = 2000
_INDEXED_EVENTS = frozenset((*records.EVENT_TYPES, *timeline.FIELDS, *actions.EVENT_TYPES))


class EntryBatch(NamedTuple):
    """The index entries of a stretch of lines."""

    # Each name by which a line can be looked up, with that line's seq. See `state.log.lookups`.
    names: list[tuple[str, int]]
    # The lines that belong in the index of records or of actions, or in the timeline.
    events: list[Object]
    # When there were messages. See `state.sessions.activity`.
    marks: list[tuple[int, int]]


class IndexEntries:
    """The index entries of a run of lines, kept until those are on disk. Of a long log they wait compressed."""

    def __init__(self, before: Session | None = None) -> None:
        """`before` is the session ahead of the lines, unless they begin its log."""
        self._marker = Marker(before)
        self._compressed: list[bytes] = []
        self._batch = EntryBatch([], [], [])
        self.last_seq = 0

    @classmethod
    def of(cls, lines: Iterable[Object], before: Session | None) -> "IndexEntries":
        entries = cls(before)
        for line in lines:
            entries.add(line)
        return entries

    def collect(self, lines: Iterable[Object]) -> Iterator[Object]:
        """Pass the lines on, and take their entries as they go by."""
        for line in lines:
            self.add(line)
            yield line

    def add(self, line: Object) -> None:
        names, events, marks = self._batch
        self.last_seq = line["seq"]
        for name in names_of(line):
            names.append((name, self.last_seq))
        if "role" in line:
            marks += self._marker.marks_for(cast("Message", line))
        elif line["type"] in _INDEXED_EVENTS:
            events.append(line)
        if len(names) + len(events) + len(marks) >= _BATCH_SIZE:
            self._compressed.append(zstandard.compress(jsontext.dumps([names, events, marks])))
            self._batch = EntryBatch([], [], [])

    def batches(self) -> Iterator[EntryBatch]:
        for data in self._compressed:
            yield EntryBatch(*jsontext.loads(zstandard.decompress(data)))
        if any(self._batch):
            yield self._batch
