"""Every method, by its name on the wire. Importing a feature's module declares its methods."""

from . import (
    admin,
    agents,
    bindings,
    compaction,
    context,
    events,
    forecast,
    hooks,
    imports,
    memory,
    plugins,
    pulls,
    records,
    retention,
    search,
    selection,
    sessions,
    usage,
)
from .declaration import METHODS

# In the order in which the docs list them.
FEATURES = (
    sessions,
    forecast,
    context,
    compaction,
    search,
    usage,
    imports,
    pulls,
    agents,
    hooks,
    plugins,
    bindings,
    events,
    records,
    memory,
    retention,
    selection,
    admin,
)

__all__ = ["FEATURES", "METHODS"]
