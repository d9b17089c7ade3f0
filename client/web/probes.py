"""The routes for load balancers and container engines. They need no token, and tell nothing but yes or no."""

import asyncio
from contextlib import closing

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from ...protocol.errors import SessiondError
from ..transport.autostart import connect_to_current
from ..transport.timeouts import Timeout
from .exchange import client_of, shared_check

_READY_SECONDS = 3


async def _live(_request: Request) -> Response:
    """Say that the server runs. It asks neither the daemon nor the store, since a restart mends no database."""
    return PlainTextResponse("live\n")


async def _ready(request: Request) -> Response:
    """Say whether a request would be served now."""
    stopping: asyncio.Event = request.app.state.stopping
    timeout = Timeout(client_of(request).pool.address, _READY_SECONDS)
    if not stopping.is_set() and await shared_check(request, _can_read_store, timeout):
        return PlainTextResponse("ready\n")
    return PlainTextResponse("not ready\n", 503)


def _can_read_store(timeout: Timeout) -> bool:
    deadline = timeout.start("session.list")
    try:
        with closing(connect_to_current(timeout.address, deadline)) as daemon:
            daemon.request("session.list", {"limit": 1}, deadline)
    except SessiondError:
        return False
    return True


ROUTES = [Route("/livez", _live), Route("/readyz", _ready)]
PATHS = frozenset(route.path for route in ROUTES)
