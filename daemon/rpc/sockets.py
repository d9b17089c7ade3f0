"""The sockets that the daemon listens on: systemd's or its own, and a spare one in the store's folder."""

import os
import socket
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...protocol.locations import Locations
from ...protocol.sockets import address
from ...storage import home
from ..runtime import systemd

BACKLOG = 1024


@contextmanager
def listening(locations: Locations, environ: Mapping[str, str]) -> Generator[list[socket.socket]]:
    """The caller holds the store's lock."""
    with ExitStack() as stack:
        if inherited := systemd.inherited_socket(environ):
            path = Path(os.fsdecode(inherited.getsockname()))
            listeners = [stack.enter_context(inherited)]
        else:
            path = locations.socket
            # Two stores can be given one socket path, so the store's lock does not cover it.
            stack.enter_context(home.lock(path.with_suffix(".sock.lock"), f"the socket {path}"))
            listeners = [stack.enter_context(_bound(path))]
        if path.resolve() != locations.fallback_socket.resolve():
            # Not every file system can hold a socket.
            with suppress(OSError):
                listeners.append(stack.enter_context(_bound(locations.fallback_socket)))
        yield listeners


@contextmanager
def _bound(path: Path) -> Generator[socket.socket]:
    """The caller holds a lock that covers this path, so a file that is there was left by a crash."""
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with address(path) as short_path:
            listener.bind(short_path)
        path.chmod(0o600)
        listener.listen(BACKLOG)
        ours = path.stat()
        try:
            yield listener
        finally:
            # If the folder was replaced meanwhile, the name may be another daemon's.
            with suppress(FileNotFoundError):
                if os.path.samestat(ours, path.stat()):
                    path.unlink()
