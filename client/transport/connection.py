"""A blocking connection to the daemon. It is on the CLI's fast path, so it imports nothing heavy."""

from __future__ import annotations

import json
import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...protocol.errors import BY_KIND, DaemonStopping, Invalid, SessiondError, Unavailable
from ...protocol.locations import Locations
from ...protocol.sockets import address, peer_uid
from .local_times import with_local_zone
from .timeouts import Deadline, Timeout

_READ_BYTES = 1 << 16
_BACKLOG_RETRY_SECONDS = 0.05


class NoDaemon(Unavailable):
    """The error when nothing listens at the socket, or a remote daemon cannot be reached. Nothing was carried out."""


class Disconnected(Unavailable):
    """The error when the daemon has gone away. A request that was under way may or may not have been carried out."""


def _to_json_value(value: Any) -> Any:
    """Convert what a caller may well pass and JSON does not know: a model, a date, a mapping or a path."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "isoformat"):
        if hasattr(value, "astimezone"):
            value = value.astimezone()
        return value.isoformat()
    if hasattr(value, "keys"):
        return dict(value)
    if hasattr(value, "__fspath__"):
        return os.path.abspath(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


_encode = json.JSONEncoder(ensure_ascii=False, default=_to_json_value).encode


def encode_request(value: Any) -> bytes:
    """Give a request as JSON. Half a surrogate pair goes as its escape, and the daemon replaces it."""
    return _encode(value).encode(errors="backslashreplace")


class Connection:
    """A JSON-RPC connection to the daemon, for one request at a time.

    The steps from `start_request` to `finish_request` never block, so that asyncio can use them too. They catch only
    the socket's own errors: any other, such as a `TimeoutError` from an alarm, is the caller's.
    """

    def __init__(self, stream: socket.socket, deadline: Deadline) -> None:
        """Take over a socket. The deadline's timeout holds for each call."""
        self.socket = stream
        self.socket.setblocking(False)
        self.timeout = deadline.timeout
        self._incoming = bytearray()
        # How much of that is known to have no newline.
        self._searched = 0
        # A request is under way, or was given up. Then the connection is of no use for another.
        self.is_busy = False
        # A program that has imported a faster parser anyway puts it here.
        self.loads: Callable[[bytearray], Any] = json.loads
        self.on_notification: Callable[[str, Any], None] = lambda _method, _params: None
        # Said after each refusal of a request as invalid, if the daemon is too old to know all of them.
        self.refusal_note = ""
        # If set, `call` gets a new socket from it when the daemon has hung up since the last request.
        self.reconnect: Callable[[Deadline], Connection] | None = None

    @staticmethod
    def open(path: Path, deadline: Deadline | None = None) -> Connection:
        """Connect to the socket at a path, within the deadline."""
        deadline = deadline or Timeout(Locations(path.parent, path, path.with_name("config.toml"))).start()
        connection = Connection(socket.socket(socket.AF_UNIX), deadline)
        try:
            connection._connect(path, deadline)
        except OSError as error:
            connection.close()
            if error.errno is None:
                raise
            if isinstance(error, FileNotFoundError | ConnectionRefusedError):
                raise NoDaemon(f"no daemon is listening at {path}") from None
            raise Unavailable(f"cannot connect to {path}: {error.strerror or error}") from None
        uid = peer_uid(connection.socket)
        if uid != os.geteuid():
            connection.close()
            raise Unavailable(f"the socket at {path} belongs to another user, uid {uid}")
        return connection

    def _connect(self, path: Path, deadline: Deadline) -> None:
        with address(path) as socket_address:
            while True:
                with suppress(BlockingIOError):
                    return self.socket.connect(socket_address)
                # The backlog is full, and nothing announces that there is room again.
                deadline.check()
                time.sleep(_BACKLOG_RETRY_SECONDS)

    def close(self) -> None:
        self.socket.close()

    def __del__(self) -> None:
        self.close()

    def hang_up(self) -> None:
        """End the connection and, unlike `close`, wake whoever waits on it. The socket closes when they drop it."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def is_alive(self) -> bool:
        """Tell whether an idle connection still has its daemon."""
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            if error.errno is None:
                raise
            return isinstance(error, BlockingIOError)
        return False

    def start_request(self, method: str, params: dict[str, Any]) -> bytes:
        """Mark the connection busy, and return the bytes to send."""
        if self.is_busy:
            raise Disconnected("an earlier request had no reply; `sessions status` shows whether the daemon is hung")
        try:
            request = self._request_bytes(method, with_local_zone(method, params))
        except (TypeError, ValueError, RecursionError) as error:
            raise Invalid(f"the parameters of {method} cannot be sent: {error}") from None
        self.is_busy = True
        return request

    def _request_bytes(self, method: str, params: dict[str, Any]) -> bytes:
        return encode_request({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + b"\n"

    def send_some(self, unsent: memoryview) -> memoryview:
        """Send as much as the socket has room for, and return the rest."""
        try:
            return unsent[self.socket.send(unsent) :]
        except BlockingIOError:
            return unsent
        except OSError as error:
            if error.errno is None:
                raise
            # The daemon has hung up, and may have said why.
            return unsent[:0]

    def receive_some(self) -> bool:
        """Keep the bytes that have come, and tell whether there were any."""
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return False
        except OSError as error:
            if error.errno is None:
                raise
            data = b""
        if not data:
            raise Disconnected("the daemon closed the connection; `sessions status` shows whether it runs")
        self._incoming += data
        return True

    def next_message(self) -> Any:
        """Return the next message, or None until a whole one has been received."""
        end = self._incoming.find(b"\n", self._searched)
        if end < 0:
            self._searched = len(self._incoming)
            return None
        line = self._incoming[:end]
        del self._incoming[: end + 1]
        self._searched = 0
        return self.loads(line)

    def finish_request(self, reply: Any) -> Any:
        """Mark the connection free, and return the reply's result or raise its error."""
        self.is_busy = False
        if error := reply.get("error"):
            if error.get("code") == DaemonStopping.code:
                raise Disconnected(error["message"])
            error_type = BY_KIND.get(error["data"]["kind"], SessiondError)
            note = f". {self.refusal_note}" if self.refusal_note and error_type is Invalid else ""
            raise error_type(error["message"] + note)
        return reply["result"]

    def _wait(self, event: int, deadline: Deadline) -> None:
        """Wait until the socket can be read, or written."""
        poller = select.poll()
        poller.register(self.socket, event)
        while not (deadline.remaining() and poller.poll(deadline.pause() * 1000)):
            deadline.check()

    def _receive(self, deadline: Deadline) -> Any:
        while (message := self.next_message()) is None:
            self._wait(select.POLLIN, deadline)
            self.receive_some()
        return message

    def call(self, method: str, /, **params: Any) -> Any:
        """Call a method and return its result. Notifications that come first go to `on_notification`."""
        deadline = self.timeout.start(method)
        if self.reconnect and not self.is_busy and not self.is_alive():
            with suppress(NoDaemon):
                successor = self.reconnect(deadline)
                # The dead socket closes with the other object.
                self.socket, successor.socket = successor.socket, self.socket
        return self.request(method, params, deadline)

    def request(self, method: str, params: dict[str, Any], deadline: Deadline, is_preliminary: bool = False) -> Any:
        """Do as `call` does, within a deadline that has begun already. A preliminary request is not the call's own."""
        unsent = memoryview(self.start_request(method, params))
        while unsent := self.send_some(unsent):
            deadline.was_sent |= is_whole_but_for(unsent) and not is_preliminary
            self._wait(select.POLLOUT, deadline)
        deadline.was_sent |= not is_preliminary
        while "method" in (message := self._receive(deadline)):
            self.on_notification(message["method"], message["params"])
        return self.finish_request(message)

    def next_notification(self) -> Any:
        """Wait for a notification, and return its parameters."""
        return self._receive(self.timeout.start())["params"]


def is_whole_but_for(unsent: memoryview) -> bool:
    """Tell whether the daemon would carry out a request that lacks this end. The last one needs no newline."""
    return len(unsent) == len(b"\n")


def connect_to_running(locations: Locations, deadline: Deadline | None = None) -> Connection:
    """Connect to the daemon that is running. Raises `NoDaemon` if none is."""
    deadline = deadline or Timeout(locations).start()
    try:
        return Connection.open(locations.socket, deadline)
    except NoDaemon:
        if not locations.fallback_socket.exists():
            raise
        return Connection.open(locations.fallback_socket, deadline)
