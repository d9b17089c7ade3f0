"""A blocking connection to the daemon. It is on the CLI's fast path, so it imports nothing heavy."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..protocol.errors import BY_KIND, SessiondError, Unavailable
from ..protocol.locations import Locations, locate
from ..protocol.sockets import address, peer_uid

Notification = Callable[[str, Any], None]


class NoDaemon(Unavailable):
    """Nothing listens at the socket."""


class Disconnected(Unavailable):
    """The daemon went away. A request that was under way may or may not have been carried out."""


class Connection:
    def __init__(self, path: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            with address(path) as short:
                self._socket.connect(short)
        except OSError as error:
            self._socket.close()
            if isinstance(error, FileNotFoundError | ConnectionRefusedError):
                raise NoDaemon(f"no daemon is listening at {path}") from None
            raise Unavailable(f"cannot connect to {path}: {error.strerror or error}") from None
        if (uid := peer_uid(self._socket)) != os.geteuid():
            self._socket.close()
            raise Unavailable(f"the socket at {path} belongs to another user, uid {uid}")
        self._incoming = self._socket.makefile("rb")
        self.on_notification: Notification = lambda _method, _params: None

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def _receive(self) -> Any:
        try:
            line = self._incoming.readline()
        except OSError:
            line = b""
        if not line.endswith(b"\n"):
            raise Disconnected("the daemon closed the connection; `sessions status` shows whether it runs")
        return json.loads(line)

    def call(self, method: str, /, **params: Any) -> Any:
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, ensure_ascii=False)
        try:
            # Half a surrogate pair goes as its escape, and the daemon replaces it.
            self._socket.sendall(request.encode(errors="backslashreplace") + b"\n")
        except OSError as error:
            raise Disconnected(f"the daemon closed the connection: {error.strerror}") from None
        while "method" in (reply := self._receive()):
            self.on_notification(reply["method"], reply["params"])
        if error := reply.get("error"):
            raise BY_KIND.get(error["data"]["kind"], SessiondError)(error["message"])
        return reply["result"]

    def notifications(self) -> Iterator[Any]:
        """The parameters of each, until the daemon goes away."""
        while True:
            yield self._receive()["params"]


def reach(locations: Locations) -> Connection:
    """The daemon that is running. Raises `NoDaemon` if none is."""
    try:
        return Connection(locations.socket)
    except NoDaemon:
        if not locations.spare_socket.exists():
            raise
        return Connection(locations.spare_socket)


def connect(locations: Locations | None = None) -> Connection:
    """If there is no daemon, start one, unless `autostart` is off."""
    locations = locations or locate()
    try:
        return reach(locations)
    except NoDaemon:
        from .autostart import start_daemon

        return start_daemon(locations)
