"""One client's connection: lines in, lines out, and no way for it to hold another up."""

import asyncio
import logging
import select
from collections.abc import AsyncIterator, Iterable

from ...protocol import jsontext
from ...protocol.errors import SessiondError, TooLarge, Unavailable
from ...protocol.jsontext import Object
from ...protocol.limits import MIB, PENDING_REPLY_BYTES, PENDING_REQUEST_BYTES, REQUEST_BYTES, SUBSCRIBER_BACKLOG_BYTES
from ...protocol.sockets import peer_program

log = logging.getLogger(__name__)
_HANG_UP_SECONDS = 1
_SMALL_BYTES = 1 << 14


class Load:
    """What all connections together hold in memory."""

    def __init__(self) -> None:
        self.request_bytes = 0
        # Those whose replies wait to be read, longest first.
        self._waiting: dict[asyncio.WriteTransport, None] = {}

    def wrote(self, transport: asyncio.WriteTransport) -> None:
        if not transport.get_write_buffer_size():
            self._waiting.pop(transport, None)
            return
        self._waiting[transport] = None
        sizes = {one: size for one in self._waiting if (size := one.get_write_buffer_size())}
        total = sum(sizes.values())
        while total > PENDING_REPLY_BYTES and len(sizes) > 1:
            log.warning("disconnected a client that was not reading its reply")
            total -= sizes.pop(slowest := next(iter(sizes)))
            slowest.abort()
        self._waiting = dict.fromkeys(sizes)


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, load: Load) -> None:
        self._reader, self._writer, self._load = reader, writer, load
        self._held = 0
        self.listening = False
        # The sessions that are interrupted if it ends.
        self.attached: set[str] = set()
        self.client = peer_program(writer.get_extra_info("socket"))

    def _hold(self, size: int) -> SessiondError | None:
        """A small request is always taken, so that the daemon can be asked how it is."""
        size = size if size > _SMALL_BYTES else 0
        self._load.request_bytes += size - self._held
        self._held = size
        if size > REQUEST_BYTES:
            return TooLarge(f"a request may hold {REQUEST_BYTES // MIB} MiB; send fewer messages at a time")
        if size and self._load.request_bytes > PENDING_REQUEST_BYTES:
            return Unavailable(f"{PENDING_REQUEST_BYTES // MIB} MiB of other requests are under way; send it again")
        return None

    async def lines(self) -> AsyncIterator[bytes | SessiondError]:
        """Each request, or at once why it is refused; the rest of it is then discarded."""
        begun = bytearray()
        refusal = None
        while chunk := await self._reader.read(MIB):
            pieces = chunk.split(b"\n")
            for n, piece in enumerate(pieces, 1):
                if not refusal:
                    begun += piece
                    if refusal := self._hold(len(begun)):
                        begun.clear()
                        self._hold(0)
                        yield refusal
                if n < len(pieces):
                    line, refusal = bytes(begun), None
                    begun.clear()
                    if line and not line.isspace():
                        yield line
                    del line
        if begun.strip():
            yield bytes(begun)

    async def reply(self, data: bytes) -> None:
        """Waits while the client is not reading, and so stops reading its requests."""
        self._hold(0)
        if not self._writer.is_closing():
            self._writer.write(data + b"\n")
            self._load.wrote(self._writer.transport)
            await self._writer.drain()

    def notify(self, method: str, each: Iterable[Object]) -> None:
        """Never waits. A client that has fallen too far behind is disconnected."""
        transport = self._writer.transport
        if transport.is_closing():
            return
        if transport.get_write_buffer_size() > SUBSCRIBER_BACKLOG_BYTES:
            log.warning("disconnected a subscriber that was not reading")
            transport.abort()
            return
        notifications = ({"jsonrpc": "2.0", "method": method, "params": params} for params in each)
        transport.write(b"".join(jsontext.dumps(notification) + b"\n" for notification in notifications))
        self._load.wrote(transport)

    async def hung_up(self) -> None:
        """A subscriber such as `echo … | socat` closes its sending half and goes on listening."""
        while not self._writer.is_closing():
            poller = select.poll()
            poller.register(self._writer.get_extra_info("socket"), select.POLLHUP)
            if poller.poll(0):
                return
            await asyncio.sleep(_HANG_UP_SECONDS)

    def close(self) -> None:
        self._hold(0)
        self._writer.close()
