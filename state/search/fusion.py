"""Ordering what comes near a query, by some of its words or by its meaning."""

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import TypeVar

# A session's id, and a seq in it.
Place = TypeVar("Place", bound=tuple[str, int])
Key = TypeVar("Key")

# Texts on different subjects have a cosine of up to about this.
LEAST_SIMILARITY = 0.25
# The best match of the query's words scores as much as a cosine that is higher by this.
_WORDS_WEIGHT = 0.15
# People remember what they asked, and agents write many times as much, so more of theirs is near by chance.
_PROMPT_WEIGHT = 1.5
# Each of a session's hits counts for this share of the one before it.
_NEXT_HIT_SHARE = 0.5


def fuse(
    word_scores: Mapping[Key, float], similarities: Mapping[Key, float], prompts: Container[Key] = ()
) -> dict[Key, float]:
    """One score for each text that has either. Ranks are not used, since they cannot tell near from far.

    `prompts` are the texts that a person wrote.
    """
    best_word_score = max(word_scores.values(), default=0) or 1
    scores = {key: _WORDS_WEIGHT * score / best_word_score for key, score in word_scores.items()}
    for key, similarity in similarities.items():
        if similarity > LEAST_SIMILARITY:
            weight = _PROMPT_WEIGHT if key in prompts else 1
            scores[key] = scores.get(key, 0) + weight * (similarity - LEAST_SIMILARITY)
    return scores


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
