"""Appending to logs' files, and taking back an append that fails."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from .. import durable, frames
from ..local.backend import Append
from ..store import HeadMoved, LogId, session_log
from .descriptors import OpenFile, open_to_append
from .journal import Journal, Record
from .paths import LogPaths, version_of


class _Written(Struct, frozen=True):
    """An append that is in its file."""

    version: str
    # The file's size before it.
    offset: int
    is_synced: bool


class _Cut(NamedTuple):
    """A file that still holds part of a refused append, and the size to cut it back to."""

    path: str
    size: int


class Appender:
    """The write path of the files backend. While there is a journal, clients' appends sync that, and not their logs."""

    def __init__(self, paths: LogPaths, quarantine_record: Callable[[Record], None]) -> None:
        self._paths = paths
        self._pending_cuts: dict[LogId, _Cut] = {}
        journal_path = paths.folder("sessions").with_suffix(".journal")
        self.journal = Journal(journal_path, lambda name: paths.plain(session_log(name)), quarantine_record)

    def append(self, appends: Sequence[Append]) -> list[str | Exception]:
        if len(appends) == 1 and not appends[0].is_urgent:
            return self._append_each(appends, use_journal=False)
        size = sum(len(append.data) for append in appends)
        with self.journal.if_ready(len(appends), size) as is_ready:
            return self._append_each(appends, use_journal=is_ready)

    def _append_each(self, appends: Sequence[Append], use_journal: bool) -> list[str | Exception]:
        outcomes: list[str | Exception] = []
        # The appends that only the journal makes durable, by their place among the outcomes.
        unsynced: dict[int, Record] = {}
        for place, append in enumerate(appends):
            log = append.expected.log
            try:
                written = self._write(append, use_journal and log.area == "sessions")
            except (OSError, HeadMoved) as error:
                outcomes.append(error)
                continue
            outcomes.append(written.version)
            if not written.is_synced:
                unsynced[place] = Record(log.name, written.offset, append.data)
        if not unsynced:
            return outcomes

        try:
            self.journal.commit(list(unsynced.values()))
        except OSError as error:
            for place, record in unsynced.items():
                outcomes[place] = error
                log = session_log(record.log)
                self._take_back(log, _Cut(self._paths.plain(log), record.offset))
        return outcomes

    def _write(self, append: Append, use_journal: bool) -> _Written:
        """Compare the log's version, and append. Unless the journal is to hold a copy, the log is synced."""
        log = append.expected.log
        self.finish_cut(log)
        path, file, is_compressed = self._open(log, use_journal)
        descriptor, before = file
        must_sync = is_compressed or not use_journal
        try:
            expected = append.expected.version
            # A log that has both files has the versions of both, which takes a second look.
            if expected != version_of(before, is_compressed) and expected != self._paths.version(log):
                raise HeadMoved(log)
            data = frames.pack(append.data) if is_compressed else append.data
            try:
                durable.write(descriptor, data)
                if must_sync:
                    durable.sync(descriptor)
                return _Written(version_of(os.fstat(descriptor), is_compressed), before.st_size, must_sync)
            except OSError:
                self._take_back(log, _Cut(path, before.st_size))
                raise
        finally:
            # So only a log in the journal is held open, and releasing it closes it.
            if not must_sync and self.journal.has_records_of(log.name):
                self.journal.descriptors.keep(path, file)
            else:
                os.close(descriptor)

    def _open(self, log: LogId, use_journal: bool) -> tuple[str, OpenFile, bool]:
        """A log's path, its file, and whether that is compressed."""
        path = self._paths.plain(log)
        if use_journal and (kept := self.journal.descriptors.take(path)):
            return path, kept, False
        try:
            return path, open_to_append(path), False
        except FileNotFoundError:
            path = self._paths.compressed(log)
        try:
            return path, open_to_append(path), True
        except FileNotFoundError:
            raise HeadMoved(log) from None

    def _take_back(self, log: LogId, cut: _Cut) -> None:
        """Cut off a failed append. Its sync is never retried: the kernel may have dropped the pages unnoticed."""
        if log.area == "sessions":
            self.journal.mark_for_replay(log.name)
        self._pending_cuts[log] = cut
        with suppress(OSError):
            self.finish_cut(log)

    def finish_cut(self, log: LogId) -> None:
        """Cut off a refused append that could not be cut off at the time."""
        if cut := self._pending_cuts.get(log):
            with Path(cut.path).open("r+b") as file:
                file.truncate(cut.size)
                durable.sync(file.fileno())
            del self._pending_cuts[log]

    def drop_cut(self, log: LogId) -> None:
        """Forget a pending cut, for a log that is being removed."""
        self._pending_cuts.pop(log, None)

    def release(self, log: LogId) -> None:
        """Make a log's file whole and durable by itself. It must be, before anything but an append is done to it."""
        self.finish_cut(log)
        if log.area == "sessions":
            self.journal.release(log.name)
