"""sessions.json."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ...protocol.locations import make_private_folder
from ..log import durable


def path_in(home: Path) -> Path:
    return home / "sessions" / "sessions.json"


@contextmanager
def writing(path: Path) -> Generator[Callable[[list[bytes]], None]]:
    """It gives what adds a page of entries."""
    make_private_folder(path.parent)
    with durable.replacing(path) as file:

        def add(entries: list[bytes]) -> None:
            if entries:
                file.write((b",\n" if file.tell() > 1 else b"\n") + b",\n".join(entries))

        file.write(b"[")
        yield add
        file.write(b"\n]\n")


def write(path: Path, entries: list[bytes]) -> None:
    with writing(path) as add:
        add(entries)
