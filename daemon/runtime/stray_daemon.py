"""Finding a daemon of 0.1.0 whose store was moved away. It does not notice, and writes on into what is at the path."""

import os
from contextlib import suppress
from pathlib import Path

from ...protocol.errors import Conflict
from ...protocol.locations import Locations

_PROCESSES = Path("/proc")


def refuse_beside_stray_daemon(locations: Locations) -> None:
    """Raise `Conflict` if another daemon uses this store's path. Its lock went with the folder, and keeps nobody out.

    Linux still lists its socket under the path at which it was bound. Other systems show nothing.
    """
    sockets = _sockets_bound_at(locations.fallback_socket)
    if not sockets:
        return
    for process in _PROCESSES.glob("[0-9]*"):
        if process.name != str(os.getpid()) and _is_daemon_with(process, sockets, locations):
            raise Conflict(
                f"an older sessiond, pid {process.name}, still writes to {locations.home}, though its store was moved"
                f" away; end it with `kill -9 {process.name}`, which loses nothing that it acknowledged"
            )


def _sockets_bound_at(path: Path) -> set[str]:
    """Return them as a process's descriptors name them."""
    with suppress(OSError):
        table = os.fsdecode((_PROCESSES / "net/unix").read_bytes())
        # The seventh column is the inode, and the last the path.
        return {f"socket:[{row.split()[6]}]" for row in table.split("\n") if row.endswith(f" {path}")}
    return set()


def _is_daemon_with(process: Path, sockets: set[str], locations: Locations) -> bool:
    """systemd has such a socket too, but no lock. In a container, the same path is another folder."""
    names: set[str] = set()
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(FileNotFoundError):
                names.add(descriptor.readlink().name.removesuffix(" (deleted)"))
        if names & sockets and locations.lock.name in names:
            return locations.home.samefile(f"{process}/root{locations.home}")
    return False
