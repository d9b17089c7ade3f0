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
from .transport.connection import Connection, reach
from .transport.pool import Pool

log = logging.getLogger(__name__)
# How soon it attaches again after the daemon has restarted.
_LOOK_SECONDS = 0.5


class Attachment:
    """`Session.attach` makes it. Set `task`, `last_tool` and `state` (any JSON) as the work goes on.

    They begin as the last checkpoint has them.
    """

    def __init__(self, pool: Pool, name: str, every: float) -> None:
        if not every > 0:
            raise Invalid("every: expected a number of seconds above 0")
        self.task: str | None = None
        self.last_tool: str | None = None
        self.state: Any = None
        self._pool, self._name, self._every = pool, name, every
        self._connection: Connection | None = None
        self._has_saved = False
        self._saving, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="sessiond attachment", daemon=True)

    def _save(self) -> None:
        """The daemon writes nothing if it is the same as the last. A session that has not begun has none."""
        with self._saving, suppress(NotFound):
            if self._has_saved or self.task or self.last_tool or self.state is not None:
                fields = {"task": self.task or None, "last_tool": self.last_tool or None, "state": self.state}
                self._pool.call("session.checkpoint", session=self._name, **fields)
                self._has_saved = True

    def _attach(self, connection: Connection) -> None:
        connection.call("session.attach", session=self._name)
        self._connection = connection

    def _watch(self) -> None:
        due = time.monotonic() + self._every
        while not self._ended.wait(min(_LOOK_SECONDS, self._every)):
            if not (self._connection and self._connection.is_sound()):
                with suppress(Unavailable):
                    self._attach(reach(self._pool.locations))
            if time.monotonic() >= due:
                due = time.monotonic() + self._every
                try:
                    self._save()
                # A `RuntimeError` is of a state that was being changed as it was read.
                except (SessiondError, RuntimeError) as error:
                    log.warning("no checkpoint of %s was saved: %s", self._name, error)

    def __enter__(self) -> Self:
        with suppress(NotFound):
            for last in self._pool.call("session.checkpoints", session=self._name, limit=1)["checkpoints"]:
                self.task, self.last_tool, self.state = last["task"], last["last_tool"], last["state"]
                self._has_saved = True
        self._attach(self._pool.open_patiently())
        _ENTERED.add(self)
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        if self not in _ENTERED:
            return
        _ENTERED.discard(self)
        self._ended.set()
        self._thread.join()
        try:
            self._save()
        except SessiondError as failure:
            # It must not hide why the block ended.
            if kind is None:
                raise
            log.warning("no checkpoint of %s was saved: %s", self._name, failure)
        finally:
            is_exit = isinstance(error, SystemExit) and not error.code
            self._detach(None if kind is None or is_exit else f"its client raised {kind.__name__}")

    def _detach(self, interruption: str | None) -> None:
        with suppress(SessiondError):
            if interruption:
                self._pool.call("session.interrupt", session=self._name, note=interruption)
            if self._connection:
                self._connection.call("session.detach", session=self._name)
        self._let_go()

    def _let_go(self) -> None:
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

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        await asyncio.to_thread(self.__exit__, kind, error, None)


_ENTERED: WeakSet[Attachment] = WeakSet()


def _disown() -> None:
    """A forked child that kept the connection open would hide its parent's death."""
    while _ENTERED:
        _ENTERED.pop()._let_go()  # pyright: ignore[reportPrivateUsage]


os.register_at_fork(after_in_child=_disown)
