"""The socket server: who may connect, and serving each connection's requests in order."""

import asyncio
import logging
import os
import resource
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...protocol.errors import SessiondError, Unavailable
from ...protocol.limits import CONNECTIONS
from ...protocol.sockets import peer_uid
from ..runtime.worker import wait_for_any
from .connection import Connection, MemoryUse
from .dispatch import Dispatcher, refusal_of_unread
from .handler import Caller
from .sockets import Listeners

logger = logging.getLogger(__name__)
_STOP_POLL_SECONDS = 0.05
# Before accepting again, when there is no file descriptor or memory for a connection.
_ACCEPT_PAUSE_SECONDS = 0.1
_ACCEPTS_AT_ONCE = 100
_WARN_EVERY_SECONDS = 60
_PING_BYTES = 200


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
        self._warned_at: dict[str, float] = {}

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
        """Accept connections until the stop.

        `asyncio.start_server` would open all that wait before any is refused, and leave the store no descriptors.
        """
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        is_readable = asyncio.Event()
        while not self._stop.is_set():
            is_readable.clear()
            loop.add_reader(listener, is_readable.set)
            try:
                await wait_for_any(is_readable, self._stop)
            finally:
                loop.remove_reader(listener)
            try:
                self._accept_waiting(listener)
            except OSError as error:
                self._warn_rarely(f"cannot accept connections for now: {error.strerror}")
                await asyncio.sleep(_ACCEPT_PAUSE_SECONDS)

    def _accept_waiting(self, listener: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):
            for _ in range(_ACCEPTS_AT_ONCE):
                if not self._stop.is_set():
                    accepted, _ = listener.accept()
                    self._admit(accepted)

    def _warn_rarely(self, message: str) -> None:
        now = time.monotonic()
        if message not in self._warned_at or now - self._warned_at[message] > _WARN_EVERY_SECONDS:
            self._warned_at[message] = now
            logger.warning("%s", message)

    def _admit(self, accepted: socket.socket) -> None:
        uid = peer_uid(accepted)
        if uid != os.geteuid():
            self._warn_rarely(f"refused a connection from uid {uid}")
            accepted.close()
            return
        if len(self._tasks) >= self._most_connections:
            full = Unavailable(f"the daemon has {self._most_connections} connections, and takes no more")
            self._warn_rarely(str(full))
            with accepted, suppress(OSError):
                accepted.send(refusal_of_unread(full) + b"\n", socket.MSG_DONTWAIT)
            return
        task = asyncio.create_task(self._serve(accepted))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, accepted: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=accepted)
        connection = Connection(reader, writer, self._load, self._stop)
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
            if not _is_ping(line):
                self._on_request()
            self._busy_tasks.add(task)
            try:
                is_refused = isinstance(line, SessiondError)
                reply = refusal_of_unread(line) if is_refused else await self._dispatcher.answer(line, connection)
            finally:
                self._busy_tasks.discard(task)
            if reply is not None:
                # A client that has gone still meant the requests that it sent.
                await connection.reply(reply)
            # An idle connection must not keep its last request or reply in memory.
            del line, reply
        if connection.is_subscribed or connection.attached:
            await connection.wait_for_hang_up()


def _is_ping(line: object) -> bool:
    """Whether a request is a mere ping. Idle subscribers send those, and the daemon counts as quiet all the same."""
    return isinstance(line, bytes) and len(line) < _PING_BYTES and b'"daemon.ping"' in line


def _most_connections() -> int:
    """Logs, caches and watchers need file descriptors too."""
    most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most_files == resource.RLIM_INFINITY:
        return CONNECTIONS
    return min(CONNECTIONS, most_files * 3 // 4)
