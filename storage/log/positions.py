"""Subscribers' positions in the store as a whole, and where each session stood at them."""

import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ...protocol.times import SECOND
from ..index.cache import Cache, CacheLost

_KEPT_FOR = 30 * 86_400 * SECOND
_VERSION = 2
# `released_at` is null while a connection holds the position. A row of `starts` has a session's last seq before its
# first write after that position.
_SCHEMA = """
CREATE TABLE positions (number INTEGER PRIMARY KEY, name TEXT UNIQUE, released_at INTEGER);
CREATE INDEX by_release ON positions (released_at);
CREATE TABLE starts (position INTEGER, session TEXT, seq INTEGER, PRIMARY KEY (position, session)) WITHOUT ROWID;
CREATE INDEX by_session ON starts (session)
"""


class Positions:
    """The moments from which subscribers to all sessions can catch up. It is for the event loop's thread.

    Taking a position copies nothing. A session is noted just before it is first written after the latest position, so
    the note outlives a daemon that is killed in mid-write, and the cost is that of the sessions which change.

    This cannot be derived from the logs, so it is not under `cache/`. But no conversation depends on it: at any fault
    it is emptied, and its positions are then unknown. There is no file until a first position is taken.
    """

    def __init__(self, home: Path, now: int) -> None:
        self._path = home / "subscribers.sqlite"
        self._file: Cache | None = None
        # The sessions that are noted for the latest position.
        self._noted: set[str] = set()
        if self._path.exists():
            with suppress(CacheLost):
                self._take_over(self._open(), now)

    def _open(self) -> Cache:
        self._file = self._file or Cache(self._path, _SCHEMA, _VERSION)
        return self._file

    def _take_over(self, file: Cache, now: int) -> None:
        """Go on from an earlier daemon, whose connections have all ended."""
        file.run("UPDATE positions SET released_at = ? WHERE released_at IS NULL", now)
        _drop_expired(file, now)
        file.commit()

    def take(self, under_way: Mapping[str, int], now: int) -> str:
        """Take a position at this moment, and name it. `under_way` has the seq after which each running write adds."""
        file = self._open()
        name = secrets.token_hex(12)
        _drop_expired(file, now)
        file.run("INSERT INTO positions (name) VALUES (?)", name)
        file.commit()
        self._noted.clear()
        for session_id, seq in under_way.items():
            self.note_write(session_id, seq)
        return name

    def release(self, name: str, now: int) -> None:
        """Begin the time for which a position is kept."""
        if self._file:
            with suppress(CacheLost):
                self._file.run("UPDATE positions SET released_at = ? WHERE name = ?", now, name)
                self._file.commit()

    def note_write(self, session_id: str, seq: int) -> None:
        """Note that a session is about to get lines after that seq. It never fails."""
        if self._file is None or session_id in self._noted:
            return
        self._noted.add(session_id)
        with suppress(CacheLost):
            at_latest_position = "SELECT number, ?, ? FROM positions ORDER BY number DESC LIMIT 1"
            self._file.run(f"INSERT OR IGNORE INTO starts {at_latest_position}", session_id, seq)
            self._file.commit()

    def written_since(self, name: str) -> dict[str, int] | None:
        """The sessions that were written since a position, each with its last seq then. None if it is unknown."""
        if self._file:
            with suppress(CacheLost):
                for (number,) in self._file.run("SELECT number FROM positions WHERE name = ?", name):
                    # The plus keeps SQLite from walking all of `by_session`.
                    query = "SELECT session, min(seq) FROM starts WHERE position >= ? GROUP BY +session"
                    return dict(self._file.run(query, number))
        return None

    def forget(self, session_ids: Collection[str]) -> None:
        """Leave no trace of sessions that were erased."""
        self._noted.difference_update(session_ids)
        if self._file:
            with suppress(CacheLost):
                self._file.run_many("DELETE FROM starts WHERE session = ?", [(each,) for each in session_ids])
                self._file.scrub()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _drop_expired(file: Cache, now: int) -> None:
    """Drop the positions that were released long ago. An earlier one that stays needs their rows, and gets them."""
    for (number,) in file.run("SELECT number FROM positions WHERE released_at < ? ORDER BY number", now - _KEPT_FOR):
        ((earlier,),) = file.run("SELECT max(number) FROM positions WHERE number < ?", number)
        if earlier is not None:
            file.run("UPDATE OR IGNORE starts SET position = ? WHERE position = ?", earlier, number)
        file.run("DELETE FROM starts WHERE position = ?", number)
        file.run("DELETE FROM positions WHERE number = ?", number)
