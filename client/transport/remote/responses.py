"""What an HTTP response means: a result, the daemon's refusal, or a failure on the way to the daemon."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import msgspec

from ....protocol.errors import Invalid, SessiondError, TooLarge, Unauthorized, Unavailable
from ..address import Server
from ..connection import Disconnected, NoDaemon
from ..timeouts import TimedOut

if TYPE_CHECKING:
    import httpx

# A proxy gives these for a request that it has not passed on.
_TRY_LATER_STATUSES = (408, 429)
_LOCATION_CHARACTERS = 200


class Refused(Exception):
    """The daemon's own refusal of a request, after which the connection is as good as before."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class _Error(msgspec.Struct):
    """An error as the API gives it."""

    kind: str
    message: str
    reason: str | None = None


class _ErrorBody(msgspec.Struct):
    """The body of a response with an error."""

    error: _Error


def check(server: Server, response: httpx.Response, media_type: str) -> None:
    """Raise unless the response is a success of that media type."""
    content_type = response.headers.get("content-type", "")
    if response.status_code == 200 and content_type.startswith(media_type):
        return
    if not content_type.startswith("application/json"):
        raise _from_proxy(server, response)
    try:
        error = msgspec.json.decode(response.read(), type=_ErrorBody).error
    except (msgspec.DecodeError, UnicodeError):
        raise _from_proxy(server, response) from None
    raise _from_server(server, error)


def result_of(server: Server, body: bytes) -> bytes:
    """Return a method's result as one line of JSON."""
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except msgspec.DecodeError:
        raise Disconnected(f"the reply from {server.url} was cut short or changed on the way") from None
    return body.replace(b"\n", b" ")


def without_token(server: Server, text: str) -> str:
    """Mask the token in text that came from the network, which may repeat the request."""
    return text.replace(server.token, "[REDACTED]").replace(quote(server.token, safe=""), "[REDACTED]")


def _from_server(server: Server, error: _Error) -> Exception:
    message = f"{server.url}: {error.message}"
    if error.kind in ("unauthorized", "forbidden"):
        return Unauthorized(message)
    match error.reason:
        case "no_daemon":
            return NoDaemon(message)
        case "disconnected":
            return Disconnected(message)
        case "hung" | "timed_out":
            return TimedOut(message, is_hung=error.reason == "hung", was_sent=True)
        case "unknown_method":
            return Refused(Invalid.kind, error.message)
        case _:
            return Refused(error.kind, error.message)


def _from_proxy(server: Server, response: httpx.Response) -> SessiondError:
    """Explain a response that is not sessiond's. Its page is left out, since it may be anything."""
    import httpx

    status = response.status_code
    answer = f"{server.url} answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if response.is_redirect:
        location, _, _ = response.headers.get("location", "").partition("?")
        shown = without_token(server, unquote(without_token(server, location)))[:_LOCATION_CHARACTERS]
        return Unavailable(f"{answer}, to {shown!r}; the token follows no redirect, so give the server's own address")
    if response.is_server_error:
        # A proxy does not say whether it had passed the request on.
        return Disconnected(f"{answer}; is `sessions web` running behind that proxy?")
    if status in _TRY_LATER_STATUSES:
        return NoDaemon(answer)
    if status in (401, 403):
        return Unauthorized(f"{answer}, from a proxy or another program in front of sessiond")
    if status == 413:
        return TooLarge(f"{answer}; raise the proxy's limit on a request's body, or send less at a time")
    return Unavailable(f"{answer}, but not as sessiond does; check the address")
