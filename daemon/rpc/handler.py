"""What a handler is, and what it is given."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.methods.declaration import Params
from ..services import Services
from ..sessions.loader import Sessions
from .connection import Connection


class Call(NamedTuple):
    services: Services
    connection: Connection

    @property
    def sessions(self) -> Sessions:
        return self.services.sessions

    @property
    def client(self) -> str:
        return self.connection.client

    def progress(self, wanted: bool) -> Callable[[int, int], None]:
        return lambda done, total: (
            self.connection.notify("progress", [{"done": done, "total": total}]) if wanted else None
        )


def absolute(field: str, path: str) -> Path:
    if not os.path.isabs(path) or "\0" in path:
        raise Invalid(f"{field}: must be absolute, since the daemon has a working folder of its own: {path[:200]}")
    return Path(os.path.normpath(path))


P = TypeVar("P", bound=Params[Any])
Handler = Callable[[Call, P], Awaitable[Object]]
HANDLERS: dict[type[Params[Any]], Handler[Any]] = {}


def handles(params: type[P]) -> Callable[[Handler[P]], Handler[P]]:
    def register(handler: Handler[P]) -> Handler[P]:
        HANDLERS[params] = handler
        return handler

    return register
