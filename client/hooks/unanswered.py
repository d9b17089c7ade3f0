"""Marks of the hooks that gave up, so that the conversation's next prompt can ask again."""

import os
import zlib
from contextlib import suppress

from ...protocol.locations import locate


class Unanswered:
    """One conversation's marks. Each is an empty file, made before the daemon is asked and deleted once it answers.

    Only the hook can know that it gave up, since its request may have reached no daemon.
    """

    def __init__(self, transcript: str) -> None:
        self._folder = locate().home / "cache" / "unanswered"
        self._name = f"{zlib.crc32(os.fsencode(transcript)):08x}"

    def __contains__(self, occasion: str) -> bool:
        return os.path.exists(self._path(occasion))

    def add(self, occasion: str) -> None:
        with suppress(OSError):
            # Not its parents, since it is the daemon that makes a store.
            self._folder.mkdir(0o700, exist_ok=True)
            os.close(os.open(self._path(occasion), os.O_CREAT, 0o600))

    def discard(self, occasion: str) -> None:
        with suppress(OSError):
            os.unlink(self._path(occasion))

    def _path(self, occasion: str) -> str:
        return os.path.join(self._folder, f"{self._name}.{occasion}")
