"""A client's connection: request lines in, replies and notifications out, with limits on the memory that they take."""

import asyncio
import io
import logging
import select
from collections.abc import AsyncIterator, Iterable
from functools import partial

from ...protocol.errors import SessiondError, TooLarge, Unavailable
from ...protocol.jsontext import Object
from ...protocol.limits import MIB, PENDING_REPLY_BYTES, PENDING_REQUEST_BYTES, REQUEST_BYTES, SUBSCRIBER_BACKLOG_BYTES
from ...protocol.sockets import peer_program
from .outbox import Outbox

log = logging.getLogger(__name__)
_HANG_UP_POLL_SECONDS = 1
# A request up to this size is never refused for memory, so that a busy daemon can still be asked for its status.
_SMALL_REQUEST_BYTES = 1 << 14


class MemoryUse:
    """The memory that all connections together hold, in requests under way and in output that is not yet read."""

    def __init__(self) -> None:
        self.request_bytes = 0
        # See `Outbox`.
        self.turn_to_write = asyncio.Lock()
        # The transports with unread output, as an ordered set: the one that has waited longest is first.
        self._backlogged: dict[asyncio.WriteTransport, None] = {}

    def limit_backlog(self, transport: asyncio.WriteTransport) -> None:
        """Account for a write to this transport. Over the limit, disconnect the clients that have waited longest."""
        if not transport.get_write_buffer_size():
            self._backlogged.pop(transport, None)
            return
        self._backlogged[transport] = None
        unread_bytes: dict[asyncio.WriteTransport, int] = {}
        for backlogged in self._backlogged:
            if size := backlogged.get_write_buffer_size():
                unread_bytes[backlogged] = size
        total = sum(unread_bytes.values())
        while total > PENDING_REPLY_BYTES and len(unread_bytes) > 1:
            log.warning("disconnected a client that was not reading its reply")
            slowest = next(iter(unread_bytes))
            total -= unread_bytes.pop(slowest)
            slowest.abort()
        self._backlogged = dict.fromkeys(unread_bytes)


class Connection:
    """One client's connection. However slowly it sends or reads, it cannot hold up another."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, load: MemoryUse, stop: asyncio.Event
    ) -> None:
        """`stop` is set when the daemon is stopping."""
        self._stop = stop
        self._reader = reader
        self._writer = writer
        self._load = load
        self._outbox = Outbox(writer.transport, load.turn_to_write, partial(load.limit_backlog, writer.transport))
        # This connection's share of `load.request_bytes`.
        self._reserved_bytes = 0
        # Whether it has subscribed to notifications.
        self.is_subscribed = False
        # The sessions that are interrupted if it ends.
        self.attached: set[str] = set()
        self.client = peer_program(writer.get_extra_info("socket"))

    def _reserve(self, size: int) -> SessiondError | None:
        """Count the request under way as `size` bytes. Returns the error to refuse it with, if that is too much."""
        self._release()
        if size <= _SMALL_REQUEST_BYTES:
            return None
        if size > REQUEST_BYTES:
            return TooLarge(f"a request may hold {REQUEST_BYTES // MIB} MiB; send fewer messages at a time")
        if self._load.request_bytes + size > PENDING_REQUEST_BYTES:
            return Unavailable(f"{PENDING_REQUEST_BYTES // MIB} MiB of other requests are under way; send it again")
        self._load.request_bytes += size
        self._reserved_bytes = size
        return None

    def _release(self) -> None:
        self._load.request_bytes -= self._reserved_bytes
        self._reserved_bytes = 0

    async def lines(self) -> AsyncIterator[bytes | SessiondError]:
        """Yield each request's line. For one that is refused, yield the error at once and discard the rest of it."""
        # Unlike a bytearray, it gives its bytes without copying them.
        buffer = io.BytesIO()
        refusal = None
        while chunk := await self._reader.read(MIB):
            pieces = chunk.split(b"\n")
            for number, piece in enumerate(pieces, 1):
                if refusal is None:
                    buffer.write(piece)
                    refusal = self._reserve(buffer.tell())
                    if refusal is not None:
                        buffer = io.BytesIO()
                        yield refusal
                ends_line = number < len(pieces)
                if ends_line:
                    line = buffer.getvalue()
                    buffer = io.BytesIO()
                    refusal = None
                    if line and not line.isspace():
                        yield line
                    # An idle connection must not keep its last request in memory.
                    del line
        # The last request needs no newline.
        if (line := buffer.getvalue()) and not line.isspace():
            yield line

    async def reply(self, data: bytes) -> None:
        """Send a reply. It waits while the client is not reading, so no more of its requests are read meanwhile."""
        self._release()
        if not self._writer.is_closing():
            self._outbox.put_line(data)
            await self._outbox.flush()
            await self._writer.drain()

    def notify(self, method: str, each: Iterable[Object]) -> None:
        """Send a notification for each set of params, without waiting. A client too far behind is disconnected."""
        transport = self._writer.transport
        if transport.is_closing():
            return
        if transport.get_write_buffer_size() > SUBSCRIBER_BACKLOG_BYTES:
            log.warning("disconnected a subscriber that was not reading")
            transport.abort()
            return
        self._outbox.put_values({"jsonrpc": "2.0", "method": method, "params": params} for params in each)

    async def wait_for_hang_up(self) -> None:
        """Wait until the client has closed both halves of the connection.

        The end of its requests is not enough: a subscriber such as `echo … | socat` goes on listening after that.
        """
        while not self._has_hung_up():
            await asyncio.sleep(_HANG_UP_POLL_SECONDS)

    def has_left(self) -> bool:
        return self._stop.is_set() or self._has_hung_up()

    def _has_hung_up(self) -> bool:
        descriptor = self._writer.get_extra_info("socket").fileno()
        if self._writer.is_closing() or descriptor < 0:
            return True
        poller = select.poll()
        poller.register(descriptor, select.POLLHUP)
        return bool(poller.poll(0))

    def close(self) -> None:
        self._release()
        self._writer.close()
