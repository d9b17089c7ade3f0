"""The client of an adapter that is given none."""

from ...protocol.errors import Invalid
from ..asynchronous import AsyncClient
from ..transport.address import Address, find_address
from ..transport.timeouts import chosen_timeout

_CLIENTS: dict[tuple[Address, float | None], AsyncClient] = {}


def client_for(client: AsyncClient | None, timeout: float | None) -> AsyncClient:
    """Return the given client, or a shared one of the default store, so that many adapters hold only a few sockets."""
    if client is not None:
        if timeout is not None:
            raise Invalid("timeout: give either this, or a client that has it")
        return client
    key = (find_address(), chosen_timeout(timeout))
    if key not in _CLIENTS:
        _CLIENTS[key] = AsyncClient(timeout=timeout)
    return _CLIENTS[key]
