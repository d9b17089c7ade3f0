"""Reading a stretch of a log's file, plain or compressed."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile

from ....protocol.jsontext import Object
from .. import frames
from ..lines import decode_expecting, peek_seq
from ..store import Damaged, LogId
from . import plain
from .paths import LogPaths


class FileReader:
    """A `LogReader` on a file. It finds a line by bisecting on `seq`, which lands at or a little before it."""

    def __init__(self, paths: LogPaths, log: LogId) -> None:
        self._paths = paths
        self._log = log

    def forward(self, after: int, through: int) -> Iterator[Object]:
        for seq, raw in enumerate(self.encoded(after, through), after + 1):
            yield decode_expecting(raw, seq)

    def encoded(self, after: int, through: int) -> Iterator[bytes]:
        if after >= through:
            return
        seq = after + 1
        file, is_compressed = self._paths.open(self._log)
        with file:
            lines_from = frames.lines_from if is_compressed else plain.lines_from
            for raw in dropwhile(lambda raw: peek_seq(raw) <= after, lines_from(file, seq)):
                yield raw
                if seq == through:
                    return
                seq += 1
        raise Damaged(f"line {seq} is missing")

    def backward(self, through: int) -> Iterator[Object]:
        seq = through
        file, is_compressed = self._paths.open(self._log)
        with file:
            lines_back_from = frames.lines_back_from if is_compressed else plain.lines_back_from
            for raw in dropwhile(lambda raw: peek_seq(raw) > through, lines_back_from(file, through)):
                yield decode_expecting(raw, seq)
                seq -= 1
        if seq > 0:
            raise Damaged(f"line {seq} is missing")

    def tail(self, last_seq: int, most_bytes: int) -> Iterator[Object]:
        seq = last_seq
        with suppress(FileNotFoundError), open(self._paths.plain(self._log), "rb", buffering=0) as file:
            for raw in plain.last_lines(file.fileno(), most_bytes):
                yield decode_expecting(raw, seq)
                seq -= 1
