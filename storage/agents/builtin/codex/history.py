"""Reading the files of a Codex thread as one: those before its rewinds, and the start of its parent's."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from .....protocol.jsontext import Object
from .....state.log.events import Bookmark
from ...feeds import Feed
from ...fields import as_text
from ...reader import BORROWED, LACKS_HISTORY, Reader
from ...tree import ROOT
from . import files
from .files import HistoryBase

_MAX_FORK_DEPTH = 50


class _TipChange(NamedTuple):
    """The tip of the tree from one ordinal of a file on."""

    ordinal: int
    tip: int


def _tip_before(end: int, changes: list[_TipChange]) -> int:
    """The tip after the last record of a file whose ordinal is below `end`."""
    for change in reversed(changes):
        if change.ordinal < end:
            return change.tip
    return changes[0].tip


class HistoryReader(Reader):
    """A reader whose full read also takes in the files that a rollout goes on from."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # Whether the record that is being read is from any file but the feed's, and whether from another thread's.
        self._is_in_other_file = False
        self._is_in_parent = False

    @abstractmethod
    def _end_turn(self) -> None:
        """Finish with the records so far, which the next ones do not add to."""

    def records(self) -> Iterator[tuple[int, Object]]:
        if not self.is_full_read:
            yield from super().records()
            return
        source = self.feed.source
        tips_by_file: dict[str, list[_TipChange]] = {}
        for path in (*files.earlier_files(source), source.path):
            is_own_file = path == source.path
            records = iter(super().records() if is_own_file else files.records_of(path, source))
            first = next(records, None)
            if first is None:
                continue
            self._is_in_other_file = True
            yield first
            _, header = first
            yield from self._go_to_start_of_file(header, tips_by_file)
            self._begin_file(header)
            self._is_in_other_file = not is_own_file
            tips = [_TipChange(-1, self.tree.tip)]
            tips_by_file[files.file_id_of(path)] = tips
            for line, record in records:
                yield line, record
                ordinal = record.get("ordinal")
                if self.tree.tip != tips[-1].tip and isinstance(ordinal, int):
                    tips.append(_TipChange(ordinal, self.tree.tip))
            if not is_own_file:
                self._end_turn()

    def _go_to_start_of_file(
        self, header: Object, tips_by_file: dict[str, list[_TipChange]]
    ) -> Iterator[tuple[int, Object]]:
        """Bring the tip to where the file goes on from: by a rewind, or by yielding a parent's records."""
        base = files.history_base_of(header)
        if base is None:
            if tips_by_file:
                self.tree.tip = ROOT
        elif base.id in tips_by_file:
            self.tree.tip = _tip_before(base.end, tips_by_file[base.id])
        else:
            self._is_in_parent = True
            yield from self._parent_records(base, _MAX_FORK_DEPTH)
            self._end_turn()
            self._is_in_parent = False

    def _parent_records(self, base: HistoryBase, depth_left: int) -> Iterator[tuple[int, Object]]:
        """Yield a fork's history, which is the start of its parent's file. The fork's own file holds none of it."""
        source = self.feed.source
        last_needed = base.end - 1
        last_read = None
        path = files.find_base_file(base, source.path) if depth_left else None
        if path is None:
            source.note(None, f"it goes on from {base.id}, whose file is not there, so it has only its own turns")
            self.state[LACKS_HISTORY] = True
            return
        for index, (line, record) in enumerate(files.records_of(path, source)):
            last_read = record.get("ordinal", last_needed)
            if isinstance(last_read, int) and last_read > last_needed:
                return
            is_header = index == 0
            if not is_header:
                yield line, record
                continue
            if earlier_base := files.history_base_of(record):
                yield from self._parent_records(earlier_base, depth_left - 1)
            self._begin_file(record)
        if last_read != last_needed:
            self.state[LACKS_HISTORY] = True

    def _begin_file(self, header: Object) -> None:
        """Count items from here, so that their ids do not depend on which other files are there."""
        self._end_turn()
        self.state["items"] = 0
        self.state["file"] = as_text(header.get("timestamp")) if files.history_base_of(header) else None

    def add_message(self, message_id: str, role: str, content: Any, **fields: Any) -> Object:
        fields[BORROWED] = self._is_in_other_file
        return super().add_message(message_id, role, content, **fields)
