"""Terms as FTS5 queries, for every table of words."""

from collections.abc import Iterable
from typing import NamedTuple

from ...state.search.literals import lookalikes_of, token_of
from ...state.search.terms import Term

# Such a table has the columns `text` and `wholes`, which `state.search.terms.indexable` fills.
TOKENIZER = '''tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"'''
_MOST_TOKENS_BETWEEN = 30


def any_of(terms: Iterable[Term]) -> str:
    return _in_text(" OR ".join(_phrases(terms)))


def each_phrase(terms: Iterable[Term]) -> list[str]:
    """A query for each of the phrases that bm25 scores in `all_of(terms)`."""
    return [_in_text(phrase) for phrase in _phrases(terms)]


def _phrases(terms: Iterable[Term]) -> list[str]:
    """Every token is quoted and has only letters and digits, so no query can be a syntax error."""
    phrases: list[str] = []
    for term in terms:
        for tokens, is_prefix in term.token_runs():
            phrase = '"' + " ".join(tokens) + '"'
            phrases.append(f"{phrase}*" if is_prefix else phrase)
    return phrases


def _in_text(expression: str) -> str:
    return "{text wholes}: (" + expression + ")"


def all_of(terms: Iterable[Term]) -> str:
    return " AND ".join(any_of([term]) for term in terms)


def all_together(terms: Iterable[Term]) -> str:
    """As `all_of`, within a sentence or two. Each term is taken as it is first written among its runs of tokens."""
    phrases = [_phrases([term])[0] for term in terms]
    return _in_text(f"NEAR({' '.join(phrases)}, {_MOST_TOKENS_BETWEEN})")


class Score(NamedTuple):
    """An SQL expression, and the values for its placeholders."""

    sql: str
    values: list[str]


def literal_score(terms: Iterable[Term], table: str) -> Score:
    """For a row of a table of words: how many of the terms it spells with the same symbols."""
    has_match = f"(+{table}.rowid IN (SELECT rowid FROM {table} WHERE {table} MATCH ?))"
    scores: list[str] = []
    values: list[str] = []
    for term in terms:
        for literal in term.literals:
            scores.append(f"+ {has_match}")
            values.append(_any_literal([literal]))
        is_bare_word = len(term.words) == 1 and not term.literals and not term.is_prefix
        if is_bare_word and (lookalikes := lookalikes_of(term.words[0])):
            scores.append(f"- {has_match}")
            values.append(_any_literal(lookalikes))
    return Score(" ".join(["0", *scores]), values)


def _any_literal(literals: Iterable[str]) -> str:
    return any_of(Term((token_of(literal),)) for literal in literals)
