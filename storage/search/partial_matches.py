"""Scoring the messages that have any of a query's terms, by BM25 over all shards, with a bounded amount of work."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...state.search.ranking import forms_of, rarity
from ...state.search.terms import Term
from .expression import each_phrase
from .shards import Shards, bm25_rarity

# About so many matches are scored for one query. The rarest terms come first, since they count for the most.
MOST_MATCHES = 100_000

# Given a shard and an FTS5 query, it gives each match's id with its bm25 score in that shard.
Scorer = Callable[[int, str], Iterable[tuple[int, float]]]


class _Phrase(NamedTuple):
    """One way of writing a term, and how many messages have it in each shard that has any."""

    expression: str
    counts: dict[int, int]


def score_partial_matches(
    shards: Shards, searched: Sequence[int], terms: Iterable[Term], scorer: Scorer
) -> Counter[int]:
    """By a message's id: the sum of its scores for the terms."""
    sizes = shards.sizes()
    message_count = sum(sizes[shard] for shard in searched)
    latest_first = sorted(searched, reverse=True)
    phrases_by_term = [
        [_counted(shards, latest_first, expression) for expression in each_phrase(forms_of(term))] for term in terms
    ]

    scores: Counter[int] = Counter()
    matches_left = MOST_MATCHES
    for phrases in sorted(phrases_by_term, key=_match_count):
        match_count = _match_count(phrases)
        if scores and match_count > matches_left:
            break
        matches_left -= match_count
        term_rarity = rarity(match_count, message_count)
        term_scores: dict[int, float] = {}
        for expression, counts in phrases:
            for shard, count in counts.items():
                # FTS5 weighs a phrase by how rare it is in its own shard.
                factor = term_rarity / bm25_rarity(count, sizes[shard])
                for message_id, score in scorer(shard, expression):
                    term_scores[message_id] = max(score * factor, term_scores.get(message_id, 0))
        scores.update(term_scores)
    return scores


def _counted(shards: Shards, latest_first: Sequence[int], expression: str) -> _Phrase:
    """Of a phrase that is too common to be scored everywhere, only the latest shards are counted."""
    counts: dict[int, int] = {}
    total = 0
    for shard in latest_first:
        if count := shards.count(shard, expression):
            counts[shard] = count
            total += count
        if total > MOST_MATCHES:
            break
    return _Phrase(expression, counts)


def _match_count(phrases: Iterable[_Phrase]) -> int:
    return sum(sum(phrase.counts.values()) for phrase in phrases)
