"""What both ends need of a Unix socket: an address that fits, and who is on the other end."""

import os
import socket
import struct
import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

# The shortest `sun_path` is macOS's, 104 bytes with the closing NUL.
_ADDRESS_BYTES = 103


@contextmanager
def address(path: Path) -> Generator[str]:
    """An address for `bind` or `connect`, however deep the socket's folder lies."""
    if len(os.fsencode(path)) <= _ADDRESS_BYTES or sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def peer_uid(connection: socket.socket) -> int:
    if sys.platform == "linux":
        _pid, uid, _gid = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return uid
    # macOS and FreeBSD: LOCAL_PEERCRED at SOL_LOCAL fills a `struct xucred`, a version and then the uid.
    return struct.unpack_from("II", connection.getsockopt(0, 1, 128))[1]
