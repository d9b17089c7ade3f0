"""Zeroing the slack of a SQLite file: the unused middle of each b-tree page.

`PRAGMA secure_delete` zeroes a row where it is when it is deleted. But a row that has moved to another page can leave a
copy in the slack of the old one. VACUUM removes those by rewriting the whole database, while writers wait. This reads
the file once, and overwrites only bytes that SQLite never reads. See https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .log import durable

# By a b-tree page's first byte: the size of its header, which the cell pointers follow.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
# The other pages begin with a page number, and so with 0 or 1 while there are fewer pages than this.
_MOST_PAGES = 2 << 24
# Of the file's header: the page size, and a field that is 0 unless there are auto-vacuum's pointer maps.
_FILE_HEADER = struct.Struct(">16xH34xI")
# Of a page's header: the number of cells, and where the first begins.
_PAGE_HEADER = struct.Struct(">3xHH")
# A size or an offset of 65,536 does not fit its field.
_LARGEST_PAGE = 1 << 16
_WAL_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_PAGES_AT_ONCE = 64
_ZEROS = bytes(_LARGEST_PAGE)


class Slack:
    """The slack of one database in WAL mode. The caller sees to it that no checkpoint runs during a wipe.

    Keep it open for as long as the database: closing any descriptor of a file drops the process's locks on it.
    """

    def __init__(self, path: Path) -> None:
        self._wal_path = Path(f"{path}-wal")
        self._file = path.open("r+b", buffering=0)
        # Held for each step of a wipe, so that `close` can end one from another thread.
        self._lock = threading.Lock()

    def can_wipe(self) -> bool:
        """Whether its b-tree pages can be told from the others. If not, it takes a VACUUM."""
        _, has_pointer_maps = self._header()
        return not has_pointer_maps and self._page_count() < _MOST_PAGES

    def wipe_all(self) -> None:
        page_size = self._page_size()
        for first in range(1, self._page_count() + 1, _PAGES_AT_ONCE):
            self._wipe_run(first, _PAGES_AT_ONCE, page_size)
        self._sync()

    def wipe(self, page_numbers: Iterable[int]) -> None:
        """Wipe the pages that a checkpoint has just written, and see that no power cut brings its log back."""
        page_size = self._page_size()
        if sum(self._wipe_run(number, 1, page_size) for number in page_numbers):
            self._sync()
        with suppress(FileNotFoundError), self._wal_path.open("rb") as wal:
            durable.sync(wal.fileno())

    def pages_in_wal(self) -> set[int]:
        """The numbers of the pages that the next checkpoint writes."""
        frame_size = _FRAME_HEADER_BYTES + self._page_size()
        # A cache may be deleted while it is open.
        with suppress(FileNotFoundError), self._wal_path.open("rb", buffering=0) as wal:
            offsets = range(_WAL_HEADER_BYTES, self._wal_path.stat().st_size, frame_size)
            return {int.from_bytes(os.pread(wal.fileno(), 4, offset)) for offset in offsets} - {0}
        return set()

    def is_wal_empty(self) -> bool:
        return self._wal_path.stat().st_size == 0

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _wipe_run(self, first: int, count: int, page_size: int) -> int:
        """Wipe consecutive pages, and say how many had anything in their slack."""
        run_offset = (first - 1) * page_size
        wiped_count = 0
        with self._lock:
            run = os.pread(self._descriptor(), count * page_size, run_offset)
            for page in range(0, len(run) - page_size + 1, page_size):
                if used := _used_slack(run, page, page_size):
                    os.pwrite(self._descriptor(), _ZEROS[: len(used)], run_offset + used.start)
                    wiped_count += 1
        return wiped_count

    def _sync(self) -> None:
        with self._lock:
            durable.sync(self._descriptor())

    def _header(self) -> tuple[int, int]:
        return _FILE_HEADER.unpack(os.pread(self._descriptor(), _FILE_HEADER.size, 0))

    def _page_size(self) -> int:
        size, _ = self._header()
        return _LARGEST_PAGE if size == 1 else size

    def _page_count(self) -> int:
        return os.fstat(self._descriptor()).st_size // self._page_size()

    def _descriptor(self) -> int:
        if self._file.closed:
            raise OSError(f"{self._file.name} was closed while it was being wiped")
        return self._file.fileno()


def _used_slack(run: bytes, page: int, page_size: int) -> range | None:
    """Where in `run` the slack of the page at that offset is, unless it has none that needs a wipe."""
    header_size = _HEADER_BYTES.get(run[page])
    if header_size is None:
        return None
    cell_count, content_start = _PAGE_HEADER.unpack_from(run, page)
    start = header_size + 2 * cell_count
    end = content_start or _LARGEST_PAGE
    if not start < end <= page_size or _ZEROS.startswith(run[page + start : page + end]):
        return None
    cell_offsets = struct.unpack_from(f">{cell_count}H", run, page + header_size)
    is_damaged = any(offset < end for offset in cell_offsets)
    return None if is_damaged else range(page + start, page + end)
