"""A summary's notes as they stood at a few recent points, so that the next need not read the log from its start."""

import os
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from ..protocol.locations import make_private_folder
from ..state.compaction.extractive.notes import VERSION, Notes
from ..state.sessions.history import History, fingerprint

# Contexts of different budgets are summarized up to different points.
_KEPT = 4


class _Saved(msgspec.Struct):
    version: int
    fingerprint: str
    abandoned: tuple[tuple[int, int], ...]
    revision: int
    notes: Notes


class NoteFiles:
    """It is a cache, so whatever goes wrong with it only costs time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saving = threading.Lock()

    def discard(self, session_id: str) -> None:
        """Its log has been removed, so no later `save` can describe it."""
        with self._saving, suppress(FileNotFoundError):
            shutil.rmtree(self._folder / session_id)

    def _files(self, history: History) -> list[Path]:
        return [path for path in (self._folder / history.session.id).glob("*.json") if path.stem.isdecimal()]

    def load(self, history: History, before: int) -> Notes:
        """The latest that end before that `seq` and still hold for the log, or else blank ones."""
        usable = (path for path in self._files(history) if int(path.stem) < before)
        for path in sorted(usable, key=lambda path: -int(path.stem)):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
                if saved == _describing(history, saved.notes) and saved.notes.last_seq < before:
                    path.touch(0o600)
                    return saved.notes
        return Notes()

    def save(self, history: History, notes: Notes) -> None:
        folder = self._folder / history.session.id
        with self._saving, suppress(OSError):
            saved = _describing(history, notes)
            make_private_folder(folder)
            with tempfile.NamedTemporaryFile(dir=folder, suffix=".tmp", delete=False) as file:
                file.write(msgspec.json.encode(saved))
            os.replace(file.name, folder / f"{notes.last_seq}.json")
            for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)[:-_KEPT]:
                path.unlink()


def _describing(history: History, notes: Notes) -> _Saved:
    session, last = history.session, notes.last_seq
    return _Saved(VERSION, fingerprint(history, last), session.abandoned_through(last), session.revision(last), notes)
