"""The store as files: `<id>.jsonl`, or `archive/<id>.jsonl.zst`."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from ....protocol.errors import Conflict, NotFound
from ....protocol.jsontext import Object
from ....protocol.locations import make_private_folder
from ....state.sessions.session import ANY_ID
from .. import durable, frames, recovery
from ..lines import encode, encode_batch, expect, lines_in, seq_in
from ..quarantine import Quarantine, told
from ..store import Damaged
from . import plain
from .journal import Journal, Record

_PLAIN, _PACKED = ".jsonl", ".jsonl.zst"


class FileStore:
    def __init__(self, folder: Path) -> None:
        self._folder, self._prefix = folder, str(folder)
        self._archive = folder / "archive"
        self._aside = Quarantine(folder / "damaged")
        # Files that still hold part of a refused append, with the size to cut them back to.
        self._uncut: dict[str, tuple[Path, int]] = {}
        self.journal = Journal(folder.with_suffix(".journal"), lambda log: self._names(log)[0], self._set_record_aside)

    def prepare(self) -> None:
        make_private_folder(self._archive)
        for folder in (self._folder, self._archive):
            for name in os.listdir(folder):
                if name.startswith(".") and _PLAIN in name and name.endswith(durable.TEMPORARY):
                    (folder / name).unlink()
        # Also for the names that a daemon which was killed had made, and not synced yet.
        for made in (self._archive, self._folder, self._folder.parent):
            durable.sync_folder(made)
        self.journal.path.with_name(f".{self.journal.path.name}{durable.TEMPORARY}").unlink(missing_ok=True)
        self.journal.recover()

    def _set_record_aside(self, record: Record) -> None:
        durable.create(self._aside.new(record.log, f".{record.offset}.bytes"), [record.data])

    def _names(self, log: str) -> tuple[str, str]:
        """Making a `Path` takes longer than the system call that it is for."""
        if not ANY_ID.fullmatch(log):
            raise ValueError(f"not a log's id: {log!r}")
        return f"{self._prefix}/{log}{_PLAIN}", f"{self._prefix}/archive/{log}{_PACKED}"

    def _paths(self, log: str) -> tuple[Path, Path]:
        plain, packed = self._names(log)
        return Path(plain), Path(packed)

    def names(self) -> list[str]:
        logs = {
            name.removesuffix(suffix)
            for folder, suffix in ((self._folder, _PLAIN), (self._archive, _PACKED))
            for name in (os.listdir(folder) if folder.exists() else ())
            if name.endswith(suffix)
        }
        return sorted(filter(ANY_ID.fullmatch, logs))

    def outline(self) -> str:
        return " ".join(str(folder.stat().st_ctime_ns) for folder in (self._folder, self._archive))

    def stamps(self) -> dict[str, str]:
        return {log: stamp for log in self.names() if (stamp := self.stamp(log))}

    def stamp(self, log: str) -> str | None:
        if not ANY_ID.fullmatch(log):
            return None
        plain, packed = self._names(log)
        return _stamp_at("p", plain) + _stamp_at("z", packed) or None

    def has_stamp(self, log: str, stamp: str) -> bool:
        return stamp == (_stamp_at("p", self._names(log)[0]) or self.stamp(log))

    def size(self, log: str) -> int:
        return sum(int(size) for size in re.findall(r"(\d+)@", self.stamp(log) or ""))

    def is_archived(self, log: str) -> bool:
        return not self._paths(log)[0].exists()

    def create(self, log: str, lines: Iterable[Object]) -> None:
        if self.stamp(log):
            raise Conflict(f"a log named {log} exists")
        # The rename makes it all or nothing, so the lines need no batch marks.
        durable.create(self._paths(log)[0], map(encode, lines))

    def load(self, log: str, raw_lines: Iterable[bytes], archived: bool = False) -> None:
        self._make_still(log)
        path, other = self._paths(log)[:: -1 if archived else 1]
        with durable.replacing(path) as file:
            file.writelines(frames.pack_lines(raw_lines) if archived else raw_lines)
        if other.exists():
            durable.remove(other)

    def dump(self, log: str) -> Iterator[bytes]:
        file, is_packed = self._open(log)
        with file:
            yield from frames.all_lines(file) if is_packed else lines_in(file)

    def set_aside(self, log: str) -> Path:
        self._make_still(log)
        path = self._paths(log)[self.is_archived(log)]
        aside = path.rename(self._aside.new(log, path.name[len(log) :]))
        for folder in (aside.parent, path.parent):
            durable.sync_folder(folder)
        return aside

    def remove_set_aside(self, log: str) -> None:
        self._aside.remove(log)

    def remove(self, log: str) -> None:
        self._uncut.pop(log, None)
        self._make_still(log)
        self._aside.remove(log)
        for path in self._paths(log):
            if path.exists():
                durable.remove(path)

    def move(self, log: str, target: "FileStore") -> None:
        self.settle(log)
        if target.stamp(log):
            raise Conflict(f"{target._folder.name}/ has a log named {log}")
        old, new = (store._paths(log)[self.is_archived(log)] for store in (self, target))
        old.rename(new)
        try:
            durable.sync_folder(new.parent)
            durable.sync_folder(old.parent)
        except OSError:
            new.rename(old)
            raise

    def append(self, log: str, batch: list[Object]) -> None:
        self._append(log, encode_batch(batch), sync=True)

    def append_all(self, batches: Sequence[tuple[str, list[Object]]]) -> list[str | Exception]:
        encoded = [(log, encode_batch(batch)) for log, batch in batches]
        size = sum(len(data) for _, data in encoded)
        outcomes: list[str | Exception] = []
        records: dict[int, Record] = {}
        with self.journal.if_ready(len(encoded), size) if len(encoded) > 1 else nullcontext(False) as is_shared:
            for n, (log, data) in enumerate(encoded):
                try:
                    stamp, unsynced_from = self._append(log, data, sync=not is_shared)
                except OSError as error:
                    outcomes.append(error)
                    continue
                outcomes.append(stamp)
                if unsynced_from is not None:
                    records[n] = Record(log, unsynced_from, data)
            try:
                if records:
                    self.journal.commit(list(records.values()))
            except OSError as error:
                for n, record in records.items():
                    outcomes[n] = error
                    self._take_back(record.log, self._names(record.log)[0], record.offset)
        return outcomes

    def is_busy(self) -> bool:
        return False

    def _append(self, log: str, data: bytes, sync: bool) -> tuple[str, int | None]:
        """Its new stamp, and from where on it is not synced. An archive always is."""
        self._cut_back(log)
        (path, packed), kind = self._names(log), "p"
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:
            path, kind, data, sync = packed, "z", frames.pack(data), True
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            size = os.lseek(descriptor, 0, os.SEEK_END)
            try:
                unwritten = memoryview(data)
                while unwritten:
                    unwritten = unwritten[os.write(descriptor, unwritten) :]
                if sync:
                    durable.sync(descriptor)
                return _stamp_of(kind, os.fstat(descriptor)), None if sync else size
            except OSError:
                self._take_back(log, path, size)
                raise
        finally:
            os.close(descriptor)

    def _take_back(self, log: str, path: str, size: int) -> None:
        """A failed sync is never retried: the kernel may have dropped the pages and would report success."""
        self.journal.doubt(log)
        self._uncut[log] = (Path(path), size)
        with suppress(OSError):
            self._cut_back(log)

    def _make_still(self, log: str) -> None:
        """Before anything but an append is done to it."""
        self._cut_back(log)
        self.journal.release(log)

    def _cut_back(self, log: str) -> None:
        if log in self._uncut:
            path, size = self._uncut[log]
            with path.open("r+b") as file:
                file.truncate(size)
                durable.sync(file.fileno())
            del self._uncut[log]

    def _open(self, log: str) -> tuple[BinaryIO, bool]:
        """The file, and whether it is compressed. An open file stays readable if the log then moves."""
        path, packed = self._names(log)
        # The third try is for a restore that happens between the first two.
        for candidate in (path, packed, path):
            with suppress(FileNotFoundError):
                return open(candidate, "rb"), candidate is packed
        raise NotFound(f"the log of {log} is gone")

    def read(self, log: str, after: int, through: int) -> Iterator[Object]:
        if after >= through:
            return
        file, is_packed = self._open(log)
        has_begun = False
        with file:
            for raw in (frames if is_packed else plain).lines_from(file, after + 1):
                if has_begun := has_begun or seq_in(raw) > after:
                    after += 1
                    yield expect(raw, after)
                    if after == through:
                        return
        raise Damaged(f"line {after + 1} is missing")

    def read_backward(self, log: str, through: int) -> Iterator[Object]:
        file, is_packed = self._open(log)
        has_begun = False
        with file:
            for raw in (frames if is_packed else plain).lines_back_from(file, through):
                if has_begun := has_begun or seq_in(raw) <= through:
                    yield expect(raw, through)
                    through -= 1
        if through > 0:
            raise Damaged(f"line {through} is missing")

    def read_end(self, log: str, through: int, most_bytes: int) -> Iterator[Object]:
        with suppress(FileNotFoundError), open(self._names(log)[0], "rb", buffering=0) as file:
            for raw in plain.last_lines(file.fileno(), most_bytes):
                yield expect(raw, through)
                through -= 1

    def settle(self, log: str) -> None:
        self._make_still(log)
        if all(path.exists() for path in self._paths(log)):
            self._keep_one(log)

    def replay(self, log: str) -> Iterator[Object]:
        self.settle(log)
        file, is_packed = self._open(log)
        with file:
            # A daemon that was killed may have left lines unsynced, and a resend of them is acknowledged.
            durable.sync(file.fileno())
            yield from recovery.checked(frames.all_lines(file) if is_packed else lines_in(file))

    def _keep_one(self, log: str) -> None:
        """A crash while archiving, or a backup copied back, leaves two files. The higher last seq wins."""
        path, packed = self._paths(log)
        with path.open("rb") as plain_file, packed.open("rb") as packed_file:
            last_plain = last_packed = 0
            diverged = False
            for one, other in zip_longest(lines_in(plain_file), frames.salvaged_lines(packed_file), fillvalue=b""):
                diverged |= bool(one and other and one != other)
                last_plain, last_packed = (max(last_plain, _seq_or_zero(one)), max(last_packed, _seq_or_zero(other)))
        loser = packed if last_plain >= last_packed else path
        if diverged or not min(last_plain, last_packed):
            with loser.open("rb") as source, durable.replacing(self._aside.new(log, loser.name[len(log) :])) as copy:
                shutil.copyfileobj(source, copy)
        durable.sync_folder(self._folder if loser is packed else self._archive)
        durable.remove(loser)

    def repair(self, log: str) -> str:
        self._make_still(log)
        path, packed = self._paths(log)
        file, is_packed = self._open(log)
        aside = self._aside.new(log, _PACKED if is_packed else ".bytes")
        name = f"{aside.parent.name}/{aside.name}"
        # The inner file is synced first, so the bad bytes are safe before the log loses them.
        with file, durable.replacing(packed if is_packed else path) as sound, durable.replacing(aside) as bad:
            if is_packed:
                # Bad compressed bytes cannot be told from good ones, so the whole file is kept.
                shutil.copyfileobj(file, bad)
                sound.writelines(frames.pack_lines(recovery.mended(log, frames.salvaged_lines(file), len, name)))
            else:
                sound.writelines(recovery.mended(log, lines_in(file), bad.write, name))
        return told(aside, is_packed)

    def archive(self, log: str) -> None:
        self._make_still(log)
        path, packed = self._paths(log)
        if path.exists():
            with path.open("rb") as source:
                durable.create(packed, frames.pack_lines(lines_in(source)))
            durable.remove(path)

    def restore(self, log: str) -> None:
        self._cut_back(log)
        path, packed = self._paths(log)
        if not path.exists():
            with packed.open("rb") as source:
                durable.create(path, frames.all_lines(source))
            durable.remove(packed)


def _stamp_of(kind: str, status: os.stat_result) -> str:
    """The change time, unlike the modification time, cannot be copied from a backup."""
    return f"{kind}{status.st_size}@{status.st_ctime_ns}"


def _stamp_at(kind: str, path: str) -> str:
    try:
        return _stamp_of(kind, os.stat(path))
    except FileNotFoundError:
        return ""


def _seq_or_zero(raw: bytes) -> int:
    try:
        return seq_in(raw) if raw.endswith(b"\n") else 0
    except Damaged:
        return 0
