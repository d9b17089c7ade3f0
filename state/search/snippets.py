"""Snippets: the part of a message that a query matched."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ...protocol.slices import slices
from ..sessions.titles import one_line
from .terms import Term
from .words import is_unspaced

_ENGLISH_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ings?|ies|ied|ers?|e[sd]?|ly|s|y)$")
# As is left of "running" without its ending.
_DOUBLED_LAST_LETTER = re.compile(r"(?<=\w\w)([^\W\d])\1$")
_ACCENTED_OR_FULL_WIDTH = re.compile("[\u00c0-\u024f\u1e00-\u1eff\uff01-\uff5e]")
# Patterns for the start of a word, which may be a hump in a camelCase name, and for the rest of one.
_WORD_START = r"(?:(?<![a-z0-9])|(?-i:(?=[A-Z])))"
_WORD_REST = r"(?-i:[a-z]*)"
_WORD_END = r"(?-i:(?![a-z]))"
# What stands between the words of a phrase. It is bounded and gives nothing back, or marks could make a search endless.
_GAP = r"[\W_]{0,100}+"
_NO_MATCH = "$^"
# A line is searched in windows, with room for a match to run on past the end of each. A pattern of many terms is slow.
_WINDOW = 4096
_LONGEST_MATCH = 512
_MOST_MATCHES = 500
_MOST_TERMS = 12
# To judge where a snippet should start, so many matches from there on are looked at.
_MATCHES_AHEAD = 30


class _Match(NamedTuple):
    """Where a line has a term. `term` is a number that is the same for all of that term's matches."""

    start: int
    end: int
    term: int | None


def _without_accents(text: str) -> str:
    """The text with plain letters for accented ones. Its length stays, so an offset in one is right in the other."""
    if text.isascii():
        return text
    return _ACCENTED_OR_FULL_WIDTH.sub(_base_letter, text)


def _base_letter(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKD", match[0])[0]


def _stem(word: str) -> str:
    """What every form of the word begins with. It is looser than the index's stemming, which has chosen the message."""
    if is_unspaced(word):
        return word
    stem = _ENGLISH_ENDING.sub("", _without_accents(word).lower())
    return _DOUBLED_LAST_LETTER.sub(r"\1", stem)


def _word_pattern(word: str) -> str:
    """A pattern for any form of the word."""
    if is_unspaced(word):
        return word
    return _WORD_START + re.escape(_stem(word)) + (_WORD_END if len(word) == 1 else _WORD_REST)


def _term_pattern(term: Term, line: str) -> str:
    """A pattern for the term in this line. If that has it as a literal, such as `C++`, a bare `c` is not meant."""
    if len(term.words) == 1 and term.literals:
        literal = term.literals[0]
        if any(literal in part.lower() for part in slices(line, overlap=len(literal))):
            return (_WORD_START if literal[0].isalnum() else "") + re.escape(literal)
    return _GAP.join(map(_word_pattern, term.words))


def has_prefixes(text: str, terms: Sequence[Term]) -> bool:
    """Whether the text has every prefix among the terms. The index holds stems, so it can only offer candidates."""
    missing = [_without_accents(term.words[-1]).casefold() for term in terms if term.is_prefix]
    for part in slices(text, overlap=max(map(len, missing), default=0)):
        if not missing:
            break
        folded = _without_accents(part).casefold()
        missing = [prefix for prefix in missing if prefix not in folded]
    return not missing


def snippet(text: str, terms: Sequence[Term], width: int) -> tuple[str, list[tuple[int, int]]]:
    """One line of about `width` characters from where the most terms are close, and the matches' offsets in it."""
    line = one_line(text)
    matches = list(islice(_find_matches(line, terms[:_MOST_TERMS]), _MOST_MATCHES))
    start, end = _window(line, _densest_offset(matches, width), width)

    opening = "…" if start > 0 else ""
    closing = "…" if end < len(line) else ""
    shift = len(opening) - start
    highlights = [(match.start + shift, min(match.end, end) + shift) for match in matches if start <= match.start < end]
    return opening + line[start:end] + closing, highlights


def _find_matches(line: str, terms: Sequence[Term]) -> Iterator[_Match]:
    """The matches of any term, in order."""
    groups = [f"({_term_pattern(term, line)})" for term in terms]
    pattern = re.compile("|".join(groups) or _NO_MATCH, re.IGNORECASE)
    stems = [_stem(term.words[0]).casefold() for term in terms]
    matched_to = 0
    for start in range(0, len(line), _WINDOW):
        # The character before a match shows whether that is the start of a word.
        offset = max(0, start - 1)
        window = _without_accents(line[offset : start + _WINDOW + _LONGEST_MATCH])
        # This rules out most of a long line, many times quicker than the pattern would.
        if not any(map(window.casefold().__contains__, stems)):
            continue
        for match in pattern.finditer(window, max(start, matched_to) - offset):
            if offset + match.start() >= start + _WINDOW:
                break
            matched_to = offset + match.end()
            yield _Match(offset + match.start(), matched_to, match.lastindex)


def _densest_offset(matches: list[_Match], width: int) -> int:
    """The offset of the first match that has the most different terms close after it, or 0 if there is no match."""
    best_offset = 0
    most_terms = -1
    for index, match in enumerate(matches):
        reach = match.start + width * 3 // 4
        terms_in_reach = {later.term for later in matches[index : index + _MATCHES_AHEAD] if later.end <= reach}
        if len(terms_in_reach) > most_terms:
            best_offset = match.start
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
