"""Where the bytes go that a repair takes out of a log."""

import secrets
from pathlib import Path

from ...protocol.locations import make_private_folder
from . import durable


class Quarantine:
    """A folder of bytes that were taken out of logs. They stay until their log is purged."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def new_path(self, log: str, suffix: str) -> Path:
        """An unused path for bytes of this log, in a folder that is durable. The caller writes the file."""
        make_private_folder(self._folder)
        # The folder may be new, and so may its parent.
        for folder in self._folder.parents[:2]:
            durable.sync_folder(folder)
        return self._folder / f"{log}.{secrets.token_hex(4)}{suffix}"

    def remove(self, log: str) -> None:
        """Delete all that is kept of this log."""
        # A crash during a repair leaves a temporary file, whose name begins with a dot.
        for pattern in (f"{log}.*", f".{log}.*"):
            for path in self._folder.glob(pattern):
                durable.remove(path)


def repair_message(aside: Path, was_packed: bool) -> str:
    """The message that tells the user what a repair did."""
    message = f"every line that can be read is kept, and the bad bytes are set aside in {aside}"
    if was_packed:
        message += "; lines from a frame that failed its checksum are marked _sd.unverified"
    return message
