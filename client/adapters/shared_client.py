"""The client of an adapter that is given none."""

from ...protocol.locations import Locations, locate
from ..asynchronous import AsyncClient

_CLIENTS: dict[Locations, AsyncClient] = {}


def default_client() -> AsyncClient:
    """Return the one client of the default store, so that any number of adapters hold only a few sockets."""
    locations = locate()
    if locations not in _CLIENTS:
        _CLIENTS[locations] = AsyncClient()
    return _CLIENTS[locations]
