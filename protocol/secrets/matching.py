"""Matching a query against masked text.

The daemon's index has every word, those of secrets too. If a hit showed that `hunt*` is in a message, a model could
guess a masked password letter by letter. So what matches only under a mask is left out.
"""

import re
import unicodedata
from typing import NamedTuple

from .redaction import MASK

_PHRASE_OR_WORD = re.compile(r'["“”„]([^"“”„]*)["“”]|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_HYPHENATED = re.compile(r"\W*+[^\W\d_]++(?:['’-][^\W\d_]++)++\W*+")
# The index stems English words. This takes off at least as much of a common ending.
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ations?|ments?|ions?|ings?|ies|ied|ers?|e[sd]?|ly|s|y)$")
_DOUBLED_LAST_LETTER = re.compile(r"(?<=[a-z]{2})([a-z])\1$")
# The index looks at no more of a query.
_MOST_WORDS = 48
_LONGEST_QUERY = 20_000
_EXCERPT_CHARACTERS = 200
# A word that no text has.
_ABSENT_WORD = "zq0absent0qz"


class _Term(NamedTuple):
    """A word or a phrase of a query."""

    pattern: re.Pattern[str]
    # The index may have passed it over as a stop word, or have found another form of it.
    is_plain_word: bool


class Query:
    """A query in the syntax of `search`."""

    def __init__(self, text: str) -> None:
        parts = _PHRASE_OR_WORD.findall(unicodedata.normalize("NFKC", text[:_LONGEST_QUERY]))
        distinct = dict.fromkeys(phrase or word for phrase, word in parts)
        self._terms = [_term(part) for part in distinct if _WORD.search(part)]

    def still_matches(self, text: str, masked: str) -> bool:
        """Tell whether a text that the index has matched would also match as it is masked."""
        if text == masked:
            return True
        whole = _folded(text)
        shown = _folded(masked)
        needed = (term for term in self._terms if not term.is_plain_word or term.pattern.search(whole))
        return all(term.pattern.search(shown) for term in needed)

    def excerpt(self, text: str) -> str:
        """Return a line from the part of a text in which the most terms are close."""
        line = " ".join(text.split())
        matches = (term.pattern.search(line) for term in self._terms)
        starts = sorted(match.start() for match in matches if match)
        reach = _EXCERPT_CHARACTERS * 3 // 4
        best = max(starts, key=lambda start: sum(start <= other < start + reach for other in starts), default=0)
        start = max(0, min(best + reach, len(line)) - _EXCERPT_CHARACTERS)
        end = start + _EXCERPT_CHARACTERS
        return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def without_masked_words(question: str, text: str, masked: str) -> str:
    """Take out of a question the words that a text has only under its masks."""
    whole = _folded(text)
    shown = _folded(masked)

    def unless_masked(word: re.Match[str]) -> str:
        pattern = _term(word[0]).pattern
        return "" if pattern.search(whole) and not pattern.search(shown) else word[0]

    return _WORD.sub(unless_masked, question[:_LONGEST_QUERY]) if text != masked else question


def with_hidden_terms_missing(query: str, text: str, masked: str) -> str:
    """Put a word that matches nothing in place of each term of a query that a text has only under its masks.

    A search that goes on to partial matches then answers a right guess at a secret as it does a wrong one.
    """
    if text == masked:
        return query
    whole = _folded(text)
    shown = _folded(masked)

    def is_hidden(part: str) -> bool:
        pattern = _term(part).pattern
        return bool(_WORD.search(part) and pattern.search(whole) and not pattern.search(shown))

    def unless_hidden(part: re.Match[str]) -> str:
        phrase, word = part.groups("")
        # A partial match may be of any piece of a word such as "a-b".
        pieces = _WORD.findall(word) if _HYPHENATED.fullmatch(word) else []
        return _ABSENT_WORD if any(map(is_hidden, [phrase or word, *pieces])) else part[0]

    normalized = unicodedata.normalize("NFKC", query[:_LONGEST_QUERY])
    replaced = _PHRASE_OR_WORD.sub(unless_hidden, normalized)
    return query if replaced == normalized else replaced[:_LONGEST_QUERY]


def _term(text: str) -> _Term:
    words = _WORD.findall(_folded(text))[:_MOST_WORDS] or [""]
    is_prefix = text.endswith("*")
    stems = [_stem(word) for word in words]
    if is_prefix:
        stems[-1] = words[-1]
    # Between two stems lie the first one's ending and any punctuation. Atomic steps keep the time linear.
    steps = [rf"(?>[a-z]{{0,8}}?(?:[^\w\0]|_)*+{stem})" for stem in stems[1:]]
    is_plain_word = len(words) == 1 and words[0].isalpha() and not is_prefix
    return _Term(re.compile("".join([stems[0], *steps]), re.IGNORECASE), is_plain_word)


def _stem(word: str) -> str:
    return _DOUBLED_LAST_LETTER.sub(r"\1", _ENDING.sub("", word)) if word.isalpha() else word


def _folded(text: str) -> str:
    """Return a text without case or accents, and with a NUL for each mask, which no phrase reaches across."""
    decomposed = unicodedata.normalize("NFKD", text.replace(MASK, "\0"))
    return re.sub("[\u0300-\u036f]", "", decomposed).casefold()
