"""sessions.json."""

from collections.abc import Iterable
from pathlib import Path

from ..protocol.locations import make_private_folder
from . import durable


def path_in(home: Path) -> Path:
    return home / "sessions" / "sessions.json"


def write(path: Path, entries: Iterable[bytes]) -> None:
    make_private_folder(path.parent)
    with durable.replacing(path) as file:
        file.write(b"[")
        file.writelines((b",\n" if n else b"\n") + entry for n, entry in enumerate(entries))
        file.write(b"\n]\n")
