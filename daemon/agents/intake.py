"""Taking in a number of files in turn, until what they hold is searchable."""

import asyncio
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
    ) -> None:
        """`take` stores one file. `index_all` returns when all that has been stored is searchable."""
        self._files = files
        self._take = take
        self._index_all = index_all
        self._lookahead = lookahead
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
                self._stored += 1
                await self._keep_index_near()
            if self._indexing:
                await self._indexing
        finally:
            if self._indexing:
                self._indexing.cancel()
            has_ended.set()
            await reporting

    async def _keep_index_near(self) -> None:
        if self._indexing is None or self._indexing.done():
            self._indexing = asyncio.create_task(self._index())
        while self._bytes_in[self._stored] - self._bytes_in[self._searchable] > _MOST_UNINDEXED_BYTES:
            await asyncio.wait([self._indexing], timeout=_POLL_SECONDS)
            if self._indexing.done():
                return self._indexing.result()
        return None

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
