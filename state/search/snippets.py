"""Snippets: the part of a message that a query matched."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice

from ..sessions.titles import one_line
from .terms import Term
from .words import is_unspaced

_ENGLISH_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ings?|ies|ied|ers?|e[sd]?|ly|s|y)$")
# As is left of "running" without its ending.
_DOUBLED_LAST_LETTER = re.compile(r"(?<=\w\w)(\w)\1$")
_ACCENTED_OR_FULL_WIDTH = re.compile("[\u00c0-\u024f\u1e00-\u1eff\uff01-\uff5e]")
# Patterns for the start of a word, which may be a hump in a camelCase name, and for the rest of one.
_WORD_START = r"(?:(?<![a-z0-9])|(?-i:(?=[A-Z])))"
_WORD_REST = r"(?-i:[a-z]*)"
_WORD_END = r"(?-i:(?![a-z]))"
_NO_MATCH = "$^"
_MOST_MATCHES = 500
_MOST_TERMS = 12
# To judge where a snippet should start, so many matches from there on are looked at.
_MATCHES_AHEAD = 30


def _without_accents(text: str) -> str:
    """The text with plain letters for accented ones. Its length stays, so an offset in one is right in the other."""
    if text.isascii():
        return text
    return _ACCENTED_OR_FULL_WIDTH.sub(_base_letter, text)


def _base_letter(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKD", match[0])[0]


def _word_pattern(word: str) -> str:
    """A pattern for any form of the word. It is looser than the index's stemming, which has chosen the message."""
    if is_unspaced(word):
        return word
    if len(word) == 1:
        return _WORD_START + re.escape(_without_accents(word)) + _WORD_END
    stem = _ENGLISH_ENDING.sub("", _without_accents(word).lower())
    stem = _DOUBLED_LAST_LETTER.sub(r"\1", stem)
    return _WORD_START + re.escape(stem) + _WORD_REST


def _term_pattern(term: Term, line: str) -> str:
    """A pattern for the term in this line. If that has it as a literal, such as `C++`, a bare `c` is not meant."""
    if len(term.words) == 1 and term.literals and term.literals[0] in line.lower():
        literal = term.literals[0]
        return (_WORD_START if literal[0].isalnum() else "") + re.escape(literal)
    return r"[\W_]*".join(map(_word_pattern, term.words))


def has_prefixes(text: str, terms: Sequence[Term]) -> bool:
    """Whether the text has every prefix among the terms. The index holds stems, so it can only offer candidates."""
    prefixes = [_without_accents(term.words[-1]).casefold() for term in terms if term.is_prefix]
    if not prefixes:
        return True
    folded = _without_accents(text).casefold()
    return all(prefix in folded for prefix in prefixes)


def snippet(text: str, terms: Sequence[Term], width: int) -> tuple[str, list[tuple[int, int]]]:
    """One line of about `width` characters from where the most terms are close, and the matches' offsets in it."""
    line = one_line(text)
    matches = _find_matches(line, terms)
    start, end = _window(line, _densest_offset(matches, width), width)

    opening = "…" if start > 0 else ""
    closing = "…" if end < len(line) else ""
    shift = len(opening) - start
    highlights = [
        (match.start() + shift, min(match.end(), end) + shift) for match in matches if start <= match.start() < end
    ]
    return opening + line[start:end] + closing, highlights


def _find_matches(line: str, terms: Sequence[Term]) -> list[re.Match[str]]:
    """The first matches of any term. Each term is a group, so a match's `lastindex` says which it is of."""
    groups = [f"({_term_pattern(term, line)})" for term in terms[:_MOST_TERMS]]
    pattern = re.compile("|".join(groups) or _NO_MATCH, re.IGNORECASE)
    return list(islice(pattern.finditer(_without_accents(line)), _MOST_MATCHES))


def _densest_offset(matches: list[re.Match[str]], width: int) -> int:
    """The offset of the first match that has the most different terms close after it, or 0 if there is no match."""
    best_offset = 0
    most_terms = -1
    for index, match in enumerate(matches):
        reach = match.start() + width * 3 // 4
        terms_in_reach = {later.lastindex for later in matches[index : index + _MATCHES_AHEAD] if later.end() <= reach}
        if len(terms_in_reach) > most_terms:
            best_offset = match.start()
            most_terms = len(terms_in_reach)
    return best_offset


def _window(line: str, offset: int, width: int) -> tuple[int, int]:
    """The start and end of the part to show, with `offset` a quarter of the way in. Cuts fall at spaces if possible."""
    start = max(0, min(offset - width // 4, len(line) - width))
    end = min(len(line), start + width)
    if start > 0:
        space = line.find(" ", start - 1, offset)
        if space >= 0:
            start = space + 1
    if end < len(line):
        space = line.rfind(" ", max(offset, end - width // 4), end + 1)
        if space >= 0:
            end = space
    return start, end
