"""The journal: a write-ahead file through which appends to many logs share one sync.

Each append is written to its log without a sync, and a copy of it is written here as a record. Only the journal is
synced before the replies. That is quick, because the file is filled with zeros when it is made and never grows.
It exists only while clients append in quick succession. Whenever it is not ready, each log is synced by itself.

No acknowledged append can be lost, because of four rules:

1. A record is synced before its append is acknowledged (`commit`).
2. The journal is removed only after every log that has records in it is synced. That is a checkpoint.
3. A journal that a crash left is replayed into the logs before they are used (`recover`). A record says at which
   offset its bytes belong, so replaying it twice does no harm.
4. There is a checkpoint before one of its logs is moved, replaced or removed (`release`), so a record is never
   replayed into a file that it was not written to.

A failed sync needs more care: the kernel may drop the unwritten pages, and report success the next time. So the
checkpoint replays such a log's records before it syncs the log again (`mark_for_replay`).
"""

import logging
import os
import struct
import threading
import time
import zlib
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from ....protocol.limits import MIB
from .. import durable
from .descriptors import KeptDescriptors

log = logging.getLogger(__name__)

# The journal is full at this size, or when this many logs have records in it.
FILE_BYTES = 8 * MIB
MAX_LOGS = 512
# It is made once this many grouped appends have come with no such pause between them, and is removed after a pause.
START_AFTER_APPENDS = 32
PAUSE_SECONDS = 1
# An append that comes alone counts for this much. It is not spared a sync, but only gets a quicker one.
_LONE_APPEND_WEIGHT = 0.25
_RETRY_SECONDS = 1

# On disk a record is a checksum of the rest, a header, the log's name and the data.
_CHECKSUM = struct.Struct("<I")
# The record's offset, and the sizes of the name and of the data.
_HEADER = struct.Struct("<QBI")
# More than the checksum, the header and the longest name together.
_MAX_RECORD_OVERHEAD = 300


class Record(Struct, frozen=True):
    """A copy of one append to a log."""

    log: str
    # Where the data belongs in the log's file, which is that file's size before the append.
    offset: int
    data: bytes

    def encoded(self) -> bytes:
        body = _HEADER.pack(self.offset, len(self.log), len(self.data)) + self.log.encode() + self.data
        return _CHECKSUM.pack(zlib.crc32(body)) + body


def _decode_records(contents: bytes) -> Iterator[Record]:
    """A journal's records, up to the first bad checksum: unused zeros, or a torn write that was never acknowledged."""
    start = 0
    while start + _CHECKSUM.size + _HEADER.size <= len(contents):
        (checksum,) = _CHECKSUM.unpack_from(contents, start)
        header_start = start + _CHECKSUM.size
        offset, name_size, data_size = _HEADER.unpack_from(contents, header_start)
        name_start = header_start + _HEADER.size
        data_start = name_start + name_size
        end = data_start + data_size
        if checksum != zlib.crc32(contents[header_start:end]):
            return
        yield Record(contents[name_start:data_start].decode(), offset, contents[data_start:end])
        start = end


class Journal:
    """The journal of one folder of logs, with a background thread that makes and removes its file.

    `path_of` gives the path of a log's file. `set_aside` quarantines a record that cannot be replayed.
    """

    def __init__(self, path: Path, path_of: Callable[[str], str], set_aside: Callable[[Record], None]) -> None:
        self.path = path
        self._path_of = path_of
        self._set_aside = set_aside

        # Held throughout a group of appends, and throughout a checkpoint.
        self._lock = threading.Lock()
        # The file is open until it is removed, also after a checkpoint has failed and it takes no more records.
        self._descriptor: int | None = None
        self._takes_records = False
        self._used_bytes = 0
        # The logs that have records here, and those of them that must be replayed before they are synced.
        self._unsynced: set[str] = set()
        self._needs_replay: set[str] = set()
        # Of logs that have records here, for use in an `if_ready` block. A checkpoint closes them.
        self.descriptors = KeptDescriptors()

        self._appends_since_pause = 0.0
        self._last_append_time = 0.0
        self._thread: threading.Thread | None = None
        self._checkpoint_due = threading.Event()
        self._is_closed = False

    @contextmanager
    def if_ready(self, appends: int, size: int) -> Generator[bool]:
        """Yield whether the block may `commit` this many appends, of `size` bytes in all.

        It never waits. If it yields False, the caller syncs each log by itself.
        """
        self._count_appends(appends)
        if not self._lock.acquire(blocking=False):
            yield False
            return
        try:
            is_ready = self._takes_records and self._has_room(appends, size)
            if not is_ready:
                self._checkpoint_due.set()
            yield is_ready
        finally:
            self._lock.release()

    def commit(self, records: Sequence[Record]) -> None:
        """Make the records durable, inside an `if_ready` block. If it raises, no restart will find them."""
        descriptor = self._descriptor
        assert descriptor is not None
        data = b"".join([record.encoded() for record in records])
        try:
            if os.pwrite(descriptor, data, self._used_bytes) < len(data):
                raise OSError("the journal took only a part of a write")
            durable.sync(descriptor)
        except OSError:
            # These appends are refused, so they must never be replayed. Erase them, and try to remove the file too.
            with suppress(OSError):
                os.pwrite(descriptor, bytes(len(data)), self._used_bytes)
            with suppress(OSError):
                self._checkpoint()
            raise
        self._used_bytes += len(data)
        self._unsynced.update(record.log for record in records)

    def has_records_of(self, name: str) -> bool:
        return name in self._unsynced

    def release(self, name: str) -> None:
        """Leave no record of this log in the journal. Call it before the log is moved, replaced or removed."""
        if name in self._unsynced:
            # The next file must be earned too, or each session that is written and archived would cost one.
            self._appends_since_pause = 0
            with self._lock:
                self._checkpoint()

    def mark_for_replay(self, name: str) -> None:
        """Have this log's records replayed: a sync of it failed, so the kernel may have dropped earlier writes."""
        if name in self._unsynced:
            self._needs_replay.add(name)
            self._checkpoint_due.set()

    def recover(self) -> None:
        """Replay the journal that a crash left, if there is one, and remove it."""
        with suppress(FileNotFoundError):
            self._unsynced = {record.log for record in _decode_records(self.path.read_bytes())}
        self._needs_replay = set(self._unsynced)
        with self._lock:
            self._checkpoint()

    def close(self) -> None:
        """Stop the background thread, which makes a last checkpoint."""
        self._is_closed = True
        self._checkpoint_due.set()
        if self._thread:
            self._thread.join()
        self._close_file()

    def abandon(self, folder: int) -> None:
        """Make a last checkpoint with no path, given a descriptor of the logs' folder, which has been moved.

        The records would otherwise be replayed into whatever logs have taken their place.
        """
        self._lock.acquire()
        if self._descriptor is None or self._needs_replay:
            return
        in_folder = partial(os.open, dir_fd=folder)
        for name in self._unsynced:
            file_name = os.path.basename(self._path_of(name))
            with suppress(FileNotFoundError), open(file_name, "rb", opener=in_folder) as file:
                durable.sync(file.fileno())
        os.ftruncate(self._descriptor, 0)
        durable.sync(self._descriptor)

    def _has_room(self, appends: int, size: int) -> bool:
        needed_bytes = size + appends * _MAX_RECORD_OVERHEAD
        return self._used_bytes + needed_bytes <= FILE_BYTES and len(self._unsynced) < MAX_LOGS

    def _writers_have_paused(self) -> bool:
        return time.monotonic() - self._last_append_time >= PAUSE_SECONDS

    def _count_appends(self, appends: int) -> None:
        """Count these appends, and start the background thread once they come fast enough for a journal to pay."""
        if self._writers_have_paused():
            self._appends_since_pause = 0
        self._appends_since_pause += appends if appends > 1 else _LONE_APPEND_WEIGHT
        self._last_append_time = time.monotonic()
        if self._takes_records or self._is_closed or self._appends_since_pause < START_AFTER_APPENDS:
            return
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._maintain_file, name="journal")
            self._thread.start()

    def _maintain_file(self) -> None:
        """Make the file, replace it after each checkpoint, and remove it and return once the writers have paused."""
        while True:
            are_writers_busy = self._appends_since_pause >= START_AFTER_APPENDS and not self._writers_have_paused()
            is_needed = are_writers_busy and not self._is_closed
            try:
                with self._lock:
                    self._checkpoint_due.clear()
                    self._checkpoint()
                    # `close` may have been called since, and its signal cleared just above.
                    if not is_needed or self._is_closed:
                        return
                    durable.create(self.path, [bytes(FILE_BYTES)])
                    self._descriptor = os.open(self.path, os.O_WRONLY)
                    self._takes_records = True
            except OSError as error:
                log.warning("cannot renew %s, so each log is synced by itself: %s", self.path, error)
                # Unsynced logs are retried until the journal is closed. The file then stays, for `recover`.
                if not is_needed and (self._is_closed or not self._unsynced):
                    return
                time.sleep(_RETRY_SECONDS)
            else:
                self._wait_for_checkpoint_or_pause()

    def _wait_for_checkpoint_or_pause(self) -> None:
        while not self._checkpoint_due.wait(PAUSE_SECONDS):
            if self._writers_have_paused():
                return

    def _checkpoint(self) -> None:
        """Sync every log that has records here, and then remove the file.

        The caller holds the lock. If it raises, the file stays, and takes no more records.
        """
        self._takes_records = False
        self.descriptors.close_all()
        to_replay = self._needs_replay & self._unsynced
        if to_replay:
            self._replay(to_replay)
        self._needs_replay -= to_replay
        for name in self._unsynced:
            self._sync_log(name)
        if self._unsynced or self.path.exists():
            self.path.unlink(missing_ok=True)
            durable.sync_folder(self.path.parent)
        self._close_file()
        self._unsynced = set()
        self._used_bytes = 0

    def _close_file(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _sync_log(self, name: str) -> None:
        try:
            with suppress(FileNotFoundError), open(self._path_of(name), "rb") as file:
                durable.sync(file.fileno())
        except OSError:
            self._needs_replay.add(name)
            raise

    def _replay(self, names: Container[str]) -> None:
        """Write these logs' records to them again, and quarantine each record that does not fit its log."""
        if not self.path.exists():
            return
        for record in _decode_records(self.path.read_bytes()):
            if record.log in names and not self._write_to_log(record):
                self._set_aside(record)

    def _write_to_log(self, record: Record) -> bool:
        """Write the record at its offset. Returns False, with nothing written, if the log is gone or was changed.

        A loss of power leaves zeros or a shorter file. Any other bytes were written by someone else, and stay.
        """
        with suppress(FileNotFoundError), open(self._path_of(record.log), "r+b") as file:
            existing = os.pread(file.fileno(), len(record.data), record.offset)
            if not _is_remnant_of(existing, record.data):
                return False
            log_size = file.seek(0, os.SEEK_END)
            if log_size < record.offset:
                return False
            file.seek(record.offset)
            file.write(record.data)
            return True
        return False


def _is_remnant_of(existing: bytes, data: bytes) -> bool:
    """Whether `existing` is `data`, perhaps cut short or with zeros in places."""
    if existing == data:
        return True
    return all(actual in (0, expected) for actual, expected in zip(existing, data, strict=False))
