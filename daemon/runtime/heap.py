"""Giving memory back to the system once a spell of work is over."""

import asyncio
import ctypes
import gc
import sys
from contextlib import suppress

_QUIET_SECONDS = 10
_M_ARENA_MAX = -8


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            getattr(ctypes.CDLL(None), name)(*arguments)


def set_up() -> None:
    """After the imports. With an arena for each thread, most of what is freed could not be given back."""
    _glibc("mallopt", _M_ARENA_MAX, 2)
    gc.freeze()
    # Nearly all that a request makes is freed by its count, so looking for cycles often is wasted.
    gc.set_threshold(20_000)


class Tidier:
    def __init__(self) -> None:
        self._is_waiting = self._was_stirred = False

    def stir(self, *_: object) -> None:
        self._was_stirred = True
        if not self._is_waiting:
            self._look()

    def _look(self) -> None:
        self._is_waiting, self._was_stirred = self._was_stirred, False
        if self._is_waiting:
            asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._look)
        else:
            gc.collect()
            _glibc("malloc_trim", 0)
