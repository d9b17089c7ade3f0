"""What the catalog needs of the lines that go by on their way into a log, or out of one."""

from collections.abc import Iterable, Iterator

import zstandard

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...state.log.lookups import names_of
from .catalog import is_indexed

_IDS_AT_ONCE = 2000


class Noted:
    """Of a long log, it waits compressed."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._names: list[tuple[str, int]] = []
        self._events: list[Object] = []

    def among(self, lines: Iterable[Object]) -> Iterator[Object]:
        for line in lines:
            self._names += [(name, line["seq"]) for name in names_of(line)]
            if is_indexed(line):
                self._events.append(line)
            if len(self._names) + len(self._events) >= _IDS_AT_ONCE:
                self._packed.append(zstandard.compress(jsontext.dumps([self._names, self._events])))
                self._names, self._events = [], []
            yield line

    def parts(self) -> Iterator[tuple[list[tuple[str, int]], list[Object]]]:
        yield from (jsontext.loads(zstandard.decompress(part)) for part in self._packed)
        if self._names or self._events:
            yield self._names, self._events
