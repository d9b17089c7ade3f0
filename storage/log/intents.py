"""Where a store notes work of several steps that is under way."""

from pathlib import Path
from typing import Protocol

from . import durable


class IntentFile(Protocol):
    """The bytes of one such note, which are written whole and durably. Calls block."""

    @property
    def location(self) -> str: ...

    def read(self) -> bytes | None:
        """None if there is no note."""
        ...

    def write(self, data: bytes) -> None: ...

    def remove(self) -> None: ...


class LocalIntentFile:
    """An `IntentFile` in the store's folder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.location = str(path)

    def read(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return None

    def write(self, data: bytes) -> None:
        with durable.replacing(self._path) as file:
            file.write(data)

    def remove(self) -> None:
        durable.remove(self._path)
