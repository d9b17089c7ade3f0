"""Getting small appends onto the disk: together where they come together, and with no thread where that is quicker."""

import asyncio
import time

from msgspec import Struct

from ..store import LogId
from .backend import Append, LocalBackend

# Handing work to a thread and back takes about as long as a fast disk's sync. A slow disk must not hold the loop.
_FAST_SECONDS = 0.004
# How much the latest write counts in the moving average of their times.
_SMOOTHING = 0.25
# A request takes a few turns of the event loop to get here from its socket.
_TURNS_TO_WAIT = 2
_LARGEST_GROUP = 64


class _Waiting(Struct, frozen=True):
    """An append that is not written yet, and the future of its log's new version."""

    append: Append
    version: asyncio.Future[str]


class GroupCommit:
    """A queue that writes the appends which arrive together as one group, so that they can share a sync."""

    def __init__(self, backend: LocalBackend) -> None:
        self._backend = backend
        self._waiting: list[_Waiting] = []
        self._is_writing = False
        # Whether the last group had several appends. A lone writer is never kept waiting for others.
        self._is_shared = False
        self._last_log: LogId | None = None
        self._seconds_per_append = 0.0

    async def write(self, append: Append) -> str:
        """Make an append durable, and give the log's new version."""
        is_idle = not self._waiting and not self._is_writing
        # Where there are other writers, one of theirs comes between two appends to a log.
        is_lone_writer = is_idle and not self._is_shared and append.expected.log == self._last_log
        self._last_log = append.expected.log
        if not (is_lone_writer and self._may_write_on_loop()):
            return await self._queue(append)
        (outcome,) = self._write([append])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _may_write_on_loop(self) -> bool:
        return self._seconds_per_append < _FAST_SECONDS and not self._backend.is_busy()

    def _queue(self, append: Append) -> asyncio.Future[str]:
        loop = asyncio.get_running_loop()
        if not self._waiting and not self._is_writing:
            loop.call_soon(self._gather)
        version: asyncio.Future[str] = loop.create_future()
        self._waiting.append(_Waiting(append, version))
        return version

    def _gather(self, size_before: int = 0, turns_left: int = 0) -> None:
        """Let the group grow for as long as more appends keep arriving."""
        size = len(self._waiting)
        if self._is_shared and size_before < size < _LARGEST_GROUP:
            turns_left = _TURNS_TO_WAIT
        if turns_left:
            asyncio.get_running_loop().call_soon(self._gather, size, turns_left - 1)
        else:
            self._begin()

    def _begin(self) -> None:
        group = self._waiting
        self._waiting = []
        self._is_writing = True
        self._is_shared = len(group) > 1
        appends = [waiting.append for waiting in group]
        if self._may_write_on_loop():
            self._end(group, self._write(appends))
        else:
            writing = asyncio.get_running_loop().run_in_executor(None, self._write, appends)
            writing.add_done_callback(lambda done: self._end(group, done.result()))

    def _write(self, appends: list[Append]) -> list[str | Exception]:
        start = time.perf_counter()
        try:
            return self._backend.append(appends)
        except Exception as error:
            return [error] * len(appends)
        finally:
            seconds = (time.perf_counter() - start) / len(appends)
            # One slow write, as when another thread has the interpreter, does not make a slow disk.
            seconds = min(seconds, 2 * _FAST_SECONDS)
            self._seconds_per_append += (seconds - self._seconds_per_append) * _SMOOTHING

    def _end(self, group: list[_Waiting], outcomes: list[str | Exception]) -> None:
        for waiting, outcome in zip(group, outcomes, strict=True):
            if waiting.version.cancelled():
                continue
            if isinstance(outcome, Exception):
                waiting.version.set_exception(outcome)
            else:
                waiting.version.set_result(outcome)
        self._is_writing = False
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._gather)
