"""Giving memory back to the system once a burst of work is over."""

import ctypes
import gc
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from .scheduler import Scheduler

_QUIET_SECONDS = 10
# With more processor time than this in those, work is going on in the background, such as a rebuild.
_MOST_QUIET_WORK_SECONDS = 0.5
_M_ARENA_MAX = -8


def tune() -> None:
    """Set up the allocator and the garbage collector. Call it after the imports."""
    # With an arena for each thread, most of what is freed could not be given back.
    _call_glibc("mallopt", _M_ARENA_MAX, 2)
    gc.freeze()
    # Nearly all that a request makes is freed by its count, so looking for cycles often is wasted.
    # A collection holds up every thread. These keep the young generations small, and leave all but a rare full
    # collection to `HeapTrimmer`, since one would go through each value of a large request.
    gc.set_threshold(10_000, 1, 1000)


class HeapTrimmer:
    """A timer that trims the heap when the daemon has been quiet for a while."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._releases: list[Callable[[], Awaitable[None]]] = []
        self._is_scheduled = False
        self._was_active = False
        self._processor_seconds = 0.0

    def before_trim(self, release: Callable[[], Awaitable[None]]) -> None:
        """Have this called first. It frees what is quick to get back."""
        self._releases.append(release)

    def note_activity(self) -> None:
        """It is called for every request, so mostly it only sets a flag."""
        if self._is_scheduled:
            self._was_active = True
        else:
            self._schedule()

    def _schedule(self) -> None:
        self._is_scheduled = True
        self._was_active = False
        self._processor_seconds = time.process_time()
        self._scheduler.after("trim the heap", _QUIET_SECONDS, self._trim_if_quiet)

    async def _trim_if_quiet(self) -> None:
        if self._was_active or time.process_time() - self._processor_seconds > _MOST_QUIET_WORK_SECONDS:
            self._schedule()
            return
        self._is_scheduled = False
        for release in self._releases:
            await release()
        gc.collect()
        _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            getattr(ctypes.CDLL(None), name)(*arguments)
