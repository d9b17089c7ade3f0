"""The part of a message that a query matched."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice

from ..sessions.titles import one_line
from .terms import Term
from .words import is_unspaced

_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ings?|ies|ied|ers?|e[sd]?|ly|s|y)$")
_MOST_MATCHES, _MOST_TERMS = 500, 12


def _bare(text: str) -> str:
    """Without accents, and as long as it was."""
    if text.isascii():
        return text
    return re.sub(
        "[\u00c0-\u024f\u1e00-\u1eff\uff01-\uff5e]", lambda one: unicodedata.normalize("NFKD", one[0])[0], text
    )


def _pattern(term: Term) -> str:
    """Looser than the index's stemming, which has already said that the message matches."""

    def word(text: str) -> str:
        if is_unspaced(text):
            return text
        stem = re.sub(r"(?<=\w\w)(\w)\1$", r"\1", _ENDING.sub("", _bare(text).lower()))
        return rf"(?:(?<![a-z0-9])|(?-i:(?=[A-Z]))){re.escape(stem)}(?-i:[a-z]*)"

    return r"[\W_]*".join(map(word, term.words))


def has_prefixes(text: str, terms: Sequence[Term]) -> bool:
    """The index holds stems, so for a prefix it can only offer candidates."""
    starts = [_bare(term.words[-1]).casefold() for term in terms if term.is_prefix]
    folded = _bare(text).casefold() if starts else ""
    return all(start in folded for start in starts)


def snippet(text: str, terms: Sequence[Term], width: int) -> tuple[str, list[tuple[int, int]]]:
    """One line of about `width` characters, where the most terms stand close, and their places in it."""
    line = one_line(text)
    finder = re.compile("|".join(f"({_pattern(term)})" for term in terms[:_MOST_TERMS]) or "$^", re.IGNORECASE)
    found = list(islice(finder.finditer(_bare(line)), _MOST_MATCHES))

    def terms_near(n: int) -> int:
        return len({one.lastindex for one in found[n : n + 30] if one.end() <= found[n].start() + width * 3 // 4})

    first = found[max(range(len(found)), key=terms_near)].start() if found else 0
    start = max(0, min(first - width // 4, len(line) - width))
    end = min(len(line), start + width)
    if start and (space := line.find(" ", start - 1, first)) >= 0:
        start = space + 1
    if end < len(line) and (space := line.rfind(" ", max(first, end - width // 4), end + 1)) >= 0:
        end = space
    shift = bool(start) - start
    places = [(one.start() + shift, min(one.end(), end) + shift) for one in found if start <= one.start() < end]
    return "…" * bool(start) + line[start:end] + "…" * (end < len(line)), places
