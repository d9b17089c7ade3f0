"""The store as files: `<id>.jsonl`, or `archive/<id>.jsonl.zst`."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO, get_args

from ..protocol.errors import Conflict, NotFound
from ..protocol.jsontext import Object
from ..protocol.locations import make_private_folder
from ..state.session import ANY_ID
from . import durable, frames, plain, recovery
from .lines import encode, encode_batch, expect, lines_in, seq_in
from .set_aside import SetAside, told
from .store import Area, Damaged, Finding

_PLAIN, _PACKED = ".jsonl", ".jsonl.zst"


class FileBackend:
    kind = "files"

    def __init__(self, home: Path) -> None:
        self.place = home / "sessions"
        self._areas: dict[Area, FileStore] = {name: FileStore(home / name) for name in get_args(Area)}

    def area(self, name: Area) -> "FileStore":
        return self._areas[name]

    def prepare(self) -> None:
        for store in self._areas.values():
            store.prepare()

    def move(self, log: str, source: Area, target: Area) -> None:
        self._areas[source].move(log, self._areas[target])

    def scrub(self) -> None:
        """A log's bytes are in no file but its own."""

    def check(self) -> list[Finding]:
        advice = "the one that goes further is kept; the other is set aside if it has lines of its own"
        return [
            Finding(f"{name}/{log} is there both plain and archived", advice, partial(store.settle, log))
            for name, store in self._areas.items()
            for log, stamp in store.stamps().items()
            if stamp.count("@") > 1
        ]

    def close(self) -> None:
        pass


class FileStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._archive = folder / "archive"
        self._aside = SetAside(folder / "damaged")
        # Files that still hold part of a refused append, with the size to cut them back to.
        self._uncut: dict[str, tuple[Path, int]] = {}

    def prepare(self) -> None:
        make_private_folder(self._archive)
        for folder in (self._folder, self._archive):
            for name in os.listdir(folder):
                if name.startswith(".") and _PLAIN in name and name.endswith(durable.TEMPORARY):
                    (folder / name).unlink()
        # Also for the names that a daemon which was killed had made, and not synced yet.
        for made in (self._archive, self._folder, self._folder.parent):
            durable.sync_folder(made)

    def _paths(self, log: str) -> tuple[Path, Path]:
        if not ANY_ID.fullmatch(log):
            raise ValueError(f"not a log's id: {log!r}")
        return self._folder / f"{log}{_PLAIN}", self._archive / f"{log}{_PACKED}"

    def stamps(self) -> dict[str, str]:
        logs = {
            name.removesuffix(suffix)
            for folder, suffix in ((self._folder, _PLAIN), (self._archive, _PACKED))
            for name in (os.listdir(folder) if folder.exists() else ())
            if name.endswith(suffix)
        }
        return {log: stamp for log in logs if (stamp := self.stamp(log))}

    def stamp(self, log: str) -> str | None:
        if not ANY_ID.fullmatch(log):
            return None
        stamp = ""
        for kind, path in (("p", f"{self._folder}/{log}{_PLAIN}"), ("z", f"{self._archive}/{log}{_PACKED}")):
            with suppress(FileNotFoundError):
                # The change time, unlike the modification time, cannot be copied from a backup.
                status = os.stat(path)
                stamp += f"{kind}{status.st_size}@{status.st_ctime_ns}"
        return stamp or None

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
        self._cut_back(log)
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
        path = self._paths(log)[self.is_archived(log)]
        aside = path.rename(self._aside.new(log, path.name[len(log) :]))
        for folder in (aside.parent, path.parent):
            durable.sync_folder(folder)
        return aside

    def remove_set_aside(self, log: str) -> None:
        self._aside.remove(log)

    def remove(self, log: str) -> None:
        self._uncut.pop(log, None)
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
        self._cut_back(log)
        path, packed = self._paths(log)
        data = encode_batch(batch)
        if not path.exists():
            path, data = packed, frames.pack(data)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            size = os.fstat(descriptor).st_size
            try:
                unwritten = memoryview(data)
                while unwritten:
                    unwritten = unwritten[os.write(descriptor, unwritten) :]
                durable.sync(descriptor)
            except OSError:
                # A failed sync is never retried: the kernel may have dropped the pages and would report success.
                self._uncut[log] = (path, size)
                with suppress(OSError):
                    self._cut_back(log)
                raise
        finally:
            os.close(descriptor)

    def _cut_back(self, log: str) -> None:
        if log in self._uncut:
            path, size = self._uncut[log]
            with path.open("r+b") as file:
                file.truncate(size)
                durable.sync(file.fileno())
            del self._uncut[log]

    def _open(self, log: str) -> tuple[BinaryIO, bool]:
        """The file, and whether it is compressed. An open file stays readable if the log then moves."""
        path, packed = self._paths(log)
        # The third try is for a restore that happens between the first two.
        for candidate in (path, packed, path):
            with suppress(FileNotFoundError):
                return candidate.open("rb"), candidate is packed
        raise NotFound(f"the log of {log} is gone")

    def read(self, log: str, after: int, through: int) -> Iterator[Object]:
        if after >= through:
            return
        file, is_packed = self._open(log)
        with file:
            for raw in (frames if is_packed else plain).lines_from(file, after + 1):
                if seq_in(raw) > after:
                    after += 1
                    yield expect(raw, after)
                    if after == through:
                        return
        raise Damaged(f"line {after + 1} is missing")

    def read_backward(self, log: str, through: int) -> Iterator[Object]:
        file, is_packed = self._open(log)
        with file:
            for raw in (frames if is_packed else plain).lines_back_from(file, through):
                if seq_in(raw) <= through:
                    yield expect(raw, through)
                    through -= 1
        if through > 0:
            raise Damaged(f"line {through} is missing")

    def settle(self, log: str) -> None:
        self._cut_back(log)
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
        self._cut_back(log)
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


def _seq_or_zero(raw: bytes) -> int:
    try:
        return seq_in(raw) if raw.endswith(b"\n") else 0
    except Damaged:
        return 0
