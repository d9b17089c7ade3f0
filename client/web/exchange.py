"""What the routes share: the daemon's client, reading a request, and making a response."""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ...protocol import jsontext
from ...protocol.errors import Invalid, NotFound, TooLarge, Unavailable
from ...protocol.json_size import check_request_values
from ...protocol.limits import MIB, PENDING_REQUEST_BYTES, REQUEST_BYTES, SMALL_REQUEST_BYTES
from ...protocol.locations import locate
from ..blocking import Client
from ..transport.pool import Pool
from ..transport.timeouts import Timeout, in_background

T = TypeVar("T")

ERROR_STATUSES = {"invalid": 400, "not_found": 404, "conflict": 409, "too_large": 413, "unavailable": 503}
# So many digits always fit in 64 bits.
MAX_DIGITS = 18


class NoSuchMethod(NotFound):
    """A request for an address under /api that names no method."""


class PassiveClient(Client):
    """A client that starts no daemon, or an open page would undo `sessions stop`. Nor does it wait long for one.

    It is of this machine's store, whatever SESSIOND_URL says.
    """

    def __init__(self) -> None:
        self.pool = self._pool = Pool(locate(), patience=2, timeout=None)
        self.pool.may_start_daemon = False


def client_of(request: Request) -> PassiveClient:
    return request.app.state.client


async def shared_check(request: Request, check: Callable[[Timeout], T], timeout: Timeout) -> T:
    """Run a blocking check of the daemon. Requests that come together share one run of it.

    It has a thread of its own, since a hung daemon may have used up the others.
    """
    checks: dict[object, asyncio.Future[Any]] = request.app.state.checks
    if check not in checks or checks[check].done():
        checks[check] = asyncio.wrap_future(in_background(lambda: check(timeout), "sessiond check"))
    return await asyncio.shield(checks[check])


@asynccontextmanager
async def body_of(request: Request) -> AsyncGenerator[bytes]:
    """Read a request's body, and stop as soon as it is known to be too large. It counts as pending during the block."""
    too_large = TooLarge(f"a request may hold {REQUEST_BYTES // MIB} MiB")
    if int(request.headers.get("content-length", 0)) > REQUEST_BYTES:
        raise too_large
    state = request.app.state
    body = io.BytesIO()
    try:
        async for chunk in request.stream():
            state.pending_body_bytes += body.write(chunk)
            if body.tell() > REQUEST_BYTES:
                raise too_large
            if body.tell() > SMALL_REQUEST_BYTES and state.pending_body_bytes > PENDING_REQUEST_BYTES:
                raise Unavailable(f"{PENDING_REQUEST_BYTES // MIB} MiB of other requests are under way; send it again")
        yield body.getvalue()
    except ClientDisconnect:
        raise Invalid("the request was broken off") from None
    finally:
        state.pending_body_bytes -= body.tell()


def parse_params(body: bytes) -> jsontext.Object:
    """Parse a request's body as a method's parameters."""
    check_request_values(body)
    params: Any = jsontext.loads(body) if body.strip() else {}
    if not jsontext.is_object(params):
        raise Invalid("the body must be a JSON object, with the parameters by name")
    jsontext.check_nesting(params)
    return params


def query_text(request: Request, name: str) -> str | None:
    """Return a query parameter. A blank one counts as missing, since a form sends its blank fields too."""
    return request.query_params.get(name, "").strip() or None


def query_number(request: Request, name: str) -> int | None:
    text = query_text(request, name)
    return None if text is None else parse_number(name, text)


def is_whole_number(text: str) -> bool:
    return text.isdecimal() and len(text) <= MAX_DIGITS


def parse_number(name: str, text: str) -> int:
    if not is_whole_number(text):
        raise Invalid(f"{name}: expected a whole number, not {text[:40]!r}")
    return int(text)


def wants_json(request: Request) -> bool:
    return "application/json" in request.headers.get("accept", "")


def json_response(value: Any, status: int = 200) -> Response:
    return Response(jsontext.dumps(value) + b"\n", status, media_type="application/json")
