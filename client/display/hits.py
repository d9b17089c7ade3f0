"""How the command, MCP and the dashboard all present the hits of a search."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...protocol.results.search import Hit

STILL_INDEXING = "The index is still being built, so there may be more."


def by_session(hits: Iterable[Hit]) -> list[list[Hit]]:
    """The hits of each session, in the order of the sessions' best."""
    groups: dict[str, list[Hit]] = {}
    for hit in hits:
        groups.setdefault(hit["session"], []).append(hit)
    return list(groups.values())


def match_label(hit: Hit) -> str:
    """How a hit matches, or "" if it has every word."""
    return {"all": "", "some": "some words", "meaning": "by meaning"}[hit["match"]]


def fallback_note(hits: Sequence[Hit]) -> str:
    """What to say of the answer to a search in the mode `best`, if it has only near matches."""
    if not hits or hits[0]["match"] == "all":
        return ""
    if any(hit["match"] == "meaning" for hit in hits):
        return "No message has every word. These are the nearest, by meaning and by partial matches."
    return "No message has every word. These are partial matches."
