"""A connection to a remote daemon, which is used as one to the socket is."""

import re
import socket
from typing import Any

from ....protocol import VERSION
from ....protocol.errors import Invalid, NotFound, TooLarge, Unavailable
from ....protocol.limits import MIB, REQUEST_BYTES
from ....protocol.methods.registry import METHODS
from ..address import Server
from ..connection import Connection, Disconnected, NoDaemon, encode_request
from ..timeouts import Deadline
from ..versions import is_older
from .relay import Relay, request_line

# A name becomes part of an address. One that this client does not know may be a newer daemon's.
_METHOD_NAME = re.compile(r"\w+(\.\w+)*", re.ASCII)


class RemoteConnection(Connection):
    """A connection whose other end is a `Relay` in this process. Nothing goes over the network until a request does."""

    def __init__(self, server: Server, deadline: Deadline) -> None:
        ours, theirs = socket.socketpair()
        self._relay = Relay(server, theirs)
        self._server = server
        super().__init__(ours, deadline)
        self._relay.start()

    def _request_bytes(self, method: str, params: dict[str, Any]) -> bytes:
        if not _METHOD_NAME.fullmatch(method):
            raise Invalid(f"method: there is no {method[:80]!r}")
        if method in METHODS and METHODS[method].local:
            raise Invalid(f"{method} takes a path or acts on the host, so call it on the machine of {self._server.url}")
        body = encode_request(params)
        if len(body) > REQUEST_BYTES:
            # The server would hang up in the middle of it, which looks like a reason to send it again.
            raise TooLarge(f"a request may hold {REQUEST_BYTES // MIB} MiB; send fewer messages at a time")
        return request_line(method, body)

    def receive_some(self) -> bool:
        try:
            return super().receive_some()
        except Disconnected as error:
            raise self._relay.failure or error from None

    def hang_up(self) -> None:
        super().hang_up()
        self._relay.stop()

    def close(self) -> None:
        self._relay.stop()
        super().close()


def connect_to_server(server: Server, deadline: Deadline) -> RemoteConnection:
    """Connect, and see that a daemon answers and takes the token. Raises `NoDaemon` if none does for now."""
    connection = RemoteConnection(server, deadline)
    try:
        version = _ask_version(connection, server, deadline)
    except BaseException:
        connection.close()
        raise
    if is_older(version):
        connection.refusal_note = f"The daemon at {server.url} is {version}, older than this client, {VERSION}"
    return connection


def _ask_version(connection: RemoteConnection, server: Server, deadline: Deadline) -> str:
    try:
        return connection.request("daemon.version", {}, deadline, is_preliminary=True)["version"]
    except Disconnected as error:
        # Nothing of the caller's has been sent.
        raise NoDaemon(str(error)) from None
    except (NotFound, Invalid, KeyError, TypeError):
        has_no_reply = connection.is_busy
        if has_no_reply:
            raise
        raise Unavailable(
            f"{server.url} is not the address of sessiond 0.2.0 or later; give that of its dashboard, with no /api"
        ) from None
