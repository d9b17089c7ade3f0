"""Copying every log from one backend into another. It keeps the source, and can be run again at any point."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import Literal

from ...protocol import jsontext
from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ..log import recovery
from ..log.admin import LogAdmin, all_logs, spare_name
from ..log.lines import encode
from ..log.store import Damaged, LogId, StoreUnreachable

# How the source's log compares with the target's.
_Comparison = Literal["same", "ahead", "behind", "diverged"]


class Migration:
    """One run of copying, and the counts and notes that it has come to."""

    def __init__(self, source: LogAdmin, target: LogAdmin, skip_damaged: bool) -> None:
        self._source = source
        self._target = target
        self._skip_damaged = skip_damaged
        self.copied = 0
        self.unchanged = 0
        self.lines = 0
        self.notes: list[str] = []
        self.skipped: list[str] = []

    def run(self, progress: Callable[[int, int], None]) -> None:
        logs = all_logs(self._source)
        for done, log in enumerate(logs, 1):
            try:
                self.lines += self._count_lines(log)
            except StoreUnreachable:
                raise
            except (Unavailable, OSError) as error:
                if not self._skip_damaged:
                    raise Unavailable(f"{log} cannot be read: {error}; --skip-damaged copies the rest") from error
                self.skipped.append(f"{log}: {error}")
            else:
                self._copy(log)
            progress(done, len(logs))

    def _count_lines(self, log: LogId) -> int:
        """Read a log through. What a crash left at its end is repaired first, as the daemon would."""
        try:
            return sum(1 for _ in self._source.replay(log))
        except Damaged as damage:
            self.notes.append(f"{log} was damaged ({damage}); {self._source.repair(log)}")
            return sum(1 for _ in self._source.replay(log))

    def _copy(self, log: LogId) -> None:
        self._move_earlier_copy(log)
        comparison = self._compare(log)
        if comparison in ("same", "behind"):
            self.unchanged += 1
            return
        self.copied += 1
        if comparison == "diverged" and log.area == "system":
            self._write(log, self._merged(log), compressed=False)
            return
        if comparison == "diverged":
            spare = LogId(log.area, spare_name(log.name))
            self._write(spare, self._target.dump(log), self._target.is_compressed(log))
            self.notes.append(
                f"{log.name} had gone another way in {self._target.location}, which is kept as {spare.name}"
            )
        self._write(log, self._source.dump(log), self._source.is_compressed(log))

    def _move_earlier_copy(self, log: LogId) -> None:
        """The target may have a copy from before the session was deleted, or brought back."""
        if log.area == "system":
            return
        elsewhere = LogId("trash" if log.area == "sessions" else "sessions", log.name)
        if self._target.version(elsewhere) and not self._target.version(log) and not self._source.version(elsewhere):
            self._target.move(elsewhere, log.area)

    def _compare(self, log: LogId) -> _Comparison:
        if self._target.version(log) is None:
            return "ahead"
        try:
            return _compare_lines(recovery.checked_lines(self._source.dump(log)), self._target.replay(log))
        except Damaged:
            self._target.repair(log)
            return _compare_lines(recovery.checked_lines(self._source.dump(log)), self._target.replay(log))

    def _merged(self, log: LogId) -> Iterator[bytes]:
        """The events of both system logs in order of time, and once those that both have. No such event names a seq."""
        header, *source_events = _without_seqs(self._source, log)
        _, *target_events = _without_seqs(self._target, log)
        unmatched = Counter(source_events)
        merged = list(source_events)
        for event in target_events:
            if unmatched[event]:
                unmatched[event] -= 1
            else:
                merged.append(event)
        events = sorted(map(jsontext.loads, merged), key=lambda line: parse_time(line["timestamp"]))
        lines = [jsontext.loads(header), *events]
        return (encode(line | {"seq": seq}) for seq, line in enumerate(lines, 1))

    def _write(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool) -> None:
        """Put a log in the target, and check that it reads back the same."""
        written = hashlib.sha256()

        def hashed_lines() -> Iterator[bytes]:
            for raw in raw_lines:
                written.update(raw)
                yield raw

        self._target.replace(log, hashed_lines(), compressed)
        read = hashlib.sha256()
        for raw in self._target.dump(log):
            read.update(raw)
        if written.digest() != read.digest():
            raise Unavailable(
                f"the copy of {log.name} does not read back as it was written; the source is still in use"
            )


def _compare_lines(source_lines: Iterable[Object], target_lines: Iterable[Object]) -> _Comparison:
    for source_line, target_line in zip_longest(source_lines, target_lines):
        if source_line is None:
            return "behind"
        if target_line is None:
            return "ahead"
        if source_line != target_line:
            return "diverged"
    return "same"


def _without_seqs(admin: LogAdmin, log: LogId) -> list[bytes]:
    return [jsontext.dumps(line | {"seq": 0}) for line in recovery.checked_lines(admin.dump(log))]
