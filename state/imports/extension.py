"""`Extension`, what a conversation that is imported again has beyond its session's log."""

from typing import Protocol

from ..sessions.change import Change


class Extension(Protocol):
    """One comparison of a conversation with a log. There is a class for each `Shape`, and making one reads the log."""

    # Whether the two go different ways, so that the conversation needs a session of its own.
    diverges: bool
    # How many messages `extend` has added.
    added: int

    def extend(self, change: Change) -> None:
        """Add what the log lacks. It can be called only once."""
        ...
