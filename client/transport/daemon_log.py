"""`daemon.log`, to which a daemon writes unless it is a service of systemd's."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ...protocol.locations import Locations, make_private_folder

_MAX_BYTES = 5 << 20


def path_of(locations: Locations) -> Path:
    return locations.home / "daemon.log"


def open_log(locations: Locations) -> BinaryIO:
    """Open it for a daemon that is about to start. It is private, and begins anew once it is large."""
    make_private_folder(locations.home)
    path = path_of(locations)
    with suppress(FileNotFoundError):
        if path.stat().st_size > _MAX_BYTES:
            path.replace(path.with_suffix(".log.1"))
    return open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))
