"""Which methods HTTP has, and under which addresses."""

from typing import NamedTuple

from ....protocol.methods.declaration import Method
from ....protocol.methods.registry import METHODS

CALLABLE = {name: method for name, method in METHODS.items() if not (method.local or method.own_connection)}


class Endpoint(NamedTuple):
    verb: str
    path: str
    method: Method


# Shorter ways to the most used. A GET takes its parameters from the query.
_SHORT = (
    ("GET", "/api/sessions", "session.list"),
    ("GET", "/api/sessions/{session}", "session.get"),
    ("GET", "/api/sessions/{session}/messages", "session.read"),
    ("POST", "/api/sessions/{session}/messages", "session.append"),
    ("GET", "/api/search", "search"),
)
ENDPOINTS = [
    *(Endpoint(verb, path, CALLABLE[name]) for verb, path, name in _SHORT),
    *(Endpoint("POST", f"/api/{name}", method) for name, method in CALLABLE.items()),
]
