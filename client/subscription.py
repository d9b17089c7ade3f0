"""A blocking subscription, for `Client` and `sessions tail`. It imports nothing heavy."""

import time
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from . import steps
from .feeds import Feed
from .transport.autostart import connect_to_current
from .transport.connection import Connection, Disconnected, NoDaemon
from .transport.timeouts import Timeout

T = TypeVar("T")
RECONNECT_SECONDS = 0.2


class Subscription(Generic[T]):
    """An iterator that waits for each next item, until it is closed. Another thread may close it.

    It raises `TimedOut` if the daemon is hung, and can then be iterated again with nothing missed.
    """

    def __init__(self, timeout: Timeout, feed: Feed, on_disconnect: Callable[[], None] = lambda: None) -> None:
        self._timeout = timeout.for_stream()
        self._feed = feed
        self._on_disconnect = on_disconnect
        self._is_closed = False
        self._connection: Connection | None = None

    def begin(self, connection: Connection) -> Self:
        """Subscribe over this connection, which the subscription then owns."""
        self._connection = connection
        # A new socket would have no subscription.
        connection.reconnect = None
        connection.on_notification = self._feed.announced
        try:
            steps.run(self._feed.attach(), connection.call)
        except BaseException:
            self._drop()
            raise
        connection.timeout = self._timeout
        return self

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.hang_up()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        while not (self._is_closed or self._feed.ready):
            try:
                self._advance()
            except NoDaemon:
                self._drop()
            except Disconnected:
                self._drop()
                self._on_disconnect()
        if self._is_closed:
            self._drop()
            raise StopIteration
        return self._feed.ready.popleft()

    def _advance(self) -> None:
        """Reconnect, read what was missed, or wait for a notification: whichever is due."""
        connection = self._connection
        if connection is None or connection.is_busy:
            # A connection is busy if it was interrupted, or timed out, in the middle of a call.
            # Reconnecting starts no daemon: without one, there is nothing new.
            self._drop()
            time.sleep(RECONNECT_SECONDS)
            self.begin(connect_to_current(self._timeout.address, self._timeout.start()))
        elif self._feed.is_behind:
            steps.run(self._feed.catch_up(), connection.call)
        else:
            self._feed.announced("event", connection.next_notification())

    def close(self) -> None:
        self._is_closed = True
        self._drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
