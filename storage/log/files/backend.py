"""The default backend: a folder for each area, and a file for each log."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

from ....protocol.errors import Conflict
from ....protocol.jsontext import Object
from ....protocol.locations import make_private_folder
from .. import durable, frames, recovery
from ..admin import Finding, all_logs
from ..intents import LocalIntentFile
from ..lines import encode, peek_seq
from ..local.backend import Append
from ..local.store import LocalLogStore
from ..local.unshared import Unshared
from ..quarantine import Quarantine, repair_message
from ..store import AREAS, Area, Damaged, Head, LogId, LogReader, LogStore
from .appender import Appender
from .journal import Record
from .paths import COMPRESSED_SUFFIX, PLAIN_SUFFIX, LogPaths, OpenLog, is_of_compressed_log, sizes_in
from .plain import lines_at
from .reader import FileReader


class FileBackend(Unshared):
    """A `LocalBackend` that keeps each log as a JSON Lines file, or compressed as a zstd file."""

    kind = "files"
    is_shared = False

    def __init__(self, home: Path) -> None:
        self._home = home
        self._paths = LogPaths(home)
        self.location = str(self._paths.folder("sessions"))
        self._quarantines = {area: Quarantine(home / area / "damaged") for area in AREAS}
        self._appender = Appender(self._paths, self._quarantine_record)
        self.journal = self._appender.journal
        # While the store is open: a descriptor that still reaches the logs if their folder is moved.
        self._sessions_folder: int | None = None

    def is_present(self) -> bool:
        return self._paths.folder("sessions").exists()

    def prepare(self) -> None:
        for area in AREAS:
            self._prepare_area(area)
        unfinished_journal = self.journal.path.with_name(f".{self.journal.path.name}{durable.TEMPORARY_SUFFIX}")
        unfinished_journal.unlink(missing_ok=True)
        self.journal.recover()

    def _prepare_area(self, area: Area) -> None:
        folders = (self._paths.archive_folder(area), self._paths.folder(area))
        make_private_folder(self._paths.archive_folder(area))
        for folder in folders:
            for name in os.listdir(folder):
                is_unfinished = (
                    name.startswith(".") and PLAIN_SUFFIX in name and name.endswith(durable.TEMPORARY_SUFFIX)
                )
                if is_unfinished:
                    (folder / name).unlink()
        # Also for the names that a daemon which was killed had made, and not synced yet.
        for folder in (*folders, self._home):
            durable.sync_folder(folder)

    def open_store(self) -> LogStore:
        self._sessions_folder = os.open(self._paths.folder("sessions"), os.O_RDONLY | os.O_DIRECTORY)
        return LocalLogStore(self, self._home)

    def close(self) -> None:
        self.journal.close()
        if self._sessions_folder is not None:
            os.close(self._sessions_folder)
            self._sessions_folder = None

    def anchors(self) -> list[Path]:
        return [self._paths.folder("sessions")]

    def abandon(self) -> None:
        assert self._sessions_folder is not None, "the store is open"
        self.journal.abandon(self._sessions_folder)

    # Looking

    def names(self, area: Area) -> list[str]:
        return self._paths.names(area)

    def version(self, log: LogId) -> str | None:
        return self._paths.version(log)

    def versions(self, area: Area) -> Iterator[tuple[str, str]]:
        return self._paths.versions(area)

    def is_current(self, head: Head) -> bool:
        return self._paths.is_current(head)

    def outline(self) -> str:
        folders = (self._paths.folder("sessions"), self._paths.archive_folder("sessions"))
        return " ".join(str(folder.stat().st_ctime_ns) for folder in folders)

    def size(self, log: LogId) -> int:
        return sum(sizes_in(self.version(log) or ""))

    def sizes(self, area: Area) -> dict[str, int]:
        return {name: self.size(LogId(area, name)) for name in self.names(area)}

    def intent_file(self, name: str) -> LocalIntentFile:
        return LocalIntentFile(self._home / name)

    def is_compressed(self, log: LogId) -> bool:
        return not os.path.exists(self._paths.plain(log))

    def reader(self, log: LogId) -> LogReader:
        return FileReader(self._paths, log)

    def dump(self, log: LogId) -> Iterator[bytes]:
        opened = self._paths.open(log)
        with opened.file:
            yield from _raw_lines(opened)

    def check(self) -> list[Finding]:
        findings: list[Finding] = []
        if self.journal.path.exists():
            problem = f"a crash left {self.journal.path}, whose appends the logs may lack"
            advice = "they are written to the logs, as the daemon's next start would too"
            findings.append(Finding(problem, advice, self.journal.recover))
        for log in filter(self._has_two_files, all_logs(self)):
            advice = "the one that goes further is kept; the other is set aside if it has lines of its own"
            findings.append(Finding(f"{log} is there both plain and archived", advice, partial(self._settle, log)))
        return findings

    def _has_two_files(self, log: LogId) -> bool:
        return len(sizes_in(self.version(log) or "")) > 1

    # Writing

    def create(self, log: LogId, lines: Iterable[Object]) -> None:
        self.create_encoded(log, map(encode, lines), compressed=False)

    def create_encoded(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool) -> None:
        if self.version(log):
            raise Conflict(f"a log named {log.name} exists")
        # The rename makes it all or nothing, so the lines need no batch marks.
        durable.create(self._paths.path(log, compressed), frames.pack_lines(raw_lines) if compressed else raw_lines)

    def append(self, appends: Sequence[Append]) -> list[str | Exception]:
        return self._appender.append(appends)

    def is_busy(self) -> bool:
        return False

    def replace(self, log: LogId, raw_lines: Iterable[bytes], compressed: bool = False) -> None:
        self._appender.release(log)
        with durable.replacing(self._paths.path(log, compressed)) as file:
            durable.write_pieces(file, frames.pack_lines(raw_lines) if compressed else raw_lines)
        other_form = self._paths.path(log, not compressed)
        if other_form.exists():
            durable.remove(other_form)

    def rewrite(self, log: LogId, version: str, raw_lines: Iterable[bytes]) -> None:
        """The store's lock keeps other writers out, so there is no need to compare the version."""
        self.replace(log, raw_lines)

    def move(self, log: LogId, to: Area) -> None:
        self._settle(log)
        moved = LogId(to, log.name)
        if self.version(moved):
            raise Conflict(f"{to}/ has a log named {log.name}")
        is_compressed = self.is_compressed(log)
        old = self._paths.path(log, is_compressed)
        new = self._paths.path(moved, is_compressed)
        old.rename(new)
        try:
            durable.sync_folder(new.parent)
            durable.sync_folder(old.parent)
        except OSError:
            new.rename(old)
            raise

    def remove(self, log: LogId) -> None:
        self._appender.drop_cut(log)
        self._appender.release(log)
        self.remove_quarantined(log)
        for compressed in (False, True):
            path = self._paths.path(log, compressed)
            if path.exists():
                durable.remove(path)

    def scrub(self) -> None:
        """There is nothing to do: a log's bytes are in no other file, since the journal is released before a move."""

    # Compression

    def compress(self, log: LogId) -> None:
        self._appender.release(log)
        path = self._paths.path(log, compressed=False)
        if path.exists():
            with path.open("rb") as source:
                durable.create(self._paths.path(log, compressed=True), frames.pack_lines(lines_at(source)))
            durable.remove(path)

    def can_decompress(self, head: Head) -> bool:
        return is_of_compressed_log(head.version)

    def decompress(self, log: LogId) -> None:
        self._appender.finish_cut(log)
        if self.is_compressed(log):
            path = self._paths.path(log, compressed=True)
            with path.open("rb") as source:
                durable.create(self._paths.path(log, compressed=False), frames.all_lines(source))
            durable.remove(path)

    # Recovery

    def replay(self, log: LogId) -> Iterator[Object]:
        self._settle(log)
        opened = self._paths.open(log)
        with opened.file:
            # A daemon that was killed may have left lines unsynced, and a resend of them is acknowledged.
            durable.sync(opened.file.fileno())
            yield from recovery.checked_lines(_raw_lines(opened))

    def _settle(self, log: LogId) -> None:
        """Leave a log as one file that holds no refused append."""
        self._appender.release(log)
        if self._has_two_files(log):
            self._keep_one_file(log)

    def _keep_one_file(self, log: LogId) -> None:
        """A crash while compressing, or a backup copied back, leaves two files. The higher last seq wins."""
        plain = self._paths.path(log, compressed=False)
        compressed = self._paths.path(log, compressed=True)
        last_plain = last_compressed = 0
        have_diverged = False
        with plain.open("rb") as plain_file, compressed.open("rb") as compressed_file:
            pairs = zip_longest(lines_at(plain_file), frames.salvaged_lines(compressed_file), fillvalue=b"")
            for plain_line, compressed_line in pairs:
                if plain_line and compressed_line and plain_line != compressed_line:
                    have_diverged = True
                last_plain = max(last_plain, _seq_or_zero(plain_line))
                last_compressed = max(last_compressed, _seq_or_zero(compressed_line))

        winner, loser = (plain, compressed) if last_plain >= last_compressed else (compressed, plain)
        is_one_unreadable = min(last_plain, last_compressed) == 0
        if have_diverged or is_one_unreadable:
            with loser.open("rb") as source, durable.replacing(self._quarantine_path(log, loser)) as copy:
                shutil.copyfileobj(source, copy)
        durable.sync_folder(winner.parent)
        durable.remove(loser)

    def repair(self, log: LogId) -> str:
        self._appender.release(log)
        file, is_compressed = self._paths.open(log)
        path = self._paths.path(log, is_compressed)
        quarantined = self._quarantines[log.area].new_path(log.name, COMPRESSED_SUFFIX if is_compressed else ".bytes")
        reference = f"{quarantined.parent.name}/{quarantined.name}"
        # The inner file is synced first, so the bad bytes are safe before the log loses them.
        with file, durable.replacing(path) as sound, durable.replacing(quarantined) as bad:
            if is_compressed:
                # Bad compressed bytes cannot be told from good ones, so the whole file is kept.
                shutil.copyfileobj(file, bad)
                lines = recovery.repaired_lines(log.name, frames.salvaged_lines(file), len, reference)
                durable.write_pieces(sound, frames.pack_lines(lines))
            else:
                durable.write_pieces(sound, recovery.repaired_lines(log.name, lines_at(file), bad.write, reference))
        return repair_message(quarantined, is_compressed)

    def quarantine(self, log: LogId) -> Path:
        self._appender.release(log)
        path = self._paths.path(log, self.is_compressed(log))
        quarantined = path.rename(self._quarantine_path(log, path))
        durable.sync_folder(quarantined.parent)
        durable.sync_folder(path.parent)
        return quarantined

    def remove_quarantined(self, log: LogId) -> None:
        self._quarantines[log.area].remove(log.name)

    def _quarantine_path(self, log: LogId, path: Path) -> Path:
        """A new place in quarantine for one of a log's files."""
        return self._quarantines[log.area].new_path(log.name, path.name.removeprefix(log.name))

    def _quarantine_record(self, record: Record) -> None:
        """Keep a record of the journal that does not fit its log."""
        path = self._quarantines["sessions"].new_path(record.log, f".{record.offset}.bytes")
        durable.create(path, [record.data])


def _raw_lines(opened: OpenLog) -> Iterator[bytes]:
    return frames.all_lines(opened.file) if opened.is_compressed else lines_at(opened.file)


def _seq_or_zero(raw: bytes) -> int:
    """The seq of a whole line, or 0 for a torn or damaged one."""
    if not raw.endswith(b"\n"):
        return 0
    try:
        return peek_seq(raw)
    except Damaged:
        return 0
