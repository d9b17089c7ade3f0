"""Taking in a number of files in turn, until what they hold is searchable."""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ..runtime.worker import wait_for_any
from .prebuilder import Lookahead

_REPORT_SECONDS = 0.1
_POLL_SECONDS = 0.01
# Storing waits while the index is this far behind, since every search waits for the index.
_MOST_UNINDEXED_BYTES = 12_000_000


class File(NamedTuple):
    """A transcript file as a scan finds it."""

    path: Path
    stamp: str
    size: int


class Headway(NamedTuple):
    """How far an intake is. Of a file's bytes, half are done once it is stored, and the rest once it is searchable."""

    done: int
    total: int
    searchable_files: int
    files: int


class Intake:
    """One walk through some files, with the index at its heels."""

    def __init__(
        self,
        files: Sequence[File],
        take: Callable[[Path], Awaitable[None]],
        index_all: Callable[[], Awaitable[None]],
        lookahead: Lookahead,
        stop: asyncio.Event,
    ) -> None:
        """`take` stores one file. `index_all` returns when all that has been stored is searchable.

        Once `stop` is set, it takes no further file and does not wait for the index.
        """
        self._files = files
        self._take = take
        self._index_all = index_all
        self._lookahead = lookahead
        self._stop = stop
        # For each number of files from the start, how many bytes they have.
        self._bytes_in = [0, *accumulate(file.size for file in files)]
        self._stored = 0
        self._searchable = 0
        self._indexing: asyncio.Task[None] | None = None

    async def run(self, report: Callable[[Headway], None]) -> None:
        has_ended = asyncio.Event()
        reporting = asyncio.create_task(self._keep_reporting(report, has_ended))
        try:
            for file in self._files:
                await self._take(file.path)
                if self._stop.is_set():
                    return
                self._stored += 1
                await self._wait_for_index(self._least_searchable())
            await self._wait_for_index(self._stored)
        finally:
            if self._indexing:
                self._indexing.cancel()
            has_ended.set()
            await reporting

    def _least_searchable(self) -> int:
        """How many files must be searchable before another is stored."""
        return bisect_left(self._bytes_in, self._bytes_in[self._stored] - _MOST_UNINDEXED_BYTES)

    async def _wait_for_index(self, file_count: int) -> None:
        """Have all that is stored indexed, and wait until that many files are searchable."""
        if self._indexing is None or self._indexing.done():
            self._indexing = asyncio.create_task(self._index())
        while self._searchable < file_count and not self._stop.is_set():
            await asyncio.wait([self._indexing], timeout=_POLL_SECONDS)
            if self._indexing.done():
                # It raises if indexing has failed.
                self._indexing.result()

    async def _index(self) -> None:
        while self._searchable < self._stored:
            stored = self._stored
            await self._index_all()
            self._searchable = stored

    async def _keep_reporting(self, report: Callable[[Headway], None], has_ended: asyncio.Event) -> None:
        done = 0
        while self._files:
            is_last = await wait_for_any(has_ended, timeout=_REPORT_SECONDS)
            # Work that is begun again does not move the bar back.
            done = max(done, (self._stored_bytes() + self._bytes_in[self._searchable]) // 2)
            report(Headway(done, self._bytes_in[-1], self._searchable, len(self._files)))
            if is_last:
                return

    def _stored_bytes(self) -> int:
        under_way = self._files[self._stored : self._stored + 1]
        share = sum(self._lookahead.progress(file.path) * file.size for file in under_way)
        return self._bytes_in[self._stored] + int(share)
