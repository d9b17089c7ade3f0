"""The store as files: `<id>.jsonl`, or `archive/<id>.jsonl.zst`."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from ..protocol.errors import Conflict, NotFound
from ..protocol.jsontext import Object
from ..protocol.locations import make_private_folder
from ..state.session import ANY_ID
from . import durable, frames, plain, recovery
from .lines import decode, encode, encode_batch, seq_in
from .store import Damaged

_PLAIN, _PACKED = ".jsonl", ".jsonl.zst"


class FileStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._archive = folder / "archive"
        self._damaged = folder / "damaged"
        # Files that still hold part of a refused append, with the size to cut them back to.
        self._uncut: dict[str, tuple[Path, int]] = {}
        make_private_folder(self._archive)
        for made in (self._archive, folder, folder.parent):
            durable.sync_folder(made)

    def discard_unfinished(self) -> None:
        """Remove what a crash left half made. No write may be under way."""
        for folder in (self._folder, self._archive):
            for name in os.listdir(folder):
                if name.startswith(".") and name.endswith(durable.TEMPORARY):
                    (folder / name).unlink()

    def _paths(self, log: str) -> tuple[Path, Path]:
        if not ANY_ID.fullmatch(log):
            raise ValueError(f"not a log's id: {log!r}")
        return self._folder / f"{log}{_PLAIN}", self._archive / f"{log}{_PACKED}"

    def stamps(self) -> dict[str, str]:
        logs = {
            name.removesuffix(suffix)
            for folder, suffix in ((self._folder, _PLAIN), (self._archive, _PACKED))
            for name in os.listdir(folder)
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

    def create(self, log: str, lines: Iterable[Object]) -> None:
        path = self._paths(log)[0]
        if self.stamp(log):
            raise Conflict(f"a log named {log} exists")
        try:
            # The rename makes it all or nothing, so the lines need no batch marks.
            with durable.replacing(path) as file:
                file.writelines(map(encode, lines))
        except OSError:
            path.unlink(missing_ok=True)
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
                    yield _expect(raw, after)
                    if after == through:
                        return
        raise Damaged(f"line {after + 1} is missing")

    def read_backward(self, log: str, through: int) -> Iterator[Object]:
        file, is_packed = self._open(log)
        with file:
            for raw in (frames if is_packed else plain).lines_back_from(file, through):
                if seq_in(raw) <= through:
                    yield _expect(raw, through)
                    through -= 1
        if through > 0:
            raise Damaged(f"line {through} is missing")

    def replay(self, log: str) -> Iterator[Object]:
        self._cut_back(log)
        if all(path.exists() for path in self._paths(log)):
            self._keep_one(log)
        file, is_packed = self._open(log)
        with file:
            # A daemon that was killed may have left lines unsynced, and a resend of them is acknowledged.
            durable.sync(file.fileno())
            yield from recovery.checked(frames.all_lines(file) if is_packed else file)

    def _keep_one(self, log: str) -> None:
        """A crash while archiving, or a backup copied back, leaves two files. The higher last seq wins."""
        path, packed = self._paths(log)
        with path.open("rb") as plain_file, packed.open("rb") as packed_file:
            last_plain = last_packed = 0
            diverged = False
            for one, other in zip_longest(plain_file, frames.salvaged_lines(packed_file), fillvalue=b""):
                diverged |= bool(one and other and one != other)
                last_plain, last_packed = (max(last_plain, _seq_or_zero(one)), max(last_packed, _seq_or_zero(other)))
        loser = packed if last_plain >= last_packed else path
        if diverged or not min(last_plain, last_packed):
            self._copy_aside(loser, self._aside(log, loser.name.removeprefix(log)))
        durable.remove(loser)

    def _aside(self, log: str, suffix: str) -> Path:
        make_private_folder(self._damaged)
        durable.sync_folder(self._folder)
        return self._damaged / f"{log}.{secrets.token_hex(4)}{suffix}"

    def _copy_aside(self, path: Path, aside: Path) -> None:
        with path.open("rb") as source, durable.replacing(aside) as copy:
            shutil.copyfileobj(source, copy)

    def repair(self, log: str) -> str:
        path, packed = self._paths(log)
        file, is_packed = self._open(log)
        aside = self._aside(log, _PACKED if is_packed else ".bytes")
        name = f"{aside.parent.name}/{aside.name}"
        # The inner file is synced first, so the bad bytes are safe before the log loses them.
        with file, durable.replacing(packed if is_packed else path) as sound, durable.replacing(aside) as bad:
            if is_packed:
                # Bad compressed bytes cannot be told from good ones, so the whole file is kept.
                shutil.copyfileobj(file, bad)
                sound.writelines(frames.pack_lines(recovery.mended(log, frames.salvaged_lines(file), len, name)))
            else:
                sound.writelines(recovery.mended(log, file, bad.write, name))
        doubt = "; lines from a frame that failed its checksum are marked _sd.unverified" if is_packed else ""
        return f"every line that can be read is kept, and the bad bytes are set aside in {aside}{doubt}"

    def archive(self, log: str) -> None:
        self._cut_back(log)
        path, packed = self._paths(log)
        if path.exists():
            with path.open("rb") as source, durable.replacing(packed) as file:
                file.writelines(frames.pack_lines(source))
            durable.remove(path)

    def restore(self, log: str) -> None:
        self._cut_back(log)
        path, packed = self._paths(log)
        if not path.exists():
            with packed.open("rb") as source, durable.replacing(path) as file:
                file.writelines(frames.all_lines(source))
            durable.remove(packed)


def _expect(raw: bytes, seq: int) -> Object:
    line = decode(raw)
    if line["seq"] != seq:
        raise Damaged(f"line {seq} is missing")
    return line


def _seq_or_zero(raw: bytes) -> int:
    try:
        return seq_in(raw) if raw.endswith(b"\n") else 0
    except Damaged:
        return 0
