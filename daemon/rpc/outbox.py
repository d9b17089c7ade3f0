"""Writing to a client in order, and in steps that are short enough for the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from ...protocol import jsontext
from ...protocol.json_slices import SLICE_SIZE, rough_size
from ...protocol.jsontext import Object

_BYTES_AT_ONCE = 1 << 18
_MANY_VALUES = 100


class Outbox:
    """The lines on their way into one connection's transport.

    A short line is written at once, unless another is ahead of it. A long one is written a slice at a time, by a task.
    """

    def __init__(self, transport: asyncio.WriteTransport, turn: asyncio.Lock, on_write: Callable[[], None]) -> None:
        """All outboxes share `turn`, so that a turn of the event loop has one slice, however many clients there are."""
        self._transport = transport
        self._turn = turn
        self._on_write = on_write
        self._waiting: deque[Iterator[bytes]] = deque()
        self._task: asyncio.Task[None] | None = None

    def put_line(self, data: bytes) -> None:
        """Send JSON that is serialized already."""
        if len(data) <= _BYTES_AT_ONCE:
            self._put(iter([data + b"\n"]), is_short=True)
        else:
            slices = (data[start : start + _BYTES_AT_ONCE] for start in range(0, len(data), _BYTES_AT_ONCE))
            self._put(chain(slices, [b"\n"]), is_short=False)

    def put_values(self, values: Iterator[Object]) -> None:
        """Send a line for each value."""
        first = list(islice(values, _MANY_VALUES))
        is_short = len(first) < _MANY_VALUES and rough_size(first, SLICE_SIZE) <= SLICE_SIZE
        lines = (chain(jsontext.dump_slices(value), [b"\n"]) for value in chain(first, values))
        self._put(_gathered(chain.from_iterable(lines)), is_short)

    async def flush(self) -> None:
        """Wait until the transport has all the lines."""
        if self._task:
            await self._task

    def _put(self, slices: Iterator[bytes], is_short: bool) -> None:
        if is_short and not self._task:
            self._write(b"".join(slices))
            return
        self._waiting.append(slices)
        if not self._task:
            self._task = asyncio.create_task(self._write_waiting())

    async def _write_waiting(self) -> None:
        try:
            while self._waiting and not self._transport.is_closing():
                async with self._turn:
                    if data := next(self._waiting[0], None):
                        self._write(data)
                        await asyncio.sleep(0)
                    else:
                        self._waiting.popleft()
        finally:
            self._waiting.clear()
            self._task = None

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
            self._on_write()


def _gathered(slices: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, with the short slices joined."""
    gathered = b""
    for data in slices:
        gathered += data
        if len(gathered) >= SLICE_SIZE:
            yield gathered
            gathered = b""
    yield gathered
