"""A handler for each method that `protocol.methods` declares, in a module for each group."""

from . import appending, contexts, continuing, finding, following, housekeeping, managing, reading, searching
from .calls import HANDLERS

__all__ = [
    "HANDLERS",
    "appending",
    "contexts",
    "continuing",
    "finding",
    "following",
    "housekeeping",
    "managing",
    "reading",
    "searching",
]
