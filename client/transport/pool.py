"""A client's idle connections, and its rules for trying again."""

import os
import threading
import time
from contextlib import suppress
from typing import Any

import msgspec

from ...protocol.errors import Invalid
from ...protocol.methods.registry import METHODS
from .. import late_modules as late_modules
from ..replies import reply_params
from .address import Address, Server
from .autostart import connect_or_start, connect_to_current
from .connection import Connection, Disconnected, NoDaemon
from .timeouts import Deadline, Timeout

_MAX_IDLE = 8
# With no sign that a daemon ever ran, none is likely to be restarting.
_FIRST_PATIENCE_SECONDS = 1
RETRY_SECONDS = 0.05


def _new_idempotency_key() -> str:
    """It begins with the time, since a key that sorts after a session's others is cheap to look up and to index."""
    return f"{time.time_ns() // 1000:x}{os.urandom(6).hex()}"


class Pool:
    """A client's connections to one store's daemon. Threads may share it."""

    def __init__(self, address: Address, patience: float, timeout: float | None) -> None:
        # A list's `pop` and `append` are atomic, so this needs no lock.
        self._idle: list[Connection] = []
        self.address = address
        self.timeout = Timeout(address, timeout)
        self._patience = patience
        self._pid = os.getpid()
        self._connect_lock = threading.Lock()
        self._has_connected = False
        self.may_start_daemon = True

    def take_idle(self) -> Connection | None:
        """Take a connection that is idle and still has its daemon, if there is one."""
        if self._pid != os.getpid():
            # A forked child must not talk over its parent's connections.
            self._pid = os.getpid()
            self._connect_lock = threading.Lock()
            self.timeout = Timeout(self.address, self.timeout.seconds)
            self.close()
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.is_alive():
                return connection
            connection.close()

    def open(self, deadline: Deadline | None = None) -> Connection:
        """Open a new connection. It blocks."""
        deadline = deadline or self.timeout.start()
        if isinstance(self.address, Server):
            connection = connect_to_current(self.address, deadline)
        else:
            connection = self._open_local(deadline)
        self._has_connected = True
        connection.loads = msgspec.json.decode
        return connection

    def _open_local(self, deadline: Deadline) -> Connection:
        """Open one connection at a time, so that many threads start one daemon."""
        open_connection = connect_or_start if self.may_start_daemon else connect_to_current
        lock = self._connect_lock
        while not lock.acquire(timeout=deadline.pause()):
            deadline.check()
        try:
            return open_connection(self.address, deadline)
        finally:
            lock.release()

    def open_with_retries(self) -> Connection:
        """Open a new connection, and wait for a daemon that has gone away."""
        deadline = self.timeout.start()
        patience_end = time.monotonic() + self.patience()
        while time.monotonic() < patience_end and deadline.remaining():
            with suppress(NoDaemon):
                return self.open(deadline)
            time.sleep(RETRY_SECONDS)
        return self.open(deadline)

    def call(self, method: str, /, **params: Any) -> Any:
        """Call a method, and try again if the daemon goes away. It blocks."""
        attempts = Attempts(self, method, params)
        while True:
            try:
                connection = self.take_idle() or self.open(attempts.deadline)
                try:
                    return connection.request(method, params, attempts.deadline)
                finally:
                    self.release(connection)
            except (NoDaemon, Disconnected) as error:
                attempts.raise_unless_retryable(error)
            time.sleep(RETRY_SECONDS)

    def release(self, connection: Connection) -> None:
        """Keep a connection for another call, or close it if it is unusable or there are enough."""
        if len(self._idle) < _MAX_IDLE and not connection.is_busy:
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def __del__(self) -> None:
        self.close()

    def patience(self) -> float:
        """Return for how many seconds to wait for a daemon that has gone away."""
        return self._patience if self._has_connected else min(self._patience, _FIRST_PATIENCE_SECONDS)


class Attempts:
    """The attempts at one call, which decide whether to make another.

    It adds an idempotency key, `once`, to a write's `params`. By that the daemon knows the write if it comes again.
    """

    def __init__(self, pool: Pool, method_name: str, params: dict[str, Any]) -> None:
        method = METHODS.get(method_name)
        if method and method.own_connection:
            raise Invalid(f"{method_name} needs a connection of its own; use subscribe() or attach()")
        if method and method.name == "session.append":
            params.update(reply_params(params))
        if method and "once" in method.params.__struct_fields__ and params.get("once") is None:
            params["once"] = _new_idempotency_key()
        self._pool = pool
        self._is_repeatable = method is not None and method.repeatable
        self.deadline = pool.timeout.start(method_name)
        self._patience_end: float | None = None
        self._was_sent = False

    def raise_unless_retryable(self, error: NoDaemon | Disconnected) -> None:
        """Take note of a failed attempt, and raise unless the call is to be made again."""
        if isinstance(error, Disconnected):
            self._was_sent = True
        if self._patience_end is None:
            self._patience_end = time.monotonic() + self._pool.patience()
        is_safe_to_send = self._is_repeatable or not self._was_sent
        if is_safe_to_send and time.monotonic() < self._patience_end:
            if not self.deadline.remaining():
                raise self.deadline.error() from None
            return
        if self._was_sent:
            raise Disconnected(f"the request may or may not have been carried out: {error}") from None
        raise error
