"""The Python client. What the user docs show of it is kept working; anything else may change."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..protocol.errors import Conflict, Invalid, NotFound, SessiondError, TooLarge, Unauthorized, Unavailable
from .transport.connection import Disconnected
from .transport.timeouts import TimedOut

# The commands share this package, and must start without importing what the clients need.
if TYPE_CHECKING:
    from . import results
    from .asynchronous import AsyncClient, AsyncSession, AsyncSubscription
    from .attachment import Attachment
    from .blocking import Client, Session
    from .subscription import Subscription

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "AsyncSubscription",
    "Attachment",
    "Client",
    "Conflict",
    "Disconnected",
    "Invalid",
    "NotFound",
    "Session",
    "SessiondError",
    "Subscription",
    "TimedOut",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "results",
]


_MODULE_OF = {
    "AsyncClient": ".asynchronous",
    "AsyncSession": ".asynchronous",
    "AsyncSubscription": ".asynchronous",
    "Attachment": ".attachment",
    "Client": ".blocking",
    "Session": ".blocking",
    "Subscription": ".subscription",
}


def __getattr__(name: str) -> object:
    """Import the clients when one of their names is first used: all at once, since an upgrade may replace the files."""
    if name != "results" and name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = {module: import_module(module, __name__) for module in (".results", *_MODULE_OF.values())}
    return modules[".results"] if name == "results" else getattr(modules[_MODULE_OF[name]], name)


def __dir__() -> list[str]:
    return __all__
