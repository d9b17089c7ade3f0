"""Waiting for changes in folders, promptly while there are some and cheaply while there are none."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Any

from watchfiles import awatch  # pyright: ignore[reportUnknownVariableType] - its signature names trio

# The watch's thread wakes at each step, and tells of a change after two.
_STEP_MS = 100
_GATHER_MS = 500
_POLL_MS = 700
# So many steps would be most of what an idle daemon does. After a time with no change, each gets a pause.
_QUIET_AFTER_SECONDS = 10
_QUIET_PAUSE_SECONDS = 0.6


class _StopCondition:
    """A stop event for watchfiles, which asks it at each step on the watch's thread. It also slows a quiet watch."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over
        self._was_set = False
        self.last_change = time.monotonic()

    def set(self) -> None:
        self._was_set = True

    def is_set(self) -> bool:
        if time.monotonic() - self.last_change > _QUIET_AFTER_SECONDS:
            time.sleep(_QUIET_PAUSE_SECONDS)
        return self._was_set or self._is_over()


async def changes_in(
    folders: Iterable[Path | str],
    is_over: Callable[[], bool],
    *,
    on_start: Callable[[], None],
    recursive: bool,
    polling: bool = False,
) -> AsyncGenerator[set[str]]:
    """The paths that change, until `is_over`. `on_start` is called once no further change can be missed.

    `is_over` is asked at each step on the watch's own thread, which costs a tenth of waking the event loop.
    """
    stop_event: Any = _StopCondition(is_over)
    watch = awatch(
        *folders,
        watch_filter=None,
        debounce=_GATHER_MS,
        step=_STEP_MS,
        stop_event=stop_event,
        rust_timeout=0,
        force_polling=polling,
        poll_delay_ms=_POLL_MS,
        recursive=recursive,
        ignore_permission_denied=True,
    )
    # `awatch` sets the watch up before it first gives way to the event loop.
    start = asyncio.get_running_loop().call_soon(on_start)
    try:
        async with aclosing(watch):
            async for changes in watch:
                stop_event.last_change = time.monotonic()
                yield {path for _, path in changes}
    except ExceptionGroup as group:
        # `awatch` wraps an error that comes during the watch, and not one at its start.
        raise group.exceptions[0] from None
    finally:
        start.cancel()
