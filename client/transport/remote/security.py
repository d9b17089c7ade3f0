"""Where the token may go: over TLS anywhere, and in the clear only within a machine or a private network."""

from __future__ import annotations

import ipaddress
import logging
import os
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ....protocol.errors import Invalid
from ..address import Server

if TYPE_CHECKING:
    import ssl

log = logging.getLogger(__name__)


def is_encrypted(server: Server) -> bool:
    return server.url.startswith("https:")


def may_use_proxy(server: Server) -> bool:
    """Tell whether to go by `HTTPS_PROXY`. A proxy could read plain HTTP, and cannot reach this machine's loopback."""
    return is_encrypted(server) and not _is_loopback(urlsplit(server.url).hostname or "")


def check_peer(server: Server, peer: str) -> None:
    """Refuse plain HTTP to a public IP address, and warn of it in a private network."""
    if is_encrypted(server) or _is_loopback(peer):
        return
    if _parse_ip(peer).is_global:
        raise Invalid(f"{server.url} is at a public address, {peer}, so the token is not sent in the clear; use https")
    _warn_once(server.url)


def tls_context() -> ssl.SSLContext:
    """Return the context that verifies servers. It is shared, since loading the certificates is slow."""
    return _context_trusting(os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None)


@cache
def _context_trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    import ssl

    import httpx

    if not (file or folder):
        # httpx has the public authorities, and the system may have an organization's own.
        context = httpx.create_ssl_context()
        context.load_default_certs()
        return context
    try:
        return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise Invalid(f"SSL_CERT_FILE: cannot read certificates from {file}: {error.strerror}") from None


@cache
def _warn_once(url: str) -> None:
    log.warning("%s is not encrypted, so others on the network can read the token and the sessions; use https", url)


def _is_loopback(host: str) -> bool:
    try:
        return _parse_ip(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(text)
    mapped = address.ipv4_mapped if isinstance(address, ipaddress.IPv6Address) else None
    return mapped or address
