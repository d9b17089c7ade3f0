"""`sessions web`: the port, the token and the browser."""

import asyncio
import errno
import html
import ipaddress
import os
import re
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import quote

import uvicorn

from ...protocol.errors import Invalid, Unavailable
from . import app
from .auth import Guard

TOKEN_VARIABLE = "SESSIOND_WEB_TOKEN"
_PORTS_TRIED = 20
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def _address(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise Invalid(f"--host: cannot find {host!r}: {error}") from None
    family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    return family, str(address[0])


def _listen(family: socket.AddressFamily, address: str, ports: Sequence[int]) -> socket.socket:
    for port in ports:
        try:
            return socket.create_server((address, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise Unavailable(f"cannot listen on {address}, port {port}: {os.strerror(error.errno or 0)}") from None
    raise Unavailable(f"port {ports[0]} is in use; choose another with --port, or any free one with --port 0")


@contextmanager
def _browser_at(link: str) -> Generator[None]:
    """By way of a private file, since other users can read a browser's arguments."""
    with tempfile.NamedTemporaryFile("w", prefix="sessiond-", suffix=".html") as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(link)}">')
        file.flush()
        threading.Thread(target=webbrowser.open, args=(Path(file.name).as_uri(),), daemon=True).start()
        yield


class _Server(uvicorn.Server):
    stopping: asyncio.Event

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.stopping.set()
        await super().shutdown(sockets)


def serve(
    host: str,
    port: int,
    may_take_another: bool,
    allowed: Sequence[str],
    opens: bool,
    announce: Callable[[str, bool], None],
) -> None:
    """`announce` is given the link, and whether only this machine can reach it."""
    family, address = _address(host)
    parsed, token = ipaddress.ip_address(address), os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token or parsed.is_loopback):
        raise Invalid(f"{host} can be reached from other machines, so set {TOKEN_VARIABLE} to a long secret first")
    if not re.fullmatch("[ -~]*", token):
        raise Invalid(f"{TOKEN_VARIABLE} must be printable ASCII, since it is sent in a header")
    token = token or secrets.token_urlsafe(24)
    with _listen(family, address, range(port, port + (_PORTS_TRIED if may_take_another else 1))) as listener:
        port = listener.getsockname()[1]
        shown = "localhost" if parsed.is_unspecified else f"[{address}]" if parsed.version == 6 else address
        link = f"http://{shown}:{port}/?token={quote(token, safe='')}"
        names = [*_LOOPBACK_NAMES, host, address, *allowed, *[socket.gethostname()] * (not parsed.is_loopback)]
        stopping = asyncio.Event()
        guarded = Guard(app.build(stopping), token, names, not parsed.is_loopback, port)
        # An access log would hold the token, and what was searched for.
        config = uvicorn.Config(
            guarded,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        server = _Server(config)
        server.stopping = stopping
        announce(link, parsed.is_loopback)
        with _browser_at(link) if opens else nullcontext():
            server.run([listener])
