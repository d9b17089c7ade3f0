"""Writing sessions.json: a JSON array with one session's entry on each line."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ...protocol.locations import make_private_folder
from ..log import durable


def path_in(home: Path) -> Path:
    return home / "sessions" / "sessions.json"


@contextmanager
def writing(path: Path) -> Generator[Callable[[list[bytes]], None]]:
    """Give a function that adds a page of entries. The new file takes the old one's place when the block ends."""
    make_private_folder(path.parent)
    with durable.replacing(path) as file:
        separator = b"\n"

        def add_page(entries: list[bytes]) -> None:
            nonlocal separator
            if entries:
                file.write(separator + b",\n".join(entries))
                separator = b",\n"

        file.write(b"[")
        yield add_page
        file.write(b"\n]\n")


def write(path: Path, entries: list[bytes]) -> None:
    with writing(path) as add_page:
        add_page(entries)
