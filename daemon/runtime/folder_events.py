"""Waiting for changes in folders, promptly while there are some and cheaply while there are none."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Its documented backend. `awatch` cannot change its step.
from watchfiles._rust_notify import RustNotify

# The watcher wakes at each step, and tells of a change after two.
_QUICK_MS, _SLOW_MS, _QUIET_AFTER_MS = 100, 700, 10_000
_GATHER_MS = 500


class _Over:
    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over, self.is_closed = is_over, False

    def is_set(self) -> bool:
        return self.is_closed or self._is_over()


async def changes_in(
    folders: Iterable[Path], is_over: Callable[[], bool], *, recursive: bool, polling: bool = False
) -> AsyncGenerator[set[str]]:
    """The paths that changed. The first set is empty, and says that the watch has begun.

    `is_over` is asked at each step on the watcher's own thread, which costs a tenth of waking the event loop.
    """
    over, step, loop = _Over(is_over), _QUICK_MS, asyncio.get_running_loop()
    with (
        RustNotify([str(folder) for folder in folders], False, polling, _SLOW_MS, recursive, True) as notify,
        ThreadPoolExecutor(1, "watcher") as thread,
    ):
        try:
            yield set()
            while True:
                timeout = _QUIET_AFTER_MS if step == _QUICK_MS else 0
                found = await loop.run_in_executor(thread, notify.watch, _GATHER_MS, step, timeout, over)
                step = _SLOW_MS if found == "timeout" else _QUICK_MS
                if isinstance(found, set):
                    yield {name for _, name in found}
                elif found != "timeout":
                    return
        finally:
            over.is_closed = True
