"""Authentication: a request needs the token, a host name of ours, and no origin but our own pages."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import probes
from .pages.renderer import STANDALONE_POLICY, render, with_query
from .peers import is_other_user

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # With no referrer at all, a form's own origin would be sent as "null".
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}
_READ_METHODS = ("GET", "HEAD")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class AuthMiddleware:
    """ASGI middleware that refuses requests which may not come in, and adds the security headers to every response.

    `hosts` are the names and addresses that it answers to. With `any_address`, so is every IP address.
    """

    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str], any_address: bool, port: int) -> None:
        self._app = app
        self._token = token
        self._hosts = {host.lower() for host in hosts}
        self._any_address = any_address
        # A browser has one cookie jar for all the ports of a host.
        self._cookie_name = f"sessiond-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        handler = self._intercept(Request(scope)) or self._app
        await handler(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Return the response that takes the application's place, or None to let the request in."""
        if request.method in _READ_METHODS and request.scope["path"] in probes.PATHS:
            # A probe has no token, and comes by any address.
            return None
        authority = request.headers.get("host", "").lower()
        if not self._is_known_host(authority):
            return _forbidden("Host: this server is not known by that name; --allow-host adds one")
        if _is_cross_origin(request, authority):
            return _forbidden("Origin: only this server's own pages may ask")
        return self._check_credentials(request)

    def _is_known_host(self, authority: str) -> bool:
        """Check the Host header. Another site can point its own name at this address, and so read our pages."""
        if "@" in authority:
            return False
        try:
            host = _host_in(authority)
        except ValueError:
            return False
        return host in self._hosts or (self._any_address and _is_ip_address(host))

    def _check_credentials(self, request: Request) -> Response | None:
        """Look for the token in a Bearer header, then in a page's query, and then for the cookie."""
        scheme, _, bearer_token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if _secrets_match(bearer_token.strip(), self._token):
                return None
            return _unauthorized("Authorization: wrong token")

        is_read = request.method in _READ_METHODS
        is_api = f"{request.scope['path']}/".startswith(("/api/", "/metrics/"))
        is_page = is_read and not is_api
        if is_page and _secrets_match(request.query_params.get("token", "").strip(), self._token):
            return self._log_in(request)

        if _secrets_match(request.cookies.get(self._cookie_name, ""), self._cookie_value(request)):
            if _is_from_other_user(request):
                return _forbidden("Cookie: it holds only for the user who runs this server; send the token as a Bearer")
            if is_read or request.headers.get("origin"):
                return None
            return _forbidden("Origin: a change needs it, or else the token as a Bearer header")

        if is_page:
            return _login_page(request)
        return _unauthorized("it needs the token: open the link that `sessions web` printed, or send it as a Bearer")

    def _log_in(self, request: Request) -> Response:
        """Set the cookie and redirect to the same page, so that the token leaves the address bar."""
        path = "/" + quote(request.scope["path"].lstrip("/"))
        query = urlencode([(name, value) for name, value in request.query_params.multi_items() if name != "token"])
        response = RedirectResponse(with_query(path, query), 303)
        # Anyone can claim this, but it only makes their own cookie stricter.
        is_behind_tls = request.headers.get("x-forwarded-proto") == "https"
        # Strict would keep it back when the link is followed from elsewhere. Reading changes nothing.
        response.set_cookie(
            self._cookie_name, self._cookie_value(request), secure=is_behind_tls, httponly=True, samesite="lax"
        )
        return response

    def _cookie_value(self, request: Request) -> str:
        """It differs by host, so that the cookie of a loopback address is of no use under a proxy's name."""
        host = _host_in(request.headers["host"])
        return hmac.new(self._token.encode(), f"cookie {host}".encode(), hashlib.sha256).hexdigest()


def _is_from_other_user(request: Request) -> bool:
    """A browser gives a loopback address's cookie to any port there, so another user's server may have been sent it."""
    host = _host_in(request.headers["host"])
    is_loopback = host == "localhost" or (_is_ip_address(host) and ipaddress.ip_address(host).is_loopback)
    return is_loopback and is_other_user(request.scope["client"], request.scope["server"])


def _host_in(authority: str) -> str:
    return urlsplit(f"//{authority}").hostname or ""


def _is_cross_origin(request: Request, authority: str) -> bool:
    """Tell whether another site's page made the request. Following a link from one is allowed."""
    headers = request.headers
    if headers.get("origin") not in (None, f"http://{authority}", f"https://{authority}"):
        return True
    is_from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_navigation = request.method in _READ_METHODS and headers.get("sec-fetch-dest") == "document"
    return is_from_elsewhere and not is_navigation


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _secrets_match(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def _unauthorized(message: str) -> Response:
    return JSONResponse({"error": {"kind": "unauthorized", "message": message}}, 401, _CHALLENGE)


def _forbidden(message: str) -> Response:
    return JSONResponse({"error": {"kind": "forbidden", "message": message}}, 403)


def _login_page(request: Request) -> Response:
    policy = {"Content-Security-Policy": f"{STANDALONE_POLICY}; form-action 'self'; frame-ancestors 'none'"}
    page = render("locked.html", was_wrong="token" in request.query_params)
    return HTMLResponse(page, 401, policy | _CHALLENGE)
