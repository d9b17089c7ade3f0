"""Imports every handler."""

from ..admin import methods as admin
from ..agents import methods as agents
from ..context import methods as context
from ..memory import methods as memory
from ..records.methods import assemblies, checkpoints, delegations, records
from ..retention import methods as retention
from ..rpc.handler import HANDLERS
from ..search import methods as search
from ..sessions.methods import append, bindings, fork, provenance, queries, reads, rewind, updates

__all__ = [
    "HANDLERS",
    "admin",
    "agents",
    "append",
    "assemblies",
    "bindings",
    "checkpoints",
    "context",
    "delegations",
    "fork",
    "memory",
    "provenance",
    "queries",
    "reads",
    "records",
    "retention",
    "rewind",
    "search",
    "updates",
]
