"""The lines of a reply or of notifications, serialized once for all the clients that get them."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ...protocol import jsontext
from ...protocol.json_slices import SLICE_SIZE, rough_size
from ...protocol.jsontext import Object

_MANY_VALUES = 100


class Output:
    """Bytes to send, in slices that are each quick to write. Long ones are made later, by `serialize`."""

    def __init__(self, slices: Iterable[bytes | memoryview], is_quick: bool) -> None:
        self.is_serialized = is_quick
        self.slices = list(slices) if is_quick else []
        self.size = sum(map(len, self.slices))
        self._unserialized = slices

    async def serialize(self) -> None:
        self.slices = await asyncio.to_thread(list, self._unserialized)
        self.size = sum(map(len, self.slices))
        self.is_serialized = True


def reply_line(data: bytes) -> Output:
    """The output for JSON that is serialized already."""
    view = memoryview(data)
    slices = [view[start : start + SLICE_SIZE] for start in range(0, len(data), SLICE_SIZE)]
    return Output([*slices, b"\n"], is_quick=True)


def notifications(method: str, each: Iterable[Object]) -> Output:
    """The output with a notification for each of these sets of parameters."""
    values = ({"jsonrpc": "2.0", "method": method, "params": params} for params in each)
    first = list(islice(values, _MANY_VALUES))
    is_quick = len(first) < _MANY_VALUES and rough_size(first, SLICE_SIZE) <= SLICE_SIZE
    lines = (chain(jsontext.dump_slices(value), [b"\n"]) for value in chain(first, values))
    return Output(_gathered(chain.from_iterable(lines)), is_quick)


def _gathered(slices: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, with the short slices joined."""
    gathered = b""
    for data in slices:
        gathered += data
        if len(gathered) >= SLICE_SIZE:
            yield gathered
            gathered = b""
    yield gathered
