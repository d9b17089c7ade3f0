"""Which socket methods the API offers, and at which addresses."""

from typing import NamedTuple

from ....protocol.methods.declaration import Method
from ....protocol.methods.registry import METHODS

OFFERED_METHODS = {name: method for name, method in METHODS.items() if not (method.local or method.own_connection)}


class Endpoint(NamedTuple):
    """An HTTP verb and path, and the socket method that they call."""

    verb: str
    path: str
    method: Method


# Shorter addresses for the most used methods. A GET takes its parameters from the query.
_SHORTCUTS = (
    ("GET", "/api/sessions", "session.list"),
    ("GET", "/api/sessions/{session}", "session.get"),
    ("GET", "/api/sessions/{session}/messages", "session.read"),
    ("POST", "/api/sessions/{session}/messages", "session.append"),
    ("GET", "/api/search", "search"),
)
ENDPOINTS = [
    *(Endpoint(verb, path, OFFERED_METHODS[name]) for verb, path, name in _SHORTCUTS),
    *(Endpoint("POST", f"/api/{name}", method) for name, method in OFFERED_METHODS.items()),
]
