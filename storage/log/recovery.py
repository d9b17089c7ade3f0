"""Telling a sound log from a damaged one, and making a sound one of what is left."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ...protocol.errors import Invalid, Unavailable
from ...protocol.jsontext import Object
from ...state.log.events import LOG_FORMAT, Event, Gap, Header, check_line, fields_of
from .lines import decode_marked, encode
from .store import Damaged, Foreign

_LINE_START = re.compile(rb'\{"seq": ?\d')
# A seq further ahead than this is itself the damage.
_LARGEST_GAP = 1_000_000
# Text that quotes a log has many false starts, and each costs a parse.
_MOST_STARTS = 16
_AHEAD_LINES, _AHEAD_BYTES = 256, 8 << 20


class _Intact(NamedTuple):
    raw: bytes
    line: Object
    continues: bool

    @property
    def seq(self) -> int:
        return self.line["seq"]


def _parse(raw: bytes) -> _Intact:
    line, continues = decode_marked(raw)
    if line.get("type") == "session" and isinstance(version := line.get("format"), int) and version > LOG_FORMAT:
        raise Unavailable(f"it has format {version} and this sessiond reads {LOG_FORMAT}; upgrade sessiond")
    try:
        check_line(line)
    except Invalid as error:
        raise Damaged(f"line {line['seq']} is malformed: {error}") from None
    if (line["seq"] == 1) != (line.get("type") == "session"):
        raise Damaged(f"line {line['seq']} is out of place")
    return _Intact(raw, line, continues)


def checked(raw_lines: Iterable[bytes]) -> Iterator[Object]:
    return (intact.line for intact in _checked(raw_lines))


def checked_raw(raw_lines: Iterable[bytes]) -> Iterator[bytes]:
    return (intact.raw for intact in _checked(raw_lines))


def _checked(raw_lines: Iterable[bytes]) -> Iterator[_Intact]:
    last, continues = 0, False
    for raw in raw_lines:
        intact = _parse(raw)
        if intact.seq != last + 1 or not raw.endswith(b"\n"):
            raise Damaged(f"line {last + 1} is missing or cut short")
        last, continues = intact.seq, intact.continues
        yield intact
    if continues or not last:
        raise Damaged("the last batch is unfinished")


def _intact_in(piece: bytes) -> _Intact | None:
    try:
        return _parse(piece.strip().removeprefix(b"\xef\xbb\xbf") + b"\n")
    except Damaged:
        return None


def _sort_out(raw: bytes) -> Iterator[_Intact | bytes]:
    """A line's intact records and bad bytes, in order. A torn write can fuse two records, or leave NULs."""
    for piece in re.split(rb"(\0+)", raw):
        if intact := _intact_in(piece):
            yield intact
            continue
        for start in [found.start() for found in _LINE_START.finditer(piece, 1)][-_MOST_STARTS:]:
            if intact := _intact_in(piece[start:]):
                yield _intact_in(piece[:start]) or piece[:start]
                yield intact
                break
        else:
            if piece.strip():
                yield piece


def _with_what_follows(lines: Iterable[_Intact]) -> Iterator[tuple[_Intact, deque[_Intact]]]:
    ahead, size = deque[_Intact](), 0
    for intact in lines:
        ahead.append(intact)
        size += len(intact.raw)
        while len(ahead) > _AHEAD_LINES or (size > _AHEAD_BYTES and len(ahead) > 2):
            size -= len(ahead[0].raw)
            yield ahead.popleft(), ahead
    while ahead:
        yield ahead.popleft(), ahead


def _longest_run(lines: Iterable[_Intact], after: int) -> int:
    """The most of them that can be kept, in order, after that seq."""
    ends: list[int] = []
    for seq in (intact.seq for intact in lines if intact.seq > after):
        place = bisect_left(ends, seq)
        ends[place : place + 1] = [seq]
    return len(ends)


def mended(log: str, raw_lines: Iterable[bytes], set_aside: Callable[[bytes], object], name: str) -> Iterator[bytes]:
    """The lines of a sound log. Each destroyed line becomes a `gap`, so that no `seq` is used twice.

    `set_aside` gets every byte that is left out, and `name` says where it puts them.
    """
    last, timestamp = 0, ""
    batch: list[bytes] = []
    # Bad bytes that nothing has followed yet.
    torn = b""

    def intact_lines() -> Iterator[_Intact]:
        nonlocal torn
        for piece in chain.from_iterable(map(_sort_out, raw_lines)):
            set_aside(torn)
            torn = piece if isinstance(piece, bytes) else b""
            if isinstance(piece, _Intact):
                yield piece

    def stand_in(seq: int) -> bytes:
        event: Event = Header(LOG_FORMAT, log) if seq == 1 else Gap(name)
        return encode({"seq": seq, **fields_of(event), "timestamp": timestamp})

    for intact, following in _with_what_follows(intact_lines()):
        # A garbled digit, or a block that was written to the wrong place, must not cost the lines after it.
        overshoots = intact.seq > last + 1 and _longest_run(following, intact.seq) < _longest_run(following, last)
        if overshoots or not last < intact.seq <= last + _LARGEST_GAP:
            set_aside(intact.raw)
            continue
        timestamp = intact.line["timestamp"]
        batch += [*map(stand_in, range(last + 1, intact.seq)), intact.raw]
        last = intact.seq
        if not intact.continues:
            yield from batch
            batch = []
    if not last:
        raise Foreign("no line of it is a sessiond log's; if it is a transcript, move it out and import it")
    for raw in (*batch, torn):
        set_aside(raw)
    yield from map(stand_in, range(last - len(batch) + 1, last + 1 + bool(torn)))
