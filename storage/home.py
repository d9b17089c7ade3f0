"""The store's folder: which format and backend it is in."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..protocol import jsontext
from ..protocol.errors import Invalid, Unavailable
from .log import durable

# Raise it with any line that the release before would take for damage. That release then refuses the store untouched.
# The formats differ only in the lines that they allow, so a store of an earlier one needs no more than a new marker.
STORE_FORMAT = 2


class Marker(NamedTuple):
    """What store.json says."""

    # The kind of backend in use.
    store: str | None = None
    # The kind that it was migrated from, which then has nothing of its own.
    copied_from: str | None = None
    format: int = STORE_FORMAT


def read_marker(home: Path) -> Marker | None:
    """Read store.json, if it is there and sound. Each log states its own format too, so a lost marker hides nothing."""
    try:
        fields = jsontext.loads((home / "store.json").read_bytes())
    except (FileNotFoundError, Invalid):
        return None
    store_format = fields.get("format") if jsontext.is_object(fields) else None
    if isinstance(store_format, int) and store_format > STORE_FORMAT:
        raise Unavailable(f"{home} has format {store_format} and this sessiond reads {STORE_FORMAT}; upgrade sessiond")
    if store_format not in range(1, STORE_FORMAT + 1):
        return None
    return Marker(fields.get("store"), fields.get("copied_from"), fields["format"])


def write_marker(home: Path, kind: str, copied_from: str | None = None) -> None:
    """Record the format, and which kind of backend is in use, unless that is so already."""
    before = read_marker(home)
    if before and before.store not in (None, kind):
        # The caches know of lines that this backend may lack, and would take them for lost.
        with suppress(FileNotFoundError):
            shutil.rmtree(home / "cache")
    elif before and not copied_from:
        if before.format == STORE_FORMAT:
            return
        copied_from = before.copied_from
    fields = {"format": STORE_FORMAT, "store": kind}
    if copied_from:
        fields["copied_from"] = copied_from
    with durable.replacing(home / "store.json") as file:
        file.write(jsontext.dumps(fields) + b"\n")
    durable.sync_folder(home.parent)


def host_id_path(home: Path) -> Path:
    """The file with the id by which a shared database knows this folder's daemon. Its first use of one makes it."""
    return home / "host-id"


def notes_folder(home: Path) -> Path:
    """The folder of the agents' notes."""
    return home / "notes"
