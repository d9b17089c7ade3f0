"""Checking a log, and rebuilding a valid one from what is left of a damaged one.

In a valid log every line is well formed, the header comes first, the `seq`s count up from 1, and the last batch is
complete. `checked_lines` raises `Damaged` for any other log. `repaired_lines` repairs it, by these rules:

- Every intact line is kept, even one that a torn write joined to another.
- A line whose `seq` does not fit among its neighbours is left out. Of two with one `seq`, a known type wins.
- An unfinished last batch is left out whole. That loses nothing that was acknowledged, since a batch is
  acknowledged only once its last line is durable.
- Each lost line is replaced by a `gap` event, so that the `seq`s stay contiguous and none is used twice.
- Nothing is destroyed: the bytes that are left out go to the caller, which quarantines them.

Nothing here touches the disk, and both work as streams, so a log of any size can be checked and repaired.
"""

import codecs
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...protocol.errors import Invalid, Unavailable
from ...protocol.jsontext import Object
from ...protocol.limits import MIB
from ...state.log.events import LOG_FORMAT, Event, Gap, Header, event_in, fields_of
from ...state.log.lines import check_line
from .lines import decode_marked, encode
from .store import Damaged, Foreign

_LINE_START = re.compile(rb'\{"seq": ?\d')
# The group makes `split` return the runs too.
_RUN_OF_NULS = re.compile(rb"(\0+)")
# A seq further ahead than this is itself the damage.
_MAX_GAP = 1_000_000
# Text that quotes a log has many false starts of a line, and each costs a parse.
_MAX_STARTS_TRIED = 16
# How far ahead a repair looks to judge whether a jump in the seqs is real.
_LOOKAHEAD_LINES = 256
_LOOKAHEAD_BYTES = 8 * MIB


class _IntactLine(NamedTuple):
    """A line that is valid by itself, whether or not it fits among its neighbours."""

    raw: bytes
    line: Object
    # It has the batch mark: more lines of its batch must follow.
    continues: bool

    @property
    def seq(self) -> int:
        return self.line["seq"]


def _parse(raw: bytes) -> _IntactLine:
    """Decode and validate one line. A newer format raises `Unavailable`, not `Damaged`, so that nothing repairs it."""
    line, continues = decode_marked(raw)
    is_header = line.get("type") == "session"
    if is_header:
        version = line.get("format")
        if isinstance(version, int) and version > LOG_FORMAT:
            raise Unavailable(f"it has format {version} and this sessiond reads {LOG_FORMAT}; upgrade sessiond")
    try:
        check_line(line)
    except Invalid as error:
        raise Damaged(f"line {line['seq']} is malformed: {error}") from None
    is_first = line["seq"] == 1
    if is_first != is_header:
        raise Damaged(f"line {line['seq']} is out of place")
    return _IntactLine(raw, line, continues)


def checked_lines(raw_lines: Iterable[bytes]) -> Iterator[Object]:
    """A whole log's lines, decoded. Raises `Damaged` at the first fault."""
    return (intact.line for intact in _validate(raw_lines))


def checked_raw_lines(raw_lines: Iterable[bytes]) -> Iterator[bytes]:
    """A whole log's lines, as they are stored. Raises `Damaged` at the first fault."""
    return (intact.raw for intact in _validate(raw_lines))


def _validate(raw_lines: Iterable[bytes]) -> Iterator[_IntactLine]:
    last_seq = 0
    is_mid_batch = False
    for raw in raw_lines:
        intact = _parse(raw)
        if intact.seq != last_seq + 1 or not raw.endswith(b"\n"):
            raise Damaged(f"line {last_seq + 1} is missing or cut short")
        last_seq += 1
        is_mid_batch = intact.continues
        yield intact
    if is_mid_batch or last_seq == 0:
        raise Damaged("the last batch is unfinished")


def repaired_lines(
    log: str, raw_lines: Iterable[bytes], set_aside: Callable[[bytes], object], name: str
) -> Iterator[bytes]:
    """The lines of a valid log, made of what is intact in `raw_lines`. Raises `Foreign` if nothing is.

    `set_aside` gets every byte that is left out. `name` says where it puts them, and goes into each `gap` event.
    """

    def placeholders(seqs: range, timestamp: str) -> Iterator[bytes]:
        for seq in seqs:
            event: Event = Header(LOG_FORMAT, log) if seq == 1 else Gap(name)
            yield encode({"seq": seq, **fields_of(event), "timestamp": timestamp})

    scanner = _Scanner(set_aside)
    last_seq = 0
    timestamp = ""
    # A batch is held back until its last line is seen.
    open_batch: list[bytes] = []
    for intact, following in _with_lookahead(scanner.intact_lines(raw_lines)):
        if not _fits(intact.seq, last_seq, following) or _has_better_rival(intact, following):
            set_aside(intact.raw)
            continue
        timestamp = intact.line["timestamp"]
        open_batch.extend(placeholders(range(last_seq + 1, intact.seq), timestamp))
        open_batch.append(intact.raw)
        last_seq = intact.seq
        if not intact.continues:
            yield from open_batch
            open_batch = []
    if last_seq == 0:
        raise Foreign("no line of it is a sessiond log's; if it is a transcript, move it out and import it")

    for raw in open_batch:
        set_aside(raw)
    first_lost = last_seq - len(open_batch) + 1
    last_lost = last_seq
    if scanner.bad_tail:
        # It may have been a line whose seq a client has seen, so that seq is used up too.
        set_aside(scanner.bad_tail)
        last_lost += 1
    yield from placeholders(range(first_lost, last_lost + 1), timestamp)


class _Scanner:
    """The first pass of a repair, which separates intact lines from bad bytes."""

    def __init__(self, set_aside: Callable[[bytes], object]) -> None:
        self._set_aside = set_aside
        # Bad bytes that nothing has followed yet. Those at the very end of the log are left here for the caller.
        self.bad_tail = b""

    def intact_lines(self, raw_lines: Iterable[bytes]) -> Iterator[_IntactLine]:
        for raw in raw_lines:
            for part in _split_line(raw):
                if self.bad_tail:
                    self._set_aside(self.bad_tail)
                    self.bad_tail = b""
                if isinstance(part, bytes):
                    self.bad_tail = part
                else:
                    yield part


def _split_line(raw: bytes) -> Iterator[_IntactLine | bytes]:
    """The intact lines and the bad bytes between two newlines, in order. A loss of power can leave NULs among them."""
    for piece in _RUN_OF_NULS.split(raw):
        if intact := _try_parse(piece):
            yield intact
        elif piece.strip():
            yield from _split_joined(piece)


def _split_joined(piece: bytes) -> list[_IntactLine | bytes]:
    """Look for an intact line at the end of bad bytes: a torn write lacks its newline, so the next one joins it."""
    starts = [match.start() for match in _LINE_START.finditer(piece, 1)]
    for start in starts[-_MAX_STARTS_TRIED:]:
        second = _try_parse(piece[start:])
        if second is None:
            continue
        first = _try_parse(piece[:start])
        if first is None:
            return [piece[:start], second]
        return [first, second]
    return [piece]


def _try_parse(piece: bytes) -> _IntactLine | None:
    """The piece as a line, less any whitespace or byte order mark that an editor added. None if it is not one."""
    try:
        return _parse(piece.strip().removeprefix(codecs.BOM_UTF8) + b"\n")
    except Damaged:
        return None


def _with_lookahead(lines: Iterable[_IntactLine]) -> Iterator[tuple[_IntactLine, deque[_IntactLine]]]:
    """Each line, with a bounded window of those that follow it. The window is valid until the next line is taken."""
    window = deque[_IntactLine]()
    window_bytes = 0
    for intact in lines:
        window.append(intact)
        window_bytes += len(intact.raw)
        while len(window) > _LOOKAHEAD_LINES or (window_bytes > _LOOKAHEAD_BYTES and len(window) > 2):
            oldest = window.popleft()
            window_bytes -= len(oldest.raw)
            yield oldest, window
    while window:
        yield window.popleft(), window


def _fits(seq: int, last_seq: int, following: deque[_IntactLine]) -> bool:
    """Whether a line with this `seq` should be kept next, after `last_seq`."""
    if not last_seq < seq <= last_seq + _MAX_GAP:
        return False
    if seq == last_seq + 1:
        return True
    # The seqs jump. Either lines were lost, or this one has a garbled digit or is from a block that was written to
    # the wrong place. Keeping it rules out every lower seq, so it is kept only if that costs none of the next lines.
    return _longest_increasing(following, after=seq) >= _longest_increasing(following, after=last_seq)


def _has_better_rival(intact: _IntactLine, following: deque[_IntactLine]) -> bool:
    """A type that is unknown may be a later release's. If a known one has the same `seq`, it is garbled."""
    if _is_known(intact.line):
        return False
    return any(later.seq == intact.seq and _is_known(later.line) for later in following)


def _is_known(line: Object) -> bool:
    return "role" in line or event_in(line) is not None


def _longest_increasing(lines: Iterable[_IntactLine], after: int) -> int:
    """How many of the lines can be kept after that `seq`: the length of their longest increasing subsequence."""
    # At index n, the lowest seq in which an increasing subsequence of n + 1 lines can end.
    lowest_ends: list[int] = []
    for intact in lines:
        if intact.seq <= after:
            continue
        index = bisect_left(lowest_ends, intact.seq)
        if index == len(lowest_ends):
            lowest_ends.append(intact.seq)
        else:
            lowest_ends[index] = intact.seq
    return len(lowest_ends)
