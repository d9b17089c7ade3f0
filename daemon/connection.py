"""One client's connection: lines in, lines out, and no way for it to hold another up."""

import asyncio
import logging
import select
from collections.abc import AsyncIterator, Iterable

from ..protocol import jsontext
from ..protocol.jsontext import Object
from ..protocol.limits import MIB, REQUEST_BYTES, SUBSCRIBER_BACKLOG_BYTES
from ..protocol.sockets import peer_program

log = logging.getLogger(__name__)
_HANG_UP_SECONDS = 1


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.listening = False
        # The sessions that are interrupted if it ends.
        self.attached: set[str] = set()
        self.client = peer_program(writer.get_extra_info("socket"))

    async def lines(self) -> AsyncIterator[bytes | None]:
        """Each request. None stands for one that is too large, at once; the rest of it is then discarded."""
        begun = bytearray()
        discarding = False
        while chunk := await self._reader.read(MIB):
            pieces = chunk.split(b"\n")
            for n, piece in enumerate(pieces, 1):
                if not discarding:
                    begun += piece
                    if discarding := len(begun) > REQUEST_BYTES:
                        begun.clear()
                        yield None
                if n < len(pieces):
                    line, discarding = bytes(begun), False
                    begun.clear()
                    if line and not line.isspace():
                        yield line
        if begun.strip():
            yield bytes(begun)

    async def reply(self, data: bytes) -> None:
        """Waits while the client is not reading, and so stops reading its requests."""
        if not self._writer.is_closing():
            self._writer.write(data + b"\n")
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

    async def hung_up(self) -> None:
        """A subscriber such as `echo … | socat` closes its sending half and goes on listening."""
        while not self._writer.is_closing():
            poller = select.poll()
            poller.register(self._writer.get_extra_info("socket"), select.POLLHUP)
            if poller.poll(0):
                return
            await asyncio.sleep(_HANG_UP_SECONDS)

    def close(self) -> None:
        self._writer.close()
