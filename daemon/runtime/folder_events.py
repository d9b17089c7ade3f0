"""Waiting for changes in folders, promptly while there are some and cheaply while there are none."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Any

from watchfiles import awatch  # pyright: ignore[reportUnknownVariableType] - its signature names trio

# The watch's thread wakes at each step, and tells of a change after two. Quick steps would be most of what an idle
# daemon does, so after a time with no change they are slow.
_QUICK_STEP_MS = 100
_SLOW_STEP_MS = 700
_QUIET_AFTER_MS = 10_000
_NO_TIMEOUT = 0
_GATHER_MS = 500


class _StopCondition:
    """A stop event for watchfiles that is also set once a function says so."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over
        self._was_set = False

    def set(self) -> None:
        self._was_set = True

    def is_set(self) -> bool:
        return self._was_set or self._is_over()


class _Varying:
    """A number that is worked out each time it is used. `awatch` reads its step and timeout before each wait."""

    def __init__(self, value: Callable[[], int]) -> None:
        self._value = value

    def __index__(self) -> int:
        return self._value()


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
    last_change = time.monotonic()

    def is_quiet() -> bool:
        return time.monotonic() - last_change > _QUIET_AFTER_MS / 1000

    stop_event: Any = _StopCondition(is_over)
    step: Any = _Varying(lambda: _SLOW_STEP_MS if is_quiet() else _QUICK_STEP_MS)
    timeout: Any = _Varying(lambda: _NO_TIMEOUT if is_quiet() else _QUIET_AFTER_MS)
    watch = awatch(
        *folders,
        watch_filter=None,
        debounce=_GATHER_MS,
        step=step,
        stop_event=stop_event,
        rust_timeout=timeout,
        force_polling=polling,
        poll_delay_ms=_SLOW_STEP_MS,
        recursive=recursive,
        ignore_permission_denied=True,
    )
    # `awatch` sets the watch up before it first gives way to the event loop.
    start = asyncio.get_running_loop().call_soon(on_start)
    try:
        async with aclosing(watch):
            async for changes in watch:
                last_change = time.monotonic()
                yield {path for _, path in changes}
    except ExceptionGroup as group:
        # `awatch` wraps an error that comes during the watch, and not one at its start.
        raise group.exceptions[0] from None
    finally:
        start.cancel()
