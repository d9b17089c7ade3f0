"""What a handler is, and what it is given."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from ...protocol.jsontext import Object
from ...protocol.methods import Params
from ..connection import Connection
from ..services import Services
from ..sessions import Sessions


class Call(NamedTuple):
    services: Services
    connection: Connection

    @property
    def sessions(self) -> Sessions:
        return self.services.sessions


P = TypeVar("P", bound=Params)
Handler = Callable[[Call, P], Awaitable[Object]]
HANDLERS: dict[type[Params], Handler[Any]] = {}


def handles(params: type[P]) -> Callable[[Handler[P]], Handler[P]]:
    def register(handler: Handler[P]) -> Handler[P]:
        HANDLERS[params] = handler
        return handler

    return register
