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


def peer_program(connection: socket.socket) -> str:
    """The name of the program at the other end, or of the script that it runs. Its arguments may be secret."""
    if sys.platform != "linux":
        return "unknown"
    pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            program, *rest = file.read(4096).decode(errors="replace").split("\0")
    except OSError:
        return "unknown"
    name = os.path.basename(program.partition(" ")[0] if not any(rest) else program)
    if name.startswith(("python", "node")):
        script = next(
            (word for word in rest if word in ("-c", "-e", "-p", "--eval", "-") or not word.startswith("-")), ""
        )
        name = os.path.basename(script) if script and not script.startswith("-") else name
    return name[:100] or "unknown"
