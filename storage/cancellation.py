"""Ending long work that is no longer wanted, also where it runs in a thread.

Work that can be given up runs in a `cancellable` block, and its loops call `check_cancelled`. They do so only before
anything is stored, or inside a write that is stored whole or not at all.
"""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar

from ..protocol.errors import Unavailable

# Work that takes less than this is always finished.
_GRACE_SECONDS = 1
_POLL_SECONDS = 0.1


class Cancelled(Exception):
    """The end of work that is given up. It is no `SessiondError`, which readers take for a fault in their input."""


class _Scope:
    """A `cancellable` block. Tasks and threads that it starts inherit it, and may outlast it."""

    def __init__(self, is_unwanted: Callable[[], bool]) -> None:
        self.is_unwanted = is_unwanted
        self.next_poll = time.monotonic() + _GRACE_SECONDS
        self.is_open = True


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)


@contextmanager
def cancellable(is_unwanted: Callable[[], bool], outcome: str) -> Generator[None]:
    """Give the block up once it is unwanted, and raise `Unavailable` with `outcome`. Any thread may be asking."""
    scope = _Scope(is_unwanted)
    token = _scope.set(scope)
    try:
        yield
    except Cancelled:
        raise Unavailable(outcome) from None
    finally:
        scope.is_open = False
        _scope.reset(token)


def check_cancelled() -> None:
    """Raise `Cancelled` if this work is no longer wanted. It is cheap enough to call for each line."""
    scope = _scope.get()
    if scope is None or not scope.is_open or time.monotonic() < scope.next_poll:
        return
    if scope.is_unwanted():
        raise Cancelled
    scope.next_poll = time.monotonic() + _POLL_SECONDS
