"""The socket server: who may connect, and serving each connection's requests in order."""

import asyncio
import logging
import os
import resource
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...protocol.errors import SessiondError, Unavailable
from ...protocol.limits import CONNECTIONS
from ...protocol.sockets import peer_uid
from .connection import Connection, MemoryUse
from .dispatch import Dispatcher, refusal_of_unread
from .handler import Caller
from .sockets import BACKLOG, Listeners

logger = logging.getLogger(__name__)
_STOP_POLL_SECONDS = 0.05


class Server:
    """A worker that accepts connections, and passes their requests to the dispatcher."""

    def __init__(
        self,
        listeners: Listeners,
        dispatcher: Dispatcher,
        on_request: Callable[[], None],
        on_disconnect: Sequence[Callable[[Caller], None]],
    ) -> None:
        self._listeners = listeners
        self._dispatcher = dispatcher
        self._on_request = on_request
        self._on_disconnect = on_disconnect
        self._stop = asyncio.Event()
        # A task for each connection, and those of them that are inside a request, which must not be cancelled halfway.
        self._tasks: set[asyncio.Task[None]] = set()
        self._busy_tasks: set[asyncio.Task[None]] = set()
        self._load = MemoryUse()
        self._most_connections = _most_connections()

    async def run(self, stop: asyncio.Event) -> None:
        """When it is stopped it takes nothing new, lets the requests under way finish, and hangs up."""
        self._stop = stop
        async with asyncio.TaskGroup() as accepting:
            self._listeners.serve_with(lambda listener: accepting.create_task(self._listen(listener)))
            await stop.wait()
            self._listeners.serve_with(None)
        while self._tasks:
            for task in self._tasks - self._busy_tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=_STOP_POLL_SECONDS)

    def problems(self) -> list[str]:
        return []

    async def _listen(self, listener: socket.socket) -> None:
        # `start_server` takes any stream socket, and unlike `start_unix_server` never unlinks systemd's.
        server = await asyncio.start_server(self._accept, sock=listener, backlog=BACKLOG)
        await self._stop.wait()
        server.close()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = peer_uid(writer.get_extra_info("socket"))
        if uid != os.geteuid():
            logger.warning("refused a connection from uid %d", uid)
            writer.close()
            return
        if len(self._tasks) >= self._most_connections:
            full = Unavailable(f"the daemon has {self._most_connections} connections, and takes no more")
            writer.write(refusal_of_unread(full) + b"\n")
            writer.close()
            return
        task = asyncio.create_task(self._serve(Connection(reader, writer, self._load)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: Connection) -> None:
        try:
            with suppress(ConnectionError):
                await self._answer_requests(connection)
        finally:
            for on_disconnect in self._on_disconnect:
                on_disconnect(connection)
            connection.close()

    async def _answer_requests(self, connection: Connection) -> None:
        task = asyncio.current_task()
        assert task
        async for line in connection.lines():
            if self._stop.is_set():
                return
            self._on_request()
            self._busy_tasks.add(task)
            try:
                is_refused = isinstance(line, SessiondError)
                reply = refusal_of_unread(line) if is_refused else await self._dispatcher.answer(line, connection)
            finally:
                self._busy_tasks.discard(task)
            if reply is not None:
                # A client that has gone still meant the requests that it sent.
                with suppress(ConnectionError):
                    await connection.reply(reply)
            # Requests that are already here and need no I/O would otherwise never give way.
            await asyncio.sleep(0)
        if connection.is_subscribed or connection.attached:
            await connection.wait_for_hang_up()


def _most_connections() -> int:
    """Logs, caches and watchers need file descriptors too."""
    most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most_files == resource.RLIM_INFINITY:
        return CONNECTIONS
    return min(CONNECTIONS, most_files * 3 // 4)
