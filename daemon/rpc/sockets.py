"""The sockets that the daemon listens on: systemd's or its own, and a spare one in the store's folder."""

import os
import socket
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ...protocol.errors import Conflict
from ...protocol.locations import Locations
from ...protocol.sockets import address
from ...storage.claim import LockFile
from ..runtime import systemd

BACKLOG = 1024
# A daemon whose store was just replaced notices that, and ends, within this time.
_PREDECESSOR_SECONDS = 2
_POLL_SECONDS = 0.05


class Listeners:
    """The listening sockets. They are made by the holder of the store's claim."""

    def __init__(self, locations: Locations, environ: Mapping[str, str], taken: dict[Path, socket.socket]) -> None:
        """`taken` has the sockets that are bound already, in a takeover."""
        self._taken = taken
        self._sockets: list[socket.socket] = []
        self._serve: Callable[[socket.socket], object] | None = None
        # The paths that this daemon binds, each with its lock unless the store's claim covers it.
        self._paths: dict[Path, LockFile | None] = {}
        with ExitStack() as self._stack:
            main_path = self._open_main(locations, environ)
            if main_path.resolve() != locations.fallback_socket.resolve():
                # Not every file system can hold a socket.
                with suppress(OSError):
                    self._bind(locations.fallback_socket, None)
            self._stack = self._stack.pop_all()

    def _open_main(self, locations: Locations, environ: Mapping[str, str]) -> Path:
        if inherited := systemd.inherited_socket(environ):
            self._sockets.append(self._stack.enter_context(inherited))
            return Path(os.fsdecode(inherited.getsockname()))
        # Two stores can be given one socket path, so the store's claim does not cover it.
        lock = self._stack.enter_context(closing(_lock_socket(locations.socket)))
        self._bind(locations.socket, lock)
        return locations.socket

    def _bind(self, path: Path, lock: LockFile | None) -> socket.socket:
        listener = self._stack.enter_context(_bound(path, self._taken.pop(path, None) or bind(path)))
        self._sockets.append(listener)
        self._paths[path] = lock
        return listener

    def serve_with(self, serve: Callable[[socket.socket], object] | None) -> None:
        """Give each socket to this function, now and whenever one is restored. None ends that."""
        self._serve = serve
        if serve:
            for listener in self._sockets:
                serve(listener)

    def restore(self) -> None:
        """Put back the sockets and locks that were removed. One that another daemon has taken is left to it."""
        for path, lock in list(self._paths.items()):
            with suppress(OSError, Conflict):
                if lock:
                    lock.renew()
                if self._serve and not path.exists():
                    self._serve(self._bind(path, lock))

    def close(self) -> None:
        self._stack.close()


def _lock_socket(path: Path) -> LockFile:
    deadline = time.monotonic() + _PREDECESSOR_SECONDS
    while True:
        try:
            return LockFile(path.with_suffix(".sock.lock"), f"the socket {path}")
        except Conflict:
            if time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)


def bind(path: Path) -> socket.socket:
    """Listen at a path, in place of a socket that a crash or a predecessor left. A client always finds one of them."""
    staged = path.with_suffix(".new")
    staged.unlink(missing_ok=True)
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        with address(staged) as short_path:
            listener.bind(short_path)
        staged.chmod(0o600)
        listener.listen(BACKLOG)
        staged.replace(path)
        on_failure.pop_all()
    return listener


@contextmanager
def _bound(path: Path, listener: socket.socket) -> Generator[socket.socket]:
    """Close the socket that is bound to this path, and remove its file, when the block ends."""
    with listener:
        ours = _identity(path)
        try:
            yield listener
        finally:
            # If the folder was replaced meanwhile, the name may be another daemon's.
            if _identity(path) == ours:
                path.unlink()


def _identity(path: Path) -> tuple[int, int] | None:
    """What tells a socket's file from a later one. Once a socket is closed and removed, its inode may be reused."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None
