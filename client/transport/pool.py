"""A client's idle connections, and its rules for trying again."""

import os
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...protocol.errors import Invalid
from ...protocol.locations import Locations, locate
from ...protocol.methods.registry import METHODS
from .autostart import connect
from .connection import Connection, Disconnected, NoDaemon, reach

_IDLE = 8
# With no sign that a daemon ever ran, none is likely to be restarting.
_FIRST_PATIENCE_SECONDS = 1
PAUSE_SECONDS = 0.05


class Pool:
    def __init__(self, home: str | os.PathLike[str] | None, profile: str | None, patience: float) -> None:
        chosen = dict(os.environ) if home is None else {"SESSIOND_HOME": str(Path(home))}
        self.locations: Locations = locate(chosen | ({} if profile is None else {"SESSIOND_PROFILE": profile}))
        self._patience = patience
        self._idle: list[Connection] = []
        self._pid = os.getpid()
        self._connecting = threading.Lock()
        self._has_connected = False
        self.may_start_daemon = True

    def idle(self) -> Connection | None:
        """A list's `pop` and `append` are atomic, so this needs no lock."""
        if self._pid != os.getpid():
            # A forked child must not talk over its parent's connections.
            self._pid, self._connecting = os.getpid(), threading.Lock()
            self.close()
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.is_sound():
                return connection
            connection.close()

    def open(self) -> Connection:
        """It blocks. One at a time, so that many threads start one daemon."""
        with self._connecting:
            connection = (connect if self.may_start_daemon else reach)(self.locations)
        self._has_connected, connection.loads = True, msgspec.json.decode
        return connection

    def open_patiently(self) -> Connection:
        deadline = time.monotonic() + self.patience()
        while time.monotonic() < deadline:
            with suppress(NoDaemon):
                return self.open()
            time.sleep(PAUSE_SECONDS)
        return self.open()

    def call(self, method: str, /, **params: Any) -> Any:
        """It blocks."""
        attempts = Attempts(self, method, params)
        while True:
            try:
                connection = self.idle() or self.open()
                try:
                    return connection.call(method, **params)
                finally:
                    self.give_back(connection)
            except (NoDaemon, Disconnected) as error:
                attempts.failed(error)
            time.sleep(PAUSE_SECONDS)

    def give_back(self, connection: Connection) -> None:
        if len(self._idle) < _IDLE and not connection.is_busy:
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
        return self._patience if self._has_connected else min(self._patience, _FIRST_PATIENCE_SECONDS)


class Attempts:
    """Of one call. A write carries a token, by which the daemon knows it if it comes again."""

    def __init__(self, pool: Pool, method: str, params: dict[str, Any]) -> None:
        self._pool, self._method = pool, METHODS.get(method)
        if self._method and self._method.own_connection:
            raise Invalid(f"{method} needs a connection of its own; use subscribe() or attach()")
        self._deadline: float | None = None
        self._was_sent = False
        if self._method and "once" in self._method.params.__struct_fields__ and params.get("once") is None:
            params["once"] = secrets.token_urlsafe(12)

    def failed(self, error: NoDaemon | Disconnected) -> None:
        """Raises, unless the call is to be made again."""
        self._was_sent |= isinstance(error, Disconnected)
        self._deadline = self._deadline or time.monotonic() + self._pool.patience()
        if (self._was_sent and not (self._method and self._method.repeatable)) or time.monotonic() >= self._deadline:
            if self._was_sent:
                raise Disconnected(f"the request may or may not have been carried out: {error}") from None
            raise error
