"""The store's folder: who has it, and which format it is in."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from ..protocol import jsontext
from ..protocol.errors import Conflict, Invalid, Unavailable
from ..protocol.locations import Locations, make_private_folder
from . import durable

STORE_FORMAT = 1


def lock(path: Path, what: str) -> BinaryIO:
    """Held until the file is closed. The kernel lets go when a process dies, so it is never stale."""
    make_private_folder(path.parent)
    file = open(path, "a+b", buffering=0, opener=durable.private)  # noqa: SIM115 - the caller closes it
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        holder = os.pread(file.fileno(), 20, 0).decode(errors="replace").strip()
        file.close()
        who = f" (pid {holder})" if holder.isdecimal() else ""
        raise Conflict(f"another sessiond{who} already has {what}; `sessions stop` stops it") from None
    try:
        file.truncate(0)
        file.write(b"%d\n" % os.getpid())
    except OSError:
        # The pid is a courtesy, and a full disk must still be readable.
        pass
    return file


def claim(locations: Locations) -> BinaryIO:
    """Lock the store, making it if it is new. One from a newer version is refused untouched."""
    home = locations.home
    marker = home / "store.json"
    try:
        described = jsontext.loads(marker.read_bytes())
    except (FileNotFoundError, Invalid):
        # Each log states its own format too, so a lost marker hides nothing.
        described = None
    version = described.get("format") if jsontext.is_object(described) else None
    if isinstance(version, int) and version > STORE_FORMAT:
        raise Unavailable(f"{home} has format {version} and this sessiond reads {STORE_FORMAT}; upgrade sessiond")
    held = lock(locations.lock, f"the store at {home}")
    if version != STORE_FORMAT:
        with durable.replacing(marker) as file:
            file.write(jsontext.dumps({"format": STORE_FORMAT}) + b"\n")
        durable.sync_folder(home.parent)
    return held
