"""Text and queries as the search index sees them. The index itself folds case and accents, and stems English."""

import re
import unicodedata
from typing import NamedTuple

from .words import STOP_WORDS, UNSPACED, WORD, is_unspaced, pairs

_RUN = re.compile(f"[{UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CAMEL = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]*?(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2})[A-Za-z0-9]*")
# Longer than any name, so base64 or the like, whose pieces would only swell the index.
_LONGEST_NAME, _LONGEST_BRAND = 100, 12
_NEIGHBOURS = 40
_QUERY = re.compile(r'["“”„]([^"“”„]*)["“”]|(\S+)')
_MOST_TERMS = _MOST_WORDS = 48
_LONGEST_QUERY = 20_000


def _normal(text: str) -> str:
    # A variation selector is a mark, and would join an emoji to the next word.
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\ufe0f", " ")


def _spaced(run: str) -> list[str]:
    """With the last character alone too, so that every character begins a token."""
    return pairs(run) + [run[-1]] * (len(run) > 1)


def indexable(text: str) -> tuple[str, str]:
    """The text with identifiers and unspaced runs taken apart, and those identifiers whole."""
    wholes: dict[str, None] = {}

    def split(found: re.Match[str]) -> str:
        if len(found[0]) > _LONGEST_NAME:
            return found[0]
        whole = found[0]
        if len(whole) <= _LONGEST_BRAND:
            # With its neighbours, so that the phrase "github actions" finds "GitHub Actions".
            start, end = max(0, found.start() - _NEIGHBOURS), found.end() + _NEIGHBOURS
            # A word that the cut may have gone through is left out.
            before = WORD.findall(found.string, start, found.start())[bool(start) :]
            after = WORD.findall(found.string[found.end() : end])[: -1 if end < len(found.string) else None]
            whole = " ".join([*before[-2:], whole, *after[:2]])
        wholes[whole] = None
        return _HUMP.sub(" ", found[0])

    text = _CAMEL.sub(split, _normal(text).replace("\0", " "))
    if not text.isascii():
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
