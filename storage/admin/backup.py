"""Writing a backup. It is itself a store, kept as files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...protocol import times
from ...protocol.errors import Conflict, Invalid, NotFound, Unavailable
from ...protocol.locations import make_private_folder
from ..cancellation import check_cancelled
from ..home import notes_folder, write_marker
from ..log import durable, recovery
from ..log.admin import LogAdmin
from ..log.files.backend import FileBackend
from ..log.store import Damaged, LogId, session_log, trashed_log

# A system log may be caught in the middle of a write.
_SYSTEM_LOG_RETRIES = 2


def choose_destination(home: Path, wanted: Path) -> Path:
    """The folder for a new backup: the wanted one, or a dated one in it if that is in use or is a whole disk."""
    if wanted.resolve().is_relative_to(home.resolve()):
        raise Invalid(f"path: {wanted} is inside the store; choose another place")
    if (wanted / "store.json").exists():
        raise Conflict(f"path: {wanted} is a store or a backup, and is never overwritten; choose a new folder")
    path = wanted
    if wanted.is_dir() and (os.listdir(wanted) or wanted.is_mount()):
        path = wanted / f"sessiond-{times.to_datetime(times.now()):%Y-%m-%dT%H%M%SZ}"
    is_empty_folder = path.is_dir() and not os.listdir(path)
    if path.exists() and not is_empty_folder:
        raise Conflict(f"path: {path} exists; choose a new folder")
    return path.resolve()


def may_hold(backup: Path, session_ids: list[str]) -> bool:
    """Whether a backup has any of these sessions. One that cannot be seen may be on a disk that is not plugged in."""
    logs = [log for session_id in session_ids for log in (session_log(session_id), trashed_log(session_id))]
    backend = FileBackend(backup)
    try:
        return not backup.is_dir() or any(backend.version(log) for log in logs)
    except OSError:
        return True


class BackupWriter:
    """A backup in the making, in a folder beside its destination. Calls block."""

    def __init__(self, home: Path, source: LogAdmin, destination: Path) -> None:
        self._home = home
        self._source = source
        self._destination = destination
        make_private_folder(destination.parent)
        self._folder = Path(tempfile.mkdtemp(".unfinished", f"{destination.name}.", destination.parent))
        self._target = FileBackend(self._folder)
        self.bytes = 0
        self.problems: list[str] = []

    def prepare(self) -> None:
        self._target.prepare()

    def copy_log(self, log: LogId, last_seq: int | None) -> None:
        """Copy a log through that seq, or all of it. One that is damaged is copied as it is, and reported."""
        try:
            self._copy_checked(log, last_seq)
            self.bytes += self._target.size(log)
        except (Unavailable, NotFound) as error:
            outcome = "not in the backup"
            with suppress(Unavailable, NotFound):
                self._target.replace(log, self._source.dump(log))
                outcome = "copied as it is"
            self.problems.append(f"{log} is damaged ({error}), and is {outcome}; see `sessions doctor`")

    def _copy_checked(self, log: LogId, last_seq: int | None) -> None:
        for _ in range(_SYSTEM_LOG_RETRIES if log.area == "system" else 0):
            with suppress(Damaged):
                self._target.replace(log, self._checked_lines(log, last_seq))
                return
        self._target.replace(log, self._checked_lines(log, last_seq), self._source.is_compressed(log))

    def _checked_lines(self, log: LogId, last_seq: int | None) -> Iterator[bytes]:
        count = 0
        for raw in recovery.checked_raw_lines(islice(self._source.dump(log), last_seq)):
            check_cancelled()
            count += 1
            yield raw
        if count < (last_seq or 0):
            raise Damaged(f"line {count + 1} is missing")

    def finish(self) -> int:
        """Add what is no log, and say how many sessions it has."""
        for path in notes_folder(self._home).glob("*.memory.md"):
            if path.is_file():
                make_private_folder(notes_folder(self._folder))
                durable.create(notes_folder(self._folder) / path.name, [path.read_bytes()])
        write_marker(self._folder, self._target.kind)
        return len(self._target.names("sessions"))

    def publish(self) -> None:
        self._folder.rename(self._destination)
        durable.sync_folder(self._destination.parent)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
