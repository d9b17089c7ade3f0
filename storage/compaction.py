"""Saved notes of the built-in summarizer, so that the next summary need not read the log from its start."""

import os
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from ..protocol.locations import make_private_folder
from ..state.compaction.extractive.reading.notes import VERSION, Notes
from ..state.sessions.history import History, fingerprint

# Several are kept, because contexts of different budgets are summarized up to different points.
_FILES_PER_SESSION = 4


class _Snapshot(msgspec.Struct):
    """The contents of one file: notes, and the state of the log from which they were taken.

    The notes are valid as long as the same log gives the same snapshot. A rewind or an amendment changes it.
    """

    version: int
    fingerprint: str
    abandoned: tuple[tuple[int, int], ...]
    revision: int
    notes: Notes


def _snapshot(history: History, notes: Notes) -> _Snapshot:
    return _Snapshot(
        version=VERSION,
        fingerprint=fingerprint(history, notes.last_seq),
        abandoned=history.session.abandoned_through(notes.last_seq),
        revision=history.session.revision(notes.last_seq),
        notes=notes,
    )


class NoteFiles:
    """A cache of each session's notes at a few recent points, as `<session id>/<last seq>.json`.

    Whatever goes wrong with it only costs time, so its faults are ignored.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._write_lock = threading.Lock()

    def load(self, history: History, before: int) -> Notes:
        """The latest notes that end before that `seq` and are still valid for the log, or else blank ones."""
        for path in self._files_latest_first(history.session.id, before):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                saved = msgspec.json.decode(path.read_bytes(), type=_Snapshot)
                is_valid = saved == _snapshot(history, saved.notes)
                if is_valid and saved.notes.last_seq < before:
                    # `save` evicts the files that were least recently used.
                    path.touch(0o600)
                    return saved.notes
        return Notes()

    def save(self, history: History, notes: Notes) -> None:
        """Store the notes, and delete the session's least recently used files."""
        folder = self._folder / history.session.id
        with self._write_lock, suppress(OSError):
            snapshot = _snapshot(history, notes)
            make_private_folder(folder)
            with tempfile.NamedTemporaryFile(dir=folder, suffix=".tmp", delete=False) as file:
                file.write(msgspec.json.encode(snapshot))
            os.replace(file.name, folder / f"{notes.last_seq}.json")
            oldest_first = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)
            for path in oldest_first[:-_FILES_PER_SESSION]:
                path.unlink()

    def discard(self, session_id: str) -> None:
        """Delete the notes of a session whose log has been removed. With no log, no later `save` can succeed."""
        with self._write_lock, suppress(FileNotFoundError):
            shutil.rmtree(self._folder / session_id)

    def _files_latest_first(self, session_id: str, before: int) -> list[Path]:
        paths = (self._folder / session_id).glob("*.json")
        usable = [path for path in paths if path.stem.isdecimal() and int(path.stem) < before]
        return sorted(usable, key=lambda path: int(path.stem), reverse=True)
