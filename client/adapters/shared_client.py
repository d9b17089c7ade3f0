"""The client of an adapter that is given none."""

from ...protocol.locations import Locations, locate
from ..asynchronous import AsyncClient

_CLIENTS: dict[Locations, AsyncClient] = {}


def default_client() -> AsyncClient:
    """One for each store, so that any number of adapters hold only a few sockets."""
    if (locations := locate()) not in _CLIENTS:
        _CLIENTS[locations] = AsyncClient()
    return _CLIENTS[locations]
