"""A client's connection: request lines in, replies and notifications out, with limits on the memory that they take."""

import asyncio
import io
import select
from collections.abc import AsyncIterator

from ...protocol.errors import SessiondError, TooLarge, Unavailable
from ...protocol.limits import MIB, PENDING_REQUEST_BYTES, REQUEST_BYTES, SMALL_REQUEST_BYTES
from ...protocol.sockets import peer_program
from .outbox import Backlog, Outbox
from .output import Output, reply_line

_HANG_UP_POLL_SECONDS = 1


class MemoryUse:
    """The memory that all connections together hold, in requests under way and in output that is not yet read."""

    def __init__(self) -> None:
        self.request_bytes = 0
        self.backlog = Backlog()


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
        self._outbox = Outbox(writer, load.backlog)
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
        if size <= SMALL_REQUEST_BYTES:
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
            begins_line = refusal is None and not buffer.tell()
            if begins_line and _is_one_small_line(chunk):
                yield chunk[:-1]
                continue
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
                        # Requests that are already here and need no I/O would otherwise never give way.
                        await asyncio.sleep(0)
                    # An idle connection must not keep its last request in memory.
                    del line
        # The last request needs no newline.
        if (line := buffer.getvalue()) and not line.isspace():
            yield line

    async def reply(self, data: bytes) -> None:
        """Send a reply. It waits while the client is not reading, so no more of its requests are read meanwhile."""
        self._release()
        if not self._outbox.write_at_once(data):
            self._outbox.put(reply_line(data))
            await self._outbox.flush()

    def notify(self, output: Output) -> None:
        self._outbox.put_notifications(output)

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
        self._outbox.close()


def _is_one_small_line(chunk: bytes) -> bool:
    """Whether it is a whole request and no more, as from a client that waits for each reply."""
    return len(chunk) <= SMALL_REQUEST_BYTES and chunk.find(b"\n") == len(chunk) - 1 and not chunk.isspace()
