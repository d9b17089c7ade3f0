"""Waiting for changes in folders, by watchfiles."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Any

from watchfiles import awatch  # pyright: ignore[reportUnknownVariableType] - its signature names trio

_GATHER_MS = 500
_POLL_MS = 700


class _StopCondition:
    """A stop event for watchfiles that is also set once a function says so."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over
        self._was_set = False

    def set(self) -> None:
        self._was_set = True

    def is_set(self) -> bool:
        return self._was_set or self._is_over()


async def changes_in(
    folders: Iterable[Path | str],
    is_over: Callable[[], bool],
    *,
    on_start: Callable[[], None],
    step_ms: int,
    recursive: bool,
    polling: bool = False,
) -> AsyncGenerator[set[str]]:
    """The paths that change, until `is_over`. `on_start` is called once no further change can be missed.

    The watch's thread wakes at each step, and tells of a change after two. It also asks `is_over` then, which costs a
    tenth of waking the event loop.
    """
    stop_event: Any = _StopCondition(is_over)
    watch = awatch(
        *folders,
        watch_filter=None,
        debounce=_GATHER_MS,
        step=step_ms,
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
                yield {path for _, path in changes}
    except ExceptionGroup as group:
        # `awatch` wraps an error that comes during the watch, and not one at its start.
        raise group.exceptions[0] from None
    finally:
        start.cancel()
