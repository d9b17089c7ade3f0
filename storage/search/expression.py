"""Terms as FTS5 queries, for every table of words."""

from collections.abc import Iterable

from ...state.search.terms import Term

# Such a table has the columns `text` and `wholes`, which `state.search.terms.indexable` fills.
TOKENIZER = '''tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"'''


def any_of(terms: Iterable[Term]) -> str:
    """Every token is quoted and has only letters and digits, so no query can be a syntax error."""
    phrases: list[str] = []
    for term in terms:
        for tokens, is_prefix in term.token_runs():
            phrase = '"' + " ".join(tokens) + '"'
            phrases.append(f"{phrase}*" if is_prefix else phrase)
    return "{text wholes}: (" + " OR ".join(phrases) + ")"


def all_of(terms: Iterable[Term]) -> str:
    return " AND ".join(any_of([term]) for term in terms)
