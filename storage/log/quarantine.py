"""The folder of bytes that a repair took out of a log. They stay until their log is purged."""

import secrets
from pathlib import Path

from ...protocol.locations import make_private_folder
from . import durable


class Quarantine:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def new(self, log: str, suffix: str) -> Path:
        make_private_folder(self._folder)
        for folder in self._folder.parents[:2]:
            durable.sync_folder(folder)
        return self._folder / f"{log}.{secrets.token_hex(4)}{suffix}"

    def remove(self, log: str) -> None:
        """A crash during a repair leaves a temporary file, whose name begins with a dot."""
        for pattern in (f"{log}.*", f".{log}.*"):
            for path in self._folder.glob(pattern):
                durable.remove(path)


def told(aside: Path, was_packed: bool) -> str:
    doubt = "; lines from a frame that failed its checksum are marked _sd.unverified" if was_packed else ""
    return f"every line that can be read is kept, and the bad bytes are set aside in {aside}{doubt}"
