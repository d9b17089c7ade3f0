"""Writing to each client in order and as fast as it reads, with limits on what is left unread."""

import asyncio
import logging
from collections import deque
from contextlib import suppress

from ...protocol.limits import MIB, PENDING_REPLY_BYTES, UNREAD_BYTES, UNREAD_SECONDS
from .output import Output

logger = logging.getLogger(__name__)
_BYTES_AT_ONCE = 1 << 16


class Backlog:
    """The output that waits in all outboxes. What several of them have counts once."""

    def __init__(self) -> None:
        # Outboxes take turns, so that a turn of the event loop has one write, however many clients there are.
        self.turn = asyncio.Lock()
        # The outboxes that have each output. The oldest is first.
        self._holders: dict[Output, set[Outbox]] = {}
        self._serializers: dict[Output, asyncio.Task[None]] = {}
        self._size = 0

    def hold(self, output: Output, outbox: "Outbox") -> None:
        is_new = output not in self._holders
        self._holders.setdefault(output, set()).add(outbox)
        outbox.add_unread(output.size)
        if is_new and output.is_serialized:
            self._grow(output.size)
        elif is_new:
            self._serializers[output] = asyncio.create_task(self._serialize(output))

    def release(self, output: Output, outbox: "Outbox") -> None:
        self._holders[output].remove(outbox)
        outbox.add_unread(-output.size)
        if not self._holders[output]:
            del self._holders[output]
            self._size -= output.size

    async def wait_until_serialized(self, output: Output) -> None:
        if serializer := self._serializers.get(output):
            await asyncio.shield(serializer)

    async def _serialize(self, output: Output) -> None:
        try:
            await output.serialize()
        finally:
            del self._serializers[output]
        if output in self._holders:
            for outbox in self._holders[output]:
                outbox.add_unread(output.size)
            self._grow(output.size)

    def _grow(self, size: int) -> None:
        """Over the limit, disconnect the clients that have waited longest."""
        self._size += size
        while self._size > PENDING_REPLY_BYTES and len(self._holders) > 1:
            for outbox in list(next(iter(self._holders.values()))):
                outbox.disconnect(f"was furthest behind, with {PENDING_REPLY_BYTES // MIB} MiB unread by all clients")


class Outbox:
    """The output on its way into one connection. What is short is written at once, unless more is ahead of it."""

    def __init__(self, writer: asyncio.StreamWriter, backlog: Backlog) -> None:
        self._writer = writer
        self._backlog = backlog
        self._waiting: deque[Output] = deque()
        # How many slices of the first are written.
        self._written_slices = 0
        self._task: asyncio.Task[None] | None = None
        self.unread_bytes = 0
        self._is_subscriber = False
        self._was_far_behind = False

    def write_at_once(self, line: bytes) -> bool:
        """Write a line, which lacks its newline, if it is short and nothing is ahead of it. Says whether it did."""
        if len(line) >= _BYTES_AT_ONCE or self._writer.is_closing() or not self._is_idle():
            return False
        self._writer.write(line + b"\n")
        return True

    def _is_idle(self) -> bool:
        return not self._task and not self._writer.transport.get_write_buffer_size()

    def put(self, output: Output) -> None:
        if self._writer.is_closing():
            return
        if self._is_idle() and output.is_serialized and output.size <= _BYTES_AT_ONCE:
            self._writer.write(b"".join(output.slices))
            return
        self._waiting.append(output)
        self._backlog.hold(output, self)
        if not self._task:
            self._task = asyncio.create_task(self._write_waiting())

    def put_notifications(self, output: Output) -> None:
        """From now on it is disconnected if it stops reading, since more keeps coming."""
        self._is_subscriber = True
        self.put(output)

    async def flush(self) -> None:
        """Wait until the transport has all the output. If the wait is cancelled, the writing goes on."""
        if self._task:
            await asyncio.shield(self._task)

    def close(self) -> None:
        """Hang up, after what is waiting."""
        if self._task:
            self._task.add_done_callback(lambda _: self._writer.close())
        else:
            self._writer.close()

    def add_unread(self, size: int) -> None:
        self.unread_bytes += size
        if self._is_subscriber and self.unread_bytes > UNREAD_BYTES and not self._was_far_behind:
            self._was_far_behind = True
            logger.info("a subscriber has over %d MiB to read", UNREAD_BYTES // MIB)

    def disconnect(self, cause: str) -> None:
        logger.warning("disconnected a client that %s", cause)
        self._writer.transport.abort()
        self._drop_waiting()

    async def _write_waiting(self) -> None:
        try:
            with suppress(ConnectionError):
                while self._waiting and not self._writer.is_closing():
                    await self._backlog.wait_until_serialized(self._waiting[0])
                    await self._wait_for_room()
                    async with self._backlog.turn:
                        if not self._writer.is_closing():
                            self._writer.write(self._take_slices())
                            await asyncio.sleep(0)
        finally:
            self._drop_waiting()
            self._task = None

    async def _wait_for_room(self) -> None:
        while not self._writer.is_closing():
            with suppress(TimeoutError):
                async with asyncio.timeout(UNREAD_SECONDS):
                    await self._writer.drain()
                    return
            if self._is_subscriber and self.unread_bytes > UNREAD_BYTES:
                self.disconnect(f"was not reading its subscription for {UNREAD_SECONDS} seconds")

    def _take_slices(self) -> bytearray:
        """Remove enough for one write from the front of what is waiting."""
        data = bytearray()
        while self._waiting and self._waiting[0].is_serialized and len(data) < _BYTES_AT_ONCE:
            slices = self._waiting[0].slices
            data += slices[self._written_slices]
            self._written_slices += 1
            if self._written_slices == len(slices):
                self._written_slices = 0
                self._backlog.release(self._waiting.popleft(), self)
        return data

    def _drop_waiting(self) -> None:
        while self._waiting:
            self._backlog.release(self._waiting.popleft(), self)
