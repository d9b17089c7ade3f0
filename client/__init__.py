"""The Python client. What the user docs show of it is kept working; anything else may change."""

from importlib import import_module

from ..protocol.errors import Conflict, Invalid, NotFound, SessiondError, TooLarge, Unavailable
from .transport.connection import Disconnected

# The commands share this package, and must start without importing what the clients need.
TYPE_CHECKING = False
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
    "TooLarge",
    "Unavailable",
    "results",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "results":
        return import_module(".results", __name__)
    return getattr(import_module(".asynchronous" if name.startswith("Async") else ".blocking", __name__), name)


def __dir__() -> list[str]:
    return __all__
