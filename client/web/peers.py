"""Which user of this machine is at the other end of a TCP connection. Only Linux tells."""

import ipaddress
import os
import struct
from pathlib import Path

_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))

Address = tuple[str, int]


def is_other_user(client: Address, server: Address) -> bool:
    """Whether the client is a program here of another user. Root, who can read the store anyway, is none."""
    return _owner(client, server) not in (None, 0, os.getuid())


def _owner(client: Address, server: Address) -> int | None:
    """The uid of the client's socket, or None if it is not on this machine."""
    ends = {(local, remote) for local in _spellings(client) for remote in _spellings(server)}
    for table in filter(Path.exists, _SOCKET_TABLES):
        for row in table.read_text().splitlines()[1:]:
            fields = row.split()
            if (fields[1], fields[2]) in ends:
                return int(fields[7])
    return None


def _spellings(address: Address) -> list[str]:
    """The address as the tables have it. An IPv6 socket can have an IPv4 address too."""
    host, port = address
    parsed = ipaddress.ip_address(host)
    forms = [parsed, ipaddress.ip_address(f"::ffff:{parsed}")] if parsed.version == 4 else [parsed]
    return [f"{_in_words(form.packed)}:{port:04X}" for form in forms]


def _in_words(packed: bytes) -> str:
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed))
