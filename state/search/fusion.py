"""Ordering the messages of all sessions that come near a query, by some of its words or by its meaning."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

# A session's id, and a seq in it.
Place = TypeVar("Place", bound=tuple[str, int])

# Each of a session's hits counts for this share of the one before it.
_NEXT_HIT_SHARE = 0.5


def best_first(scores: Mapping[Place, float]) -> list[Place]:
    """The places in the order in which to offer them.

    A session that comes back to a subject is likelier to be the one meant, so a hit also scores for the weaker hits of
    its session. Each counts for less than the one before, so that one long session does not crowd out the others.
    """
    by_session: defaultdict[str, list[Place]] = defaultdict(list)
    for place in sorted(scores, key=scores.__getitem__, reverse=True):
        by_session[place[0]].append(place)

    totals: dict[Place, float] = {}
    for places in by_session.values():
        total = 0.0
        for rank, place in reversed(list(enumerate(places))):
            total += scores[place] * _NEXT_HIT_SHARE**rank
            totals[place] = total
    in_order_by_session = [place for places in by_session.values() for place in places]
    return sorted(in_order_by_session, key=totals.__getitem__, reverse=True)
