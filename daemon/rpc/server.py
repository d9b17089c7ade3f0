"""The Unix socket: who may connect, and serving each connection's requests in order."""

import asyncio
import logging
import os
import resource
import socket
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...protocol.errors import SessiondError, Unavailable
from ...protocol.limits import CONNECTIONS
from ...protocol.sockets import address, peer_uid
from .connection import Connection, Load
from .dispatch import refusal

log = logging.getLogger(__name__)
_BACKLOG = 1024


@contextmanager
def listening(path: Path) -> Generator[socket.socket]:
    """The caller holds the lock on this path, so a file that is there was left by a crash."""
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with address(path) as short:
            listener.bind(short)
        path.chmod(0o600)
        listener.listen(_BACKLOG)
        ours = path.stat()
        try:
            yield listener
        finally:
            # If the folder was replaced meanwhile, the name may be another daemon's.
            with suppress(FileNotFoundError):
                if os.path.samestat(ours, path.stat()):
                    path.unlink()


class Server:
    def __init__(
        self,
        answer: Callable[[Connection, bytes | SessiondError], Awaitable[bytes | None]],
        on_close: Callable[[Connection], None],
    ) -> None:
        self._answer, self._on_close = answer, on_close
        self._tasks: set[asyncio.Task[None]] = set()
        # Those that are inside a request, which must not be cancelled halfway.
        self._working: set[asyncio.Task[None]] = set()
        self._servers: list[asyncio.Server] = []
        self._stopping = False
        self._load = Load()
        # Logs, caches and watchers need descriptors too.
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = CONNECTIONS if files == resource.RLIM_INFINITY else min(CONNECTIONS, files * 3 // 4)

    async def start(self, listener: socket.socket) -> None:
        # `start_server` takes any stream socket, and unlike `start_unix_server` never unlinks systemd's.
        self._servers.append(await asyncio.start_server(self._accept, sock=listener, backlog=_BACKLOG))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if (uid := peer_uid(writer.get_extra_info("socket"))) != os.geteuid():
            log.warning("refused a connection from uid %d", uid)
            writer.close()
            return
        if len(self._tasks) >= self._most:
            writer.write(refusal(Unavailable(f"the daemon has {self._most} connections, and takes no more")) + b"\n")
            writer.close()
            return
        task = asyncio.create_task(self._serve(Connection(reader, writer, self._load)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: Connection) -> None:
        task = asyncio.current_task()
        assert task
        try:
            with suppress(ConnectionError):
                async for line in connection.lines():
                    if self._stopping:
                        return
                    self._working.add(task)
                    try:
                        reply = await self._answer(connection, line)
                    finally:
                        self._working.discard(task)
                    if reply is not None:
                        # A client that has gone still meant the requests that it sent.
                        with suppress(ConnectionError):
                            await connection.reply(reply)
                    # Requests that are already here and need no I/O would otherwise never give way.
                    await asyncio.sleep(0)
                if connection.listening or connection.attached:
                    await connection.hung_up()
        finally:
            self._on_close(connection)
            connection.close()

    async def stop(self) -> None:
        """Take nothing new, let the requests under way finish, and hang up."""
        self._stopping = True
        for server in self._servers:
            server.close()
        while self._tasks:
            for task in self._tasks - self._working:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=0.05)
