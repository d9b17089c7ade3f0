"""A program's hold on a session: its working state is saved in the background, and its death is noticed."""

import asyncio
import logging
import os
import threading
import time
from contextlib import suppress
from typing import Any, Self
from weakref import WeakSet

from ..protocol.errors import Invalid, NotFound, SessiondError, Unavailable
from .transport.address import Server
from .transport.connection import Connection, connect_to_running
from .transport.pool import Pool

log = logging.getLogger(__name__)
# How soon it attaches again after the daemon has restarted.
_CHECK_SECONDS = 0.5


class Attachment:
    """A program's hold on a session, which `Session.attach` makes.

    Set `task`, `last_tool` and `state` (any JSON) as the work goes on. They begin as the last checkpoint has them.

    A remote daemon does not notice the program's death, since over a network that looks like any lost connection.
    """

    def __init__(self, pool: Pool, name: str, every: float) -> None:
        if not every > 0:
            raise Invalid("every: expected a number of seconds above 0")
        self.task: str | None = None
        self.last_tool: str | None = None
        self.state: Any = None
        self._pool = pool
        self._name = name
        self._interval = every
        self._connection: Connection | None = None
        self._has_checkpoint = False
        self._save_lock = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run_in_background, name="sessiond attachment", daemon=True)

    def _load_checkpoint(self) -> None:
        try:
            checkpoints = self._pool.call("session.checkpoints", session=self._name, limit=1)["checkpoints"]
        except NotFound:
            return
        if checkpoints:
            latest = checkpoints[0]
            self.task = latest["task"]
            self.last_tool = latest["last_tool"]
            self.state = latest["state"]
            self._has_checkpoint = True

    def _save_checkpoint(self) -> None:
        """Save the working state, if the session has begun. The daemon writes nothing if it is unchanged."""
        with self._save_lock, suppress(NotFound):
            if self._has_checkpoint or self.task or self.last_tool or self.state is not None:
                fields = {"task": self.task or None, "last_tool": self.last_tool or None, "state": self.state}
                self._pool.call("session.checkpoint", session=self._name, **fields)
                self._has_checkpoint = True

    def _attach(self, connection: Connection) -> None:
        connection.call("session.attach", session=self._name)
        self._connection = connection

    def _attach_if_lost(self) -> None:
        address = self._pool.address
        if isinstance(address, Server) or (self._connection and self._connection.is_alive()):
            return
        with suppress(Unavailable):
            self._attach(connect_to_running(address, self._pool.timeout.start()))

    def _run_in_background(self) -> None:
        """Attach again after each restart of the daemon, and save checkpoints, until the block ends."""
        next_save = time.monotonic() + self._interval
        while not self._ended.wait(min(_CHECK_SECONDS, self._interval)):
            self._attach_if_lost()
            if time.monotonic() >= next_save:
                next_save = time.monotonic() + self._interval
                try:
                    self._save_checkpoint()
                # A `RuntimeError` means that the state was being changed as it was read.
                except (SessiondError, RuntimeError) as error:
                    log.warning("no checkpoint of %s was saved: %s", self._name, error)

    def __enter__(self) -> Self:
        self._load_checkpoint()
        if not isinstance(self._pool.address, Server):
            self._attach(self._pool.open_with_retries())
        _ENTERED.add(self)
        self._thread.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        if self not in _ENTERED:
            return
        _ENTERED.discard(self)
        self._ended.set()
        self._thread.join()
        try:
            self._save_checkpoint()
        except SessiondError as save_error:
            # It must not hide why the block ended.
            if error_type is None:
                raise
            log.warning("no checkpoint of %s was saved: %s", self._name, save_error)
        finally:
            is_clean_exit = isinstance(error, SystemExit) and not error.code
            if error_type is None or is_clean_exit:
                self._detach(interruption=None)
            else:
                self._detach(interruption=f"its client raised {error_type.__name__}")

    def _detach(self, interruption: str | None) -> None:
        """Detach from the session, and first interrupt it if there is a note of why."""
        try:
            with suppress(SessiondError):
                if interruption:
                    self._pool.call("session.interrupt", session=self._name, note=interruption)
                if self._connection:
                    self._connection.call("session.detach", session=self._name)
        finally:
            self._close_connection()

    def _close_connection(self) -> None:
        if self._connection:
            self._connection.close()

    async def __aenter__(self) -> Self:
        entering = asyncio.ensure_future(asyncio.to_thread(self.__enter__))
        try:
            return await asyncio.shield(entering)
        except asyncio.CancelledError:
            await entering
            await self.__aexit__(None, None, None)
            raise

    async def __aexit__(self, error_type: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        await asyncio.to_thread(self.__exit__, error_type, error, None)


_ENTERED: WeakSet[Attachment] = WeakSet()


def _close_inherited_connections() -> None:
    """Close a forked child's copies of the connections. Kept open, they would hide its parent's death."""
    while _ENTERED:
        _ENTERED.pop()._close_connection()  # pyright: ignore[reportPrivateUsage]


os.register_at_fork(after_in_child=_close_inherited_connections)
