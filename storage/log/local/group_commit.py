"""Getting appends onto the disk: together where they come together, and with no thread where that is quicker."""

import asyncio
import time

from ...protocol.jsontext import Object
from .store import Store

# Handing work to a thread and back takes about as long as a fast disk's sync. A slow disk must not hold the loop.
_FAST_SECONDS = 0.004
_TURNS, _LARGEST_GROUP = 2, 64


class Committer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: list[tuple[str, list[Object], asyncio.Future[str]]] = []
        self._is_writing = self._had_company = False
        self._seconds_each = 0.0

    def append(self, log: str, batch: list[Object]) -> asyncio.Future[str]:
        """A small batch. The result is the log's new stamp."""
        loop = asyncio.get_running_loop()
        if not (self._waiting or self._is_writing):
            loop.call_soon(self._gather, 0, 0)
        self._waiting.append((log, batch, done := loop.create_future()))
        return done

    def _gather(self, size: int, patience: int) -> None:
        """A request takes a few turns of the loop to get here. While others are on their way, the group waits."""
        if size < len(self._waiting) < _LARGEST_GROUP and self._had_company:
            patience = _TURNS
        if patience:
            asyncio.get_running_loop().call_soon(self._gather, len(self._waiting), patience - 1)
        else:
            self._begin()

    def _begin(self) -> None:
        group, self._waiting, self._is_writing = self._waiting, [], True
        batches, futures = [one[:2] for one in group], [one[2] for one in group]
        self._had_company = len(group) > 1
        if self._seconds_each < _FAST_SECONDS and not self._store.is_busy():
            self._end(futures, self._write(batches))
        else:
            writing = asyncio.get_running_loop().run_in_executor(None, self._write, batches)
            writing.add_done_callback(lambda done: self._end(futures, done.result()))

    def _write(self, batches: list[tuple[str, list[Object]]]) -> list[str | Exception]:
        start = time.perf_counter()
        try:
            return self._store.append_all(batches)
        except Exception as error:
            return [error] * len(batches)
        finally:
            # One slow write, as when another thread has the interpreter, does not make a slow disk.
            each = min((time.perf_counter() - start) / len(batches), 2 * _FAST_SECONDS)
            self._seconds_each += (each - self._seconds_each) / 4

    def _end(self, futures: list[asyncio.Future[str]], outcomes: list[str | Exception]) -> None:
        for future, outcome in zip(futures, outcomes, strict=True):
            if isinstance(outcome, Exception) and not future.done():
                future.set_exception(outcome)
            elif isinstance(outcome, str) and not future.done():
                future.set_result(outcome)
        self._is_writing = False
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._gather, 0, 0)
