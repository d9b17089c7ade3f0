"""One sync for appends to many logs.

Each append is written to its log, and a copy of it here. Only this file is synced before the reply, which is quick
since it never grows. Later the logs are synced and it is removed. It is there only while several clients write at
once, and is read only after a crash.
"""

import logging
import os
import struct
import threading
import time
import zlib
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ....protocol.limits import MIB
from .. import durable

log = logging.getLogger(__name__)
BYTES, MOST_LOGS = 8 * MIB, 512
# It is made once this many appends have come together with no such pause between them, and goes after one.
ENOUGH_APPENDS, PAUSE_SECONDS = 32, 1
_RETRY_SECONDS = 1
# A record is the checksum of its rest, its log's size before it, and the sizes of the name and the data that follow.
_CHECKSUM, _HEAD = struct.Struct("<I"), struct.Struct("<QBI")


class Record(NamedTuple):
    log: str
    offset: int
    data: bytes

    def encoded(self) -> bytes:
        rest = _HEAD.pack(self.offset, len(self.log), len(self.data)) + self.log.encode() + self.data
        return _CHECKSUM.pack(zlib.crc32(rest)) + rest


def _records(data: bytes) -> Iterator[Record]:
    """Up to the first that is not whole, which was never acknowledged."""
    at = 0
    while (name := at + _CHECKSUM.size + _HEAD.size) <= len(data):
        offset, name_size, size = _HEAD.unpack_from(data, at + _CHECKSUM.size)
        end = name + name_size + size
        if _CHECKSUM.unpack_from(data, at)[0] != zlib.crc32(data[at + _CHECKSUM.size : end]):
            return
        yield Record(data[name : name + name_size].decode(), offset, data[name + name_size : end])
        at = end


class Journal:
    def __init__(self, path: Path, path_of: Callable[[str], str], set_aside: Callable[[Record], None]) -> None:
        self.path, self._path_of, self._set_aside = path, path_of, set_aside
        self._lock = threading.Lock()
        # None unless it takes records.
        self._descriptor: int | None = None
        self._used = 0
        # The logs that have records here, and those of them whose own sync has failed since.
        self._unsynced: set[str] = set()
        self._doubted: set[str] = set()
        self._appends, self._last_wanted = 0, 0.0
        self._keeper: threading.Thread | None = None
        self._wake, self._is_closed = threading.Event(), False

    @contextmanager
    def if_ready(self, appends: int, size: int) -> Generator[bool]:
        """Whether the block may `commit` so much. It never waits: if not, each log is synced by itself."""
        now = time.monotonic()
        self._appends = appends + (self._appends if now - self._last_wanted < PAUSE_SECONDS else 0)
        self._last_wanted = now
        if self._appends >= ENOUGH_APPENDS and not (self._is_closed or (self._keeper and self._keeper.is_alive())):
            self._keeper = threading.Thread(target=self._keep, name="journal")
            self._keeper.start()
        if not self._lock.acquire(blocking=False):
            yield False
            return
        try:
            has_room = self._used + size + 300 * appends <= BYTES and len(self._unsynced) < MOST_LOGS
            if not (is_ready := has_room and self._descriptor is not None):
                self._wake.set()
            yield is_ready
        finally:
            self._lock.release()

    def commit(self, records: Sequence[Record]) -> None:
        """If it raises, no restart will find them."""
        descriptor, data = self._descriptor, b"".join(record.encoded() for record in records)
        assert descriptor is not None
        try:
            if os.pwrite(descriptor, data, self._used) < len(data):
                raise OSError("the journal took only a part of a write")
            durable.sync(descriptor)
        except OSError:
            with suppress(OSError):
                os.pwrite(descriptor, bytes(len(data)), self._used)
            with suppress(OSError):
                self._clear()
            raise
        self._used += len(data)
        self._unsynced.update(record.log for record in records)

    def release(self, name: str) -> None:
        """Before a log is moved, replaced or removed: afterwards no record is of it."""
        if name in self._unsynced:
            with self._lock:
                self._clear()

    def doubt(self, name: str) -> None:
        """A sync of this log has failed, and the kernel may have dropped what was written to it before."""
        if name in self._unsynced:
            self._doubted.add(name)
            self._wake.set()

    def recover(self) -> None:
        with suppress(FileNotFoundError):
            self._unsynced = {record.log for record in _records(self.path.read_bytes())}
        self._doubted = set(self._unsynced)
        with self._lock:
            self._clear()

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()
        if self._keeper:
            self._keeper.join()

    def _keep(self) -> None:
        """It makes the file, makes it anew when it is full, and removes it when the writers have paused."""
        while True:
            is_wanted = not self._is_closed and time.monotonic() - self._last_wanted < PAUSE_SECONDS
            try:
                with self._lock:
                    self._wake.clear()
                    self._clear()
                    if not is_wanted or self._is_closed:
                        return
                    durable.create(self.path, [bytes(BYTES)])
                    self._descriptor = os.open(self.path, os.O_WRONLY)
            except OSError as error:
                log.warning("cannot renew %s, so each log is synced by itself: %s", self.path, error)
                if not is_wanted and (self._is_closed or not self._unsynced):
                    return
                time.sleep(_RETRY_SECONDS)
                continue
            while not self._wake.wait(PAUSE_SECONDS) and time.monotonic() - self._last_wanted < PAUSE_SECONDS:
                pass

    def _clear(self) -> None:
        """The caller holds the lock. If it raises, the file stays, and takes no more records."""
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)
        if doubted := self._doubted & self._unsynced:
            self._write_again(doubted)
        self._doubted -= doubted
        for name in self._unsynced:
            try:
                with suppress(FileNotFoundError), open(self._path_of(name), "rb") as file:
                    durable.sync(file.fileno())
            except OSError:
                self._doubted.add(name)
                raise
        if self._unsynced or self.path.exists():
            self.path.unlink(missing_ok=True)
            durable.sync_folder(self.path.parent)
        self._unsynced, self._used = set(), 0

    def _write_again(self, names: Container[str]) -> None:
        """A loss of power leaves zeros or a shorter file. Any other bytes are another hand's, and stay."""
        for record in _records(self.path.read_bytes() if self.path.exists() else b""):
            if record.log not in names:
                continue
            with suppress(FileNotFoundError), open(self._path_of(record.log), "r+b") as file:
                found = os.pread(file.fileno(), len(record.data), record.offset)
                is_ours = found == record.data or all(
                    one in (0, own) for one, own in zip(found, record.data, strict=False)
                )
                if is_ours and file.seek(0, os.SEEK_END) >= record.offset:
                    file.seek(record.offset)
                    file.write(record.data)
                    continue
            self._set_aside(record)
