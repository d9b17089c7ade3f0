"""What every route needs of a request: the daemon, the body, numbers, and a status for each kind of error."""

from starlette.requests import Request

from ...protocol.errors import Invalid, TooLarge
from ...protocol.limits import MIB, REQUEST_BYTES
from ..blocking import Client

STATUSES = {"invalid": 400, "not_found": 404, "conflict": 409, "too_large": 413, "unavailable": 503}


class Onlooker(Client):
    """It starts no daemon, or an open page would undo `sessions stop`. Nor does it wait long for one."""

    def __init__(self) -> None:
        super().__init__(patience=2)
        self.pool = self._pool
        self.pool.may_start_daemon = False


def client_of(request: Request) -> Onlooker:
    return request.app.state.client


async def body_of(request: Request) -> bytes:
    refusal, body = TooLarge(f"a request may hold {REQUEST_BYTES // MIB} MiB"), bytearray()
    if int(request.headers.get("content-length", 0)) > REQUEST_BYTES:
        raise refusal
    async for chunk in request.stream():
        body += chunk
        if len(body) > REQUEST_BYTES:
            raise refusal
    return bytes(body)


def given(request: Request, name: str) -> str | None:
    """A form sends its blank fields too."""
    return request.query_params.get(name, "").strip() or None


def number(request: Request, name: str) -> int | None:
    return None if (text := given(request, name)) is None else whole_number(name, text)


def whole_number(name: str, text: str) -> int:
    if not (text.isdecimal() and len(text) < 19):
        raise Invalid(f"{name}: expected a whole number, not {text[:40]!r}")
    return int(text)
