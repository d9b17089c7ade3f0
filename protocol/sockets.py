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
# With one of these, Python or Node runs no script that has a name.
_INLINE_CODE_OPTIONS = ("-c", "-e", "-p", "--eval", "-")


@contextmanager
def address(path: Path) -> Generator[str]:
    """Give an address for `bind` or `connect`, however deep the socket's folder lies."""
    if len(os.fsencode(path)) <= _ADDRESS_BYTES or sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def peer_uid(connection: socket.socket) -> int:
    """Give the id of the user at the other end."""
    if sys.platform == "linux":
        _pid, uid, _gid = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return uid
    # macOS and FreeBSD: LOCAL_PEERCRED (1) at SOL_LOCAL (0) fills a `struct xucred`.
    _version, uid = struct.unpack_from("II", connection.getsockopt(0, 1, 128))
    return uid


def peer_pid(connection: socket.socket) -> int | None:
    """Give the pid of the process at the other end, as this one sees it. None where the system does not say."""
    if sys.platform != "linux":
        return None
    pid, _uid, _gid = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return pid


def peer_program(connection: socket.socket) -> str:
    """Name the program at the other end, or the script that it runs. Its arguments may be secret, and are left out."""
    pid = peer_pid(connection)
    if pid is None:
        return "unknown"
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            program, *arguments = file.read(4096).decode(errors="replace").split("\0")
    except OSError:
        return "unknown"
    if not any(arguments):
        # A process that sets its own title has its whole command line in the first field.
        program, _, _ = program.partition(" ")
    name = os.path.basename(program)
    if name.startswith(("python", "node")) and (script := _script_in(arguments)):
        name = os.path.basename(script)
    return name[:100] or "unknown"


def _script_in(arguments: list[str]) -> str | None:
    """Find the script or module among an interpreter's arguments."""
    for argument in arguments:
        if argument in _INLINE_CODE_OPTIONS:
            return None
        if not argument.startswith("-"):
            return argument
    return None
