"""Saved places of the secrets in long logs, so that a daemon which has just started need not search those again."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from ..protocol import VERSION
from ..protocol.locations import make_private_folder
from ..state.sessions.history import History, fingerprint


class SecretPlaces(msgspec.Struct, frozen=True):
    """Where the secrets in a log are, up to a seq. That holds while the line there has this fingerprint."""

    through: int = 0
    fingerprint: str = ""
    # Of the lines that were the first to show one.
    seqs: tuple[int, ...] = ()

    def hold_for(self, history: History) -> bool:
        return not self.through or fingerprint(history, self.through) == self.fingerprint


class _Saved(msgspec.Struct):
    """The contents of one file. Another version may know other secrets."""

    version: str
    places: SecretPlaces


class SecretPlaceFiles:
    """A cache of each session's places, as `<session id>.json`. It has no secret in it.

    Whatever goes wrong with it only costs time, so its faults are ignored.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._write_lock = threading.Lock()

    def load(self, history: History) -> SecretPlaces:
        """The saved places if they hold for the log, or else blank ones."""
        with suppress(OSError, ValueError, msgspec.DecodeError):
            saved = msgspec.json.decode(self._path(history.session.id).read_bytes(), type=_Saved)
            if saved.version == VERSION and saved.places.hold_for(history):
                return saved.places
        return SecretPlaces()

    def save(self, history: History, places: SecretPlaces) -> None:
        with self._write_lock, suppress(OSError):
            if not places.hold_for(history):
                return
            make_private_folder(self._folder)
            # A file that is half written is no JSON, and so is passed over.
            descriptor = os.open(self._path(history.session.id), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with open(descriptor, "wb") as file:
                file.write(msgspec.json.encode(_Saved(VERSION, places)))

    def discard(self, session_id: str) -> None:
        """Delete the places of a session whose log has been removed. With no log, no later `save` can succeed."""
        with self._write_lock:
            self._path(session_id).unlink(missing_ok=True)

    def _path(self, session_id: str) -> Path:
        return self._folder / f"{session_id}.json"
