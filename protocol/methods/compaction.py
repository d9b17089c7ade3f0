"""The methods that compact or summarize a session."""

from typing import Annotated, Any

from msgspec import field

from ..results import compaction as results
from .declaration import Count, Fields, Name, Params, declared, doc


@declared("session.compact")
class Compact(Params[results.Compacted], frozen=True):
    """Summarize all but the recent messages. With nothing new, `compacted` is false and nothing is written."""

    session: Name
    settings: Annotated[Fields, doc("Compaction settings for this call. Each can also be a parameter of its own.")] = (
        field(default_factory=dict[str, Any])
    )


@declared("session.handover")
class Handover(Params[results.Handover], frozen=True):
    """The built-in summary of the whole session as it is now, compacted or not. Nothing is written."""

    session: Name
    budget: Annotated[Count, doc("For `text`, in tokens.")] = 1000
