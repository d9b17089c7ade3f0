"""Who may ask: only someone with the token, by one of our own names, from one of our own pages."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .pages.renderer import ALONE_POLICY, render

_HEADERS = {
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
_READING = ("GET", "HEAD")


def _refusal(status: int, message: str) -> Response:
    kind, headers = ("unauthorized", {"WWW-Authenticate": "Bearer"}) if status == 401 else ("forbidden", None)
    return JSONResponse({"error": {"kind": kind, "message": message}}, status, headers)


def _is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def _is_same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))


class Guard:
    """`hosts` are the names and addresses that it answers to. With `any_address`, so is every IP address."""

    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str], any_address: bool, port: int) -> None:
        self._app, self._token = app, token
        self._hosts, self._any_address = {host.lower() for host in hosts}, any_address
        # A browser has one jar for all the ports of a host.
        self._cookie = f"sessiond-{port}"
        self._pass = hmac.new(token.encode(), b"cookie", hashlib.sha256).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._instead(Request(scope)) or self._app)(scope, receive, with_headers)

    def _is_ours(self, authority: str) -> bool:
        """Another site can point a name of its own at this address, and so read our pages as its own."""
        try:
            host = urlsplit(f"//{authority}").hostname or ""
        except ValueError:
            return False
        return "@" not in authority and (host in self._hosts or (self._any_address and _is_address(host)))

    def _instead(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        if not self._is_ours(authority := headers.get("host", "").lower()):
            return _refusal(403, "Host: this server is not known by that name; --allow-host adds one")
        origin, is_reading = headers.get("origin"), request.method in _READING
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin not in (None, f"http://{authority}", f"https://{authority}") or (
            is_foreign and not (is_reading and headers.get("sec-fetch-dest") == "document")
        ):
            return _refusal(403, "Origin: only this server's own pages may ask")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return None if _is_same(token.strip(), self._token) else _refusal(401, "Authorization: wrong token")
        is_page = is_reading and not f"{path}/".startswith("/api/")
        if is_page and _is_same(request.query_params.get("token", "").strip(), self._token):
            return self._welcome(request)
        if _is_same(request.cookies.get(self._cookie, ""), self._pass):
            is_fine = is_reading or origin
            return None if is_fine else _refusal(403, "Origin: a change needs it, or else the token as a Bearer header")
        if not is_page:
            return _refusal(
                401, "it needs the token: open the link that `sessions web` printed, or send it as a Bearer"
            )
        policy = {"Content-Security-Policy": f"{ALONE_POLICY}; form-action 'self'; frame-ancestors 'none'"}
        page = render("locked.html", was_wrong="token" in request.query_params)
        return HTMLResponse(page, 401, policy | {"WWW-Authenticate": "Bearer"})

    def _welcome(self, request: Request) -> Response:
        """To the same page, so that the token leaves the address bar."""
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        response = RedirectResponse("/" + quote(request.scope["path"].lstrip("/")) + f"?{query}" * bool(query), 303)
        # Strict would keep it back when the link is followed from elsewhere. Reading changes nothing.
        response.set_cookie(self._cookie, self._pass, httponly=True, samesite="lax")
        return response
