"""Text and queries as the search index sees them. The index itself folds case and accents, and stems English."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from .words import STOP_WORDS, UNSPACED, WORD, is_unspaced, may_be_unspaced, pairs, spaced_ascii

_RUN = re.compile(f"[{UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# A text's shape has `a` for a small letter or a digit, `A` for a capital, and a space for all else.
_TO_SHAPE = bytes(65 if 65 <= byte <= 90 else 97 if bytes([byte]).isalnum() else 32 for byte in range(256))
_HUMP_IN_SHAPE = re.compile(rb"A(?:(?<=aA)|Aaa)")
# Longer than any name, so base64 or the like, whose pieces would only swell the index.
_LONGEST_NAME, _LONGEST_BRAND = 100, 12
_NEIGHBOURS = 40
# After a name, these say that it stands in code, where nobody looks for it as a word of a phrase.
_IN_CODE = frozenset("([{<>=;:")
_QUERY = re.compile(r'["“”„]([^"“”„]*)["“”]|(\S+)')
_MOST_TERMS = _MOST_WORDS = 48
_LONGEST_QUERY = 20_000


def _normal(text: str) -> str:
    # A variation selector is a mark, and would join an emoji to the next word.
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\ufe0f", " ")


def _spaced(run: str) -> list[str]:
    """With the last character alone too, so that every character begins a token."""
    return pairs(run) + [run[-1]] * (len(run) > 1)


@lru_cache(4096)
def _taken_apart(name: str) -> str:
    return _HUMP.sub(" ", name)


def _with_neighbours(text: str, spaced: str, first: int, last: int) -> str:
    """So that the phrase "github actions" finds "GitHub Actions"."""
    start, end = max(0, first - _NEIGHBOURS), last + _NEIGHBOURS
    if text[start:end].isascii():
        before, after = spaced[start:first].split(), spaced[last:end].split()
    else:
        before, after = WORD.findall(text, start, first), WORD.findall(text[last:end])
    # A word that the cut may have gone through is left out.
    return " ".join([*before[bool(start) :][-2:], text[first:last], *after[: -1 if end < len(text) else None][:2]])


def indexable(text: str) -> tuple[str, str]:
    """The text with identifiers and unspaced runs taken apart, and those identifiers whole."""
    text = _normal(text).replace("\0", " ")
    shape = text.encode("ascii", "replace").translate(_TO_SHAPE) + b" "
    pieces: list[str] = []
    wholes: dict[str, None] = {}
    done = last = 0
    spaced = ""
    while found := _HUMP_IN_SHAPE.search(shape, last):
        first, last = shape.rfind(b" ", 0, found.start()) + 1, shape.find(b" ", found.start())
        if last - first <= _LONGEST_NAME:
            whole = name = text[first:last]
            if len(name) <= _LONGEST_BRAND and text[first - 1 : first] != "." and text[last : last + 1] not in _IN_CODE:
                whole = _with_neighbours(text, spaced := spaced or spaced_ascii(text), first, last)
            wholes[whole] = None
            pieces += text[done:first], _taken_apart(name)
            done = last
    text = "".join(pieces) + text[done:]
    if may_be_unspaced(text):
        text = _RUN.sub(lambda run: f" {' '.join(_spaced(run[0]))} ", text)
    return text, " ".join(wholes)


class Term(NamedTuple):
    """Words that must stand together. They are only letters and digits, so they are safe inside quotes."""

    words: tuple[str, ...]
    # The last is only the start of a word.
    is_prefix: bool = False

    def spellings(self) -> list[tuple[list[str], bool]]:
        """The runs of tokens that match it, each with whether its last is a prefix."""
        tokens = indexable(" ".join(self.words))[0].split()
        last, is_prefix = self.words[-1], self.is_prefix
        if is_unspaced(last):
            # In a text the run may go on, and then its last character is not alone.
            tokens, is_prefix = (tokens[:-1], False) if len(last) > 1 else (tokens, True)
            return [(tokens, is_prefix)]
        spellings = [tokens] if tokens == list(self.words) else [tokens, list(self.words)]
        if is_prefix:
            # A stem can be shorter than the prefix that was typed, and turns a last y into an i.
            start = tokens[-1][: max(3, len(tokens[-1]) - 4)]
            spellings.append([*tokens[:-1], start.rstrip("yY") or start])
        return [(spelling, is_prefix) for spelling in spellings]


def search_terms(query: str) -> list[Term]:
    """All are required. Quotes make a phrase, as does `a-b`; `word*` is a prefix. Nothing is a syntax error."""
    terms: list[Term] = []
    filler: list[Term] = []
    for phrase, bare in _QUERY.findall(_normal(query[:_LONGEST_QUERY])):
        if words := tuple(WORD.findall(phrase or bare)[:_MOST_WORDS]):
            is_filler = bare.lower() in STOP_WORDS
            (filler if is_filler else terms).append(Term(words, (phrase or bare).endswith("*")))
    return list(dict.fromkeys(terms or filler))[:_MOST_TERMS]


def question_terms(question: str) -> list[Term]:
    """Each word that says anything, by itself: none is required."""
    words: list[str] = []
    for word in WORD.findall(_normal(question[:_LONGEST_QUERY])):
        words += pairs(word) if is_unspaced(word) else [word] * (len(word) <= _LONGEST_NAME)
    distinct = list({word.lower(): word for word in words}.values())
    telling = [word for word in distinct if word.lower() not in STOP_WORDS] or distinct
    # Of a long message, the longest words are the likeliest to be rare.
    return [Term((word,)) for word in sorted(telling, key=len, reverse=True)[:_MOST_TERMS]]
