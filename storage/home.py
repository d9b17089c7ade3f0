"""The store's folder: who has it, and which format it is in."""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ..protocol import jsontext
from ..protocol.errors import Conflict, Invalid, Unavailable
from ..protocol.jsontext import Object
from ..protocol.locations import Locations, make_private_folder
from .log import durable
from .log.files.backend import FileBackend
from .log.sqlite.area import SqliteBackend
from .log.store import Backend, Finding

STORE_FORMAT = 1
BACKENDS = {backend.kind: backend for backend in (FileBackend, SqliteBackend)}


def lock(path: Path, what: str, wait: bool = False) -> BinaryIO:
    """Held until the file is closed. The kernel lets go when a process dies, so it is never stale."""
    make_private_folder(path.parent)
    file = open(path, "a+b", buffering=0, opener=durable.private)  # noqa: SIM115 - the caller closes it
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        holder = os.pread(file.fileno(), 20, 0).decode(errors="replace").strip()
        file.close()
        who = f" (pid {holder})" if holder.isdecimal() else ""
        raise Conflict(f"another sessiond{who} already has {what}; `sessions stop` stops it") from None
    try:
        file.truncate(0)
        file.write(b"%d\n" % os.getpid())
    except OSError:
        # The pid is a courtesy, and a full disk must still be readable.
        pass
    return file


def marker(home: Path) -> Object:
    """What store.json says. A store from a newer version is refused untouched."""
    try:
        described = jsontext.loads((home / "store.json").read_bytes())
    except (FileNotFoundError, Invalid):
        # Each log states its own format too, so a lost marker hides nothing.
        return {}
    version = described.get("format") if jsontext.is_object(described) else None
    if isinstance(version, int) and version > STORE_FORMAT:
        raise Unavailable(f"{home} has format {version} and this sessiond reads {STORE_FORMAT}; upgrade sessiond")
    return described if version == STORE_FORMAT else {}


def mark(home: Path, kind: str, copied_from: str | None = None) -> None:
    """`kind` is the backend in use. The other has nothing of its own if it is `copied_from`."""
    before = marker(home)
    wanted = {"format": STORE_FORMAT, "store": kind} | ({"copied_from": copied_from} if copied_from else {})
    if before.get("store", kind) != kind:
        # It knows of lines that this backend may lack, and would take them for lost.
        with suppress(FileNotFoundError):
            shutil.rmtree(home / "cache")
    elif before and not copied_from:
        return
    with durable.replacing(home / "store.json") as file:
        file.write(jsontext.dumps(wanted) + b"\n")
    durable.sync_folder(home.parent)


def claim(locations: Locations, wait: bool = False) -> BinaryIO:
    """Lock the store, making its folder if it is new."""
    marker(locations.home)
    return lock(locations.lock, f"the store at {locations.home}", wait)


def other_than(backend: Backend) -> Backend:
    return next(kind for kind in BACKENDS.values() if kind.kind != backend.kind)(backend.place.parent)


def sessions_elsewhere(backend: Backend, thorough: bool = False) -> Finding | None:
    """What to tell a user who has changed the setting `store`, and copied nothing."""
    other = other_than(backend)
    try:
        is_kept = marker(backend.place.parent).get("copied_from") == other.kind
        if thorough and other.check():
            raise Unavailable("it is damaged")
        count = 0 if is_kept else len(other.area("sessions").stamps())
    except (Unavailable, OSError) as error:
        return Finding(f"{other.place} is not in use, and cannot be read: {error}", "move it out of the store")
    finally:
        other.close()
    if not count:
        return None
    return Finding(
        f'store is "{backend.kind}", but {other.place} holds {count} session{"s" * (count > 1)} that may not be in it',
        f'`sessions migrate --to {backend.kind}` copies them, or set store = "{other.kind}"',
    )
