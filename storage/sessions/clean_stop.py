"""A note, left at a clean stop, that the catalog and the index agreed with the logs."""

from contextlib import suppress
from pathlib import Path

from ..log import durable
from ..log.store import Store
from . import index_file


def _state(home: Path, store: Store) -> bytes:
    files = (home / "cache/catalog.sqlite", index_file.path_in(home))
    return " ".join([store.outline(), *(str(path.stat().st_ctime_ns) for path in files)]).encode()


def put(home: Path, store: Store) -> None:
    """After the catalog is closed. Without it, the next start only takes longer."""
    with suppress(OSError):
        durable.create(home / "cache/sealed", [_state(home, store)])


def take(home: Path, store: Store) -> bool:
    """Before the catalog is opened: whether all is as it was left. It is gone before anything is written."""
    path = home / "cache/sealed"
    if not path.exists():
        return False
    is_intact = False
    with suppress(OSError):
        is_intact = path.read_bytes() == _state(home, store)
    durable.remove(path)
    return is_intact
