"""Letting work that a caller waits for go before work in the background. Threads share one interpreter equally."""

import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Priority:
    """A count of the urgent work that is under way, for which other threads pause."""

    def __init__(self) -> None:
        self._urgent = 0
        self._changed = threading.Condition()

    @contextmanager
    def urgent(self) -> Generator[None]:
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def giving_way(self, items: Iterable[T], most_seconds: float) -> Iterator[T]:
        """The items, with a pause before each while there is urgent work. The pauses take at most so long in all."""
        for item in items:
            if self._urgent and most_seconds > 0:
                start = time.perf_counter()
                with self._changed:
                    self._changed.wait_for(lambda: not self._urgent, most_seconds)
                most_seconds -= time.perf_counter() - start
            yield item
