"""Putting the lines of an imported log in order, although a `seq` may be garbled or a line misplaced."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from ...protocol.jsontext import Object
from .source import Record, Source

# Each missing line costs a `gap`, so a seq further ahead than this is taken for a fault.
_LARGEST_GAP = 100_000
# How many of the following lines are asked whether a line's seq is right.
_LOOKAHEAD = 8


def seq_in(line: Object) -> int | None:
    """The line's seq, or None if it has none that is a number."""
    seq = line.get("seq")
    return seq if type(seq) is int else None


def in_seq_order(records: Iterable[Record], source: Source) -> Iterator[Record]:
    """Give the lines with rising seqs. One whose seq does not fit its place gets the seq that is free there."""
    remaining = iter(records)
    window: deque[Record] = deque()
    previous: Object = {"seq": 0}
    while True:
        window.extend(islice(remaining, _LOOKAHEAD - len(window)))
        if not window:
            return
        number, line = _take_next(window, previous["seq"])
        seq = _right_seq(line, previous, [later.value for later in window])
        if seq is None:
            source.problem(number, f"seq {line.get('seq')} is not imported: it cannot follow seq {previous['seq']}")
            continue
        if line.get("seq", seq) != seq:
            source.problem(number, f"imported as seq {seq}, since seq {str(line['seq'])[:40]} does not fit its place")
        line["seq"] = seq
        previous = dict(line)
        yield Record(number, line)


def _take_next(window: deque[Record], previous_seq: int) -> Record:
    """Remove the first line, unless that has come too early and the one that is due is close behind it."""
    first_seq = seq_in(window[0].value)
    if first_seq is not None and first_seq > previous_seq + 1:
        for index, record in enumerate(window):
            if seq_in(record.value) == previous_seq + 1:
                del window[index]
                return record
    return window.popleft()


def _right_seq(line: Object, previous: Object, following: list[Object]) -> int | None:
    """The seq that a line should have between its neighbours. None if it repeats a line, or there is no room for it."""
    due = previous["seq"] + 1
    seq = seq_in(line)
    if seq == due:
        return due
    if line == previous:
        return None
    later_seqs = (seq_in(later) for later in following if later != line)
    next_seq = min((later for later in later_seqs if later is not None and later >= due), default=None)
    if seq is not None and due < seq < due + _LARGEST_GAP and (next_seq is None or seq < next_seq):
        # Lines are missing before it.
        return seq
    if next_seq is not None:
        return due if next_seq > due else None
    # At the log's end, only its time tells a line with too low a seq from an earlier one that is repeated.
    is_repeat = seq is not None and seq < due and str(line.get("timestamp")) <= str(previous.get("timestamp"))
    return None if is_repeat else due


def interleave(events: Iterable[Object], messages: Iterable[Object]) -> Iterator[Object]:
    """Merge an export's two arrays into the log's order. A line whose seq is garbled keeps its place in its array."""
    arrays = [_Array(events), _Array(messages)]
    due = 1
    while arrays := [array for array in arrays if array.upcoming]:
        array = min(arrays, key=lambda array: array.urgency(due))
        seq = array.trusted_seq(due)
        yield array.take()
        due = (due if seq is None else seq) + 1


class _Array:
    """An array of an export, of which the next few lines can be seen."""

    def __init__(self, lines: Iterable[Object]) -> None:
        self._lines = iter(lines)
        self.upcoming = deque(islice(self._lines, _LOOKAHEAD))

    def take(self) -> Object:
        self.upcoming.extend(islice(self._lines, 1))
        return self.upcoming.popleft()

    def trusted_seq(self, due: int) -> int | None:
        """The next line's seq, unless that is past already or is out of order with the lines after it."""
        seq = seq_in(self.upcoming[0])
        if seq is None or not due <= seq < due + _LARGEST_GAP:
            return None
        later_seqs = map(seq_in, islice(self.upcoming, 1, None))
        if seq > due and any(later is not None and due <= later <= seq for later in later_seqs):
            return None
        return seq

    def urgency(self, due: int) -> float:
        """A sort key. The line that is due comes first, and a garbled one fills a place that no other has."""
        seq = self.trusted_seq(due)
        return due + 0.5 if seq is None else seq
