"""One HTTP connection to a server. httpx is imported on first use, since most clients are local."""

from __future__ import annotations

import socket
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ....protocol import VERSION
from ....protocol.errors import Invalid, SessiondError, Unavailable
from ..address import Server
from ..connection import Disconnected, NoDaemon
from . import responses, security

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 10
# The server sends a comment every 15 seconds, so a stream that is silent for this long is lost.
_SILENT_STREAM_SECONDS = 45
# A call may take any time, so it is TCP that notices a machine which has vanished: after about a minute.
_KEEPALIVE_OPTIONS = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_EVENT_PREFIX = b"data: "


class Channel:
    """An HTTP connection, which is opened again when need be. One thread uses it, and any other may `cut` it.

    It follows no redirect, so the token goes to the given server alone.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._client: httpx.Client | None = None
        self._socket: socket.socket | None = None
        self._is_cut = False
        # A socket must not be closed while it is cut, or another's might have its descriptor by then.
        self._closing_lock = threading.RLock()

    def call(self, method: str, params: bytes) -> bytes:
        """Call a method, and return its result as one line of JSON."""
        with self._post(method, params, "application/json", read_seconds=None) as response:
            return responses.result_of(self._server, response.read())

    def subscribe(self, params: bytes) -> Iterator[bytes]:
        """Yield the result of `events.subscribe` and then each notification. It ends only by raising."""
        with closing(self), self._post("subscription", params, "text/event-stream", _SILENT_STREAM_SECONDS) as response:
            for line in _lines(response.iter_bytes()):
                if line.startswith(b"event: refused"):
                    break
                if line.startswith(_EVENT_PREFIX):
                    yield line.removeprefix(_EVENT_PREFIX)
        raise Disconnected(f"{self._server.url} ended the subscription")

    def cut(self) -> None:
        """End the request that is under way, and allow no other."""
        self._is_cut = True
        with self._closing_lock, suppress(OSError):
            connected, self._socket = self._socket, None
            if connected:
                # A TLS socket's own `shutdown` would turn encryption off under a thread that is still sending.
                socket.socket.shutdown(connected, socket.SHUT_RDWR)

    def close(self) -> None:
        with self._closing_lock:
            if self._client:
                self._client.close()

    @contextmanager
    def _post(self, route: str, body: bytes, media_type: str, read_seconds: float | None) -> Generator[httpx.Response]:
        """Send a request, and give the response if it is a success of that media type."""
        import httpx

        try:
            self._client = self._client or self._new_client()
            with self._client.stream(
                "POST",
                f"{self._server.url}/api/{route}",
                content=body,
                headers={"Accept": media_type},
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS, read=read_seconds),
                extensions={"trace": self._on_step},
            ) as response:
                responses.check(self._server, response, media_type)
                yield response
        except (httpx.InvalidURL, UnicodeError):
            raise Invalid(f"{self._server.url} is not a valid address") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._not_connected(error) from None
        except httpx.RequestError as error:
            raise Disconnected(f"the connection to {self._server.url} was lost: {self._cause(error)}") from None

    def _new_client(self) -> httpx.Client:
        import httpx

        headers = {
            "Authorization": f"Bearer {self._server.token}",
            "Content-Type": "application/json",
            "User-Agent": f"sessiond/{VERSION}",
        }
        return httpx.Client(
            headers=headers,
            verify=security.tls_context() if security.is_encrypted(self._server) else False,
            trust_env=security.may_use_proxy(self._server),
            follow_redirects=False,
        )

    def _on_step(self, step: str, details: dict[str, Any]) -> None:
        """httpx calls this before and after each step of a request. It is how the socket can be had."""
        if step.endswith(".connect_tcp.complete"):
            connected: socket.socket = details["return_value"].get_extra_info("socket")
            self._socket = connected
            self._prepare(connected)
        elif step.endswith(".start_tls.complete"):
            self._socket = details["return_value"].get_extra_info("socket")
        elif step.endswith(".send_request_headers.started") and self._is_cut:
            raise Disconnected("the connection was closed")

    def _prepare(self, connected: socket.socket) -> None:
        """Check a new socket before anything is sent over it, and have TCP watch it."""
        try:
            security.check_peer(self._server, connected.getpeername()[0])
        except OSError as error:
            connected.close()
            raise self._not_connected(error) from None
        except Invalid:
            connected.close()
            raise
        with suppress(OSError):
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEPALIVE_OPTIONS.items():
                if hasattr(socket, name):
                    connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _not_connected(self, error: Exception) -> SessiondError:
        """Make the error for a request of which nothing was sent. A bad certificate is not worth trying again."""
        message = f"cannot connect to {self._server.url}: {self._cause(error)}"
        if "CERTIFICATE_VERIFY_FAILED" in message:
            return Unavailable(f"{message}; to trust an authority of your own, name its file in SSL_CERT_FILE")
        return NoDaemon(message)

    def _cause(self, error: Exception) -> str:
        return responses.without_token(self._server, str(error) or type(error).__name__)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield whole lines. httpx's own `iter_lines` also splits at U+2028 and the like, which a message may hold."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*unfinished, end])
            unfinished.clear()
        unfinished.append(rest)
