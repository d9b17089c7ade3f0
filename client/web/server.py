"""Runs `sessions web`: chooses the port and the token, opens the browser, and serves."""

import asyncio
import errno
import html
import ipaddress
import os
import re
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import uvicorn

from ...protocol.errors import Invalid, Unavailable
from ...protocol.locations import locate
from ..transport.autostart import connect
from . import app
from .auth import AuthMiddleware
from .child_daemon import ChildDaemon

TOKEN_VARIABLE = "SESSIOND_WEB_TOKEN"
_PORTS_TRIED = 20
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
# For so long after a signal to stop, the requests under way may go on.
_DRAIN_SECONDS = 20
# Longer than a proxy keeps an idle connection, or it might send a request over one that is just being closed.
_KEEP_ALIVE_SECONDS = 75


def serve(
    host: str,
    port: int,
    try_next_ports: bool,
    allowed_hosts: Sequence[str],
    open_browser: bool,
    with_daemon: bool,
    announce: Callable[[str, bool], None],
) -> None:
    """Serve the dashboard and the API until a signal stops it.

    Args:
        try_next_ports: If `port` is in use, try those after it.
        allowed_hosts: More host names to answer to.
        with_daemon: Run the daemon as a child, and end if it does.
        announce: Is given the link, and whether only this machine can reach it.
    """
    family, address = _resolve(host)
    is_loopback = ipaddress.ip_address(address).is_loopback
    set_token = _token_from_environment(host, is_loopback, with_daemon)
    token = set_token or secrets.token_urlsafe(24)
    port_count = _PORTS_TRIED if try_next_ports else 1
    with ExitStack() as stack:
        daemon = stack.enter_context(_daemon(is_child=with_daemon))
        listener = stack.enter_context(_listen(family, address, range(port, port + port_count)))
        port = listener.getsockname()[1]
        hosts = [*_LOOPBACK_NAMES, host, address, *allowed_hosts]
        if not is_loopback:
            hosts.append(socket.gethostname())
        stopping = asyncio.Event()
        application = AuthMiddleware(app.build(stopping), token, hosts, any_address=not is_loopback, port=port)
        server = _Server(application, stopping, daemon)

        link = f"http://{_host_in_link(address)}:{port}/"
        login_link = f"{link}?token={quote(token, safe='')}"
        # A token that was set outlasts this run, and output ends up in logs.
        announce(link if set_token else login_link, is_loopback)
        if open_browser:
            stack.enter_context(_open_browser(login_link))
        server.run([listener])


@contextmanager
def _daemon(is_child: bool) -> Generator[ChildDaemon | None]:
    """See that this machine's daemon runs. A child is stopped after the block, and any other is left."""
    if is_child:
        with ChildDaemon(locate()) as child:
            signal.signal(signal.SIGHUP, lambda _signal, _frame: child.reload())
            yield child
    else:
        connect(locate()).close()
        yield None


class _Server(uvicorn.Server):
    """A uvicorn server that sets `stopping` when it begins to shut down, so that open streams end."""

    def __init__(self, application: AuthMiddleware, stopping: asyncio.Event, daemon: ChildDaemon | None) -> None:
        config = uvicorn.Config(
            application,
            log_level="warning",
            # An access log would hold the token, and what was searched for.
            access_log=False,
            lifespan="off",
            # It refuses a request whose address and headers are over 64 KiB.
            http="h11",
            h11_max_incomplete_event_size=1 << 16,
            ws="none",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)
        self._stopping = stopping
        self._daemon = daemon

    async def on_tick(self, counter: int) -> bool:
        """Tell whether to shut down. uvicorn asks ten times a second."""
        has_lost_daemon = self._daemon is not None and self._daemon.has_exited()
        return has_lost_daemon or await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    """Return the family and address to listen on, IPv4 if the host has it."""
    try:
        entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise Invalid(f"--host: cannot find {host!r}: {error}") from None
    addresses = [(family, str(address)) for family, _type, _protocol, _name, (address, *_) in entries]
    for family, address in addresses:
        if family == socket.AF_INET:
            return family, address
    return addresses[0]


def _token_from_environment(host: str, is_loopback: bool, with_daemon: bool) -> str | None:
    """Return the token that is set. It may be missing only for a person's own dashboard, on loopback."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if with_daemon and not token:
        raise Invalid(f"--with-daemon makes no token of its own, so set {TOKEN_VARIABLE} to a long secret first")
    if not (token or is_loopback):
        raise Invalid(f"{host} can be reached from other machines, so set {TOKEN_VARIABLE} to a long secret first")
    if not re.fullmatch("[ -~]*", token):
        raise Invalid(f"{TOKEN_VARIABLE} must be printable ASCII, since it is sent in a header")
    return token or None


def _listen(family: socket.AddressFamily, address: str, ports: Sequence[int]) -> socket.socket:
    """Listen on the first of `ports` that is free."""
    for port in ports:
        try:
            listener = socket.create_server((address, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Unavailable(f"cannot listen on {address}, port {port}: {os.strerror(error.errno or 0)}") from None
        else:
            # Connections inherit it. asyncio does not set it on this socket's, and each reply would wait 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise Unavailable(f"port {ports[0]} is in use; choose another with --port, or any free one with --port 0")


def _host_in_link(address: str) -> str:
    parsed = ipaddress.ip_address(address)
    if parsed.is_unspecified:
        return "localhost"
    return f"[{address}]" if parsed.version == 6 else address


@contextmanager
def _open_browser(link: str) -> Generator[None]:
    """Open the link by way of a private file, since other users can read a browser's arguments."""
    with tempfile.NamedTemporaryFile("w", prefix="sessiond-", suffix=".html") as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(link)}">')
        file.flush()
        threading.Thread(target=webbrowser.open, args=(Path(file.name).as_uri(),), daemon=True).start()
        yield
