"""Copying every log from one backend into the other. It keeps the source, and can be run again at any point."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import Literal, get_args

from ...protocol import jsontext
from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ..log import recovery
from ..log.lines import encode
from ..log.store import Area, Backend, Damaged, Store, spare_name

_Standing = Literal["same", "ahead", "behind", "apart"]


class Migration:
    def __init__(self, source: Backend, target: Backend, skip_damaged: bool) -> None:
        self._source, self._target, self._skip_damaged = source, target, skip_damaged
        self.copied = self.unchanged = self.lines = 0
        self.notes: list[str] = []
        self.skipped: list[str] = []

    def run(self, progress: Callable[[int, int], None]) -> None:
        areas: tuple[Area, ...] = get_args(Area)
        logs: list[tuple[Area, str]] = [
            (area, log) for area in areas for log in sorted(self._source.area(area).stamps())
        ]
        for n, (area, log) in enumerate(logs, 1):
            if self._is_readable(area, log):
                self._copy(area, log)
            progress(n, len(logs))

    def _is_readable(self, area: Area, log: str) -> bool:
        """What a crash left at its end is mended first, as the daemon would."""
        store = self._source.area(area)
        try:
            try:
                self.lines += sum(1 for _ in store.replay(log))
            except Damaged as damage:
                self.notes.append(f"{area}/{log} was damaged ({damage}); {store.repair(log)}")
                self.lines += sum(1 for _ in store.replay(log))
        except (Unavailable, OSError) as error:
            if not self._skip_damaged:
                raise Unavailable(f"{area}/{log} cannot be read: {error}; --skip-damaged copies the rest") from error
            self.skipped.append(f"{area}/{log}: {error}")
            return False
        return True

    def _copy(self, area: Area, log: str) -> None:
        source, target = self._source.area(area), self._target.area(area)
        # The target may be an earlier copy, from before the session was deleted or brought back.
        former: Area = "trash" if area == "sessions" else "sessions"
        is_elsewhere = area != "system" and self._target.area(former).stamp(log)
        if is_elsewhere and not (target.stamp(log) or self._source.area(former).stamp(log)):
            self._target.move(log, former, area)
        standing = _standing(source, target, log) if target.stamp(log) else "ahead"
        if standing in ("same", "behind"):
            self.unchanged += 1
            return
        self.copied += 1
        if standing == "apart" and area == "system":
            _verified(target, log, _merged(source, target, log), False)
            return
        if standing == "apart":
            spare = spare_name(log)
            _verified(target, spare, target.dump(log), target.is_archived(log))
            self.notes.append(f"{log} had gone another way in {self._target.place.name}, which is kept as {spare}")
        _verified(target, log, source.dump(log), source.is_archived(log))


def _standing(source: Store, target: Store, log: str) -> _Standing:
    """Of the source, against the target."""
    try:
        return _compared(recovery.checked(source.dump(log)), target.replay(log))
    except Damaged:
        target.repair(log)
        return _compared(recovery.checked(source.dump(log)), target.replay(log))


def _compared(ours: Iterable[Object], theirs: Iterable[Object]) -> _Standing:
    for one, other in zip_longest(ours, theirs):
        if one != other:
            return "behind" if one is None else "ahead" if other is None else "apart"
    return "same"


def _merged(source: Store, target: Store, log: str) -> Iterator[bytes]:
    """The events of both in order of time, and those that both have once. No event of a system log names a `seq`."""

    def events(store: Store) -> list[bytes]:
        return [jsontext.dumps(line | {"seq": 0}) for line in recovery.checked(store.dump(log))]

    (header, *ours), (_, *theirs) = events(source), events(target)
    shared = Counter(ours)
    for event in theirs:
        shared[event] -= 1
        ours += [event] * (shared[event] < 0)
    lines = sorted(map(jsontext.loads, ours), key=lambda line: parse_time(line["timestamp"]))
    return (encode(line | {"seq": seq}) for seq, line in enumerate([jsontext.loads(header), *lines], 1))


def _verified(target: Store, log: str, raw_lines: Iterable[bytes], archived: bool) -> None:
    written, read = hashlib.sha256(), hashlib.sha256()
    target.load(log, (written.update(raw) or raw for raw in raw_lines), archived)
    for raw in target.dump(log):
        read.update(raw)
    if written.digest() != read.digest():
        raise Unavailable(f"the copy of {log} does not read back as it was written; the source is still in use")
