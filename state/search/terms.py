"""Text and queries as the search index sees them. The index itself folds case and accents, and stems English."""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from ...protocol.slices import SLICE_CHARACTERS, joined, slices_at_breaks
from .literals import literals_in, token_of
from .words import (
    STOP_WORDS,
    UNSPACED,
    WORD,
    content_words,
    has_only_ascii_words,
    is_unspaced,
    may_be_unspaced,
    pairs,
    spaced_ascii,
)

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# Normalizing sorts each run of combining marks, in quadratic time. No language has a run this long, so it is cut.
_LONG_RUN_OF_MARKS = re.compile(r"((?:[^\x00-\u02ff\w]|[\uff9e\uff9f]){32})")
# Where a camelCase name is split: "parse|HTTP|Header".
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# A name from its first hump on, in a text's shape (see `_shape_table`), where it is much quicker to find.
_HUMP_IN_SHAPE = re.compile(rb"A(?:(?<=aA)|Aaa)[Aa]*")
# What is longer is base64 or the like, whose pieces would only swell the index.
_LONGEST_NAME = 100
# A camelCase name this short may be a brand, such as "GitHub", which people search for as a word of a phrase.
_LONGEST_BRAND = 12
# After a name, these show that it is in code, where nobody looks for it as a word of a phrase.
_CODE_PUNCTUATION = frozenset("([{<>=;:")
# A brand is indexed with so many words on each side, from within so many characters.
_NEIGHBOUR_WORDS = 2
_NEIGHBOUR_CHARACTERS = 40

_PHRASE_OR_WORD = re.compile(r'["“”„]([^"“”„]*)["“”]|(\S+)')
LONGEST_QUERY = 20_000
_MOST_TERMS = 48
_MOST_WORDS_IN_TERM = 48
_MOST_LITERALS = 8
# A word as a sentence has it, with any apostrophes, hyphens and punctuation around it.
_PROSE = re.compile(r"[(\[‘'¿¡]*+[^\W\d_]++(?:['’-][^\W\d_]++)*+[)\]’'.,:;?!…]*+")
_QUESTION_WORDS = frozenset(
    "what which who whom whose when where why how is are was were do does did can could should".split()
)


def _shape_table() -> bytes:
    """A table that turns ASCII into its shape: `A` for a capital, `a` for a small letter or a digit, else a space."""
    table = bytearray(b" " * 256)
    for character in string.ascii_uppercase:
        table[ord(character)] = ord("A")
    for character in string.ascii_lowercase + string.digits:
        table[ord(character)] = ord("a")
    return bytes(table)


_TO_SHAPE = _shape_table()


def _normalized(text: str) -> str:
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFKC", text):
        text = "".join(unicodedata.normalize("NFKC", part) for part in _LONG_RUN_OF_MARKS.split(text))
    # A variation selector is a mark, and would join an emoji to the next word.
    return text.replace("\ufe0f", " ")


def _split_unspaced(match: re.Match[str]) -> str:
    """An unspaced run as its pairs, and then its last character alone, so that every character begins a token."""
    run = match[0]
    tokens = pairs(run)
    if len(run) > 1:
        tokens.append(run[-1])
    return f" {' '.join(tokens)} "


@lru_cache(4096)
def _split_camel_case(name: str) -> str:
    return _HUMP.sub(" ", name)


def _with_neighbours(text: str, names: list[tuple[int, int]]) -> dict[int, str]:
    """By its start: each of these names with the words around it, so that "github actions" finds "GitHub Actions"."""
    spaced = spaced_ascii(text)
    are_words_ascii = has_only_ascii_words(text)
    phrases: dict[int, str] = {}
    for start, end in names:
        window_start = start - _NEIGHBOUR_CHARACTERS if start > _NEIGHBOUR_CHARACTERS else 0
        window_end = end + _NEIGHBOUR_CHARACTERS
        if are_words_ascii or text[window_start:window_end].isascii():
            before = spaced[window_start:start].split()
            after = spaced[end:window_end].split()
        else:
            before = WORD.findall(text, window_start, start)
            after = WORD.findall(text[end:window_end])
        # A word that the window's edge may have cut is left out.
        if window_start > 0:
            del before[:1]
        if window_end < len(text):
            del after[-1:]
        phrases[start] = " ".join([*before[-_NEIGHBOUR_WORDS:], text[start:end], *after[:_NEIGHBOUR_WORDS]])
    return phrases


def _split_names(text: str) -> tuple[str, str]:
    """The text with its camelCase names split into words, and those names whole."""
    shape = text.encode("ascii", "replace").translate(_TO_SHAPE)
    pieces: list[str] = []
    # By their starts.
    whole_names: dict[int, str] = {}
    brands: list[tuple[int, int]] = []
    copied_to = 0
    for hump in _HUMP_IN_SHAPE.finditer(shape):
        end = hump.end()
        start = shape.rfind(b" ", 0, end) + 1
        if end - start > _LONGEST_NAME:
            continue
        whole_names[start] = name = text[start:end]
        pieces += (text[copied_to:start], _split_camel_case(name))
        copied_to = end

        may_be_brand = (
            end - start <= _LONGEST_BRAND
            and text[start - 1 : start] != "."
            and text[end : end + 1] not in _CODE_PUNCTUATION
        )
        if may_be_brand:
            brands.append((start, end))
    pieces.append(text[copied_to:])
    if brands:
        whole_names |= _with_neighbours(text, brands)
    return "".join(pieces), " ".join(dict.fromkeys(whole_names.values()))


def indexable(text: str) -> tuple[str, str]:
    """The two texts to index: this one with its names and unspaced runs split, and its names and literals whole."""
    if len(text) <= SLICE_CHARACTERS:
        return _indexable_at_once(_normalized(text))
    wholes: list[str] = []

    def split_parts() -> Iterator[str]:
        for more_text, more_wholes in _indexable_in_slices(text):
            wholes.append(more_wholes)
            yield more_text

    return joined(split_parts()), joined(wholes)


def _indexable_in_slices(text: str) -> Iterator[tuple[str, str]]:
    parts = map(_normalized, slices_at_breaks(text))
    for part, following in pairwise(chain(parts, [""])):
        if is_unspaced(following) and is_unspaced(part[-1]):
            # The run goes on, so it has a pair across the cut, and its last character is yet to come.
            split_text, wholes = _indexable_at_once(part + following[0])
            split_text = split_text.removesuffix(f"{following[0]} ")
        else:
            split_text, wholes = _indexable_at_once(part)
        yield split_text, f"{wholes} " if following else wholes


def _indexable_at_once(normalized: str) -> tuple[str, str]:
    text = normalized.replace("\0", " ")
    literal_tokens = token_of(" ".join(literals_in(text)))
    text, whole_names = _split_names(text)
    if may_be_unspaced(text):
        text = _UNSPACED_RUN.sub(_split_unspaced, text)
    return text, f"{whole_names} {literal_tokens}"


class Term(NamedTuple):
    """One word or phrase of a query. Its words are only letters and digits, so they are safe inside quotes."""

    words: tuple[str, ...]
    # Whether the last word is only the start of a word.
    is_prefix: bool = False
    # Those of its words that the query wrote with symbols. A match that has the symbols too is better.
    literals: tuple[str, ...] = ()

    def token_runs(self) -> list[tuple[list[str], bool]]:
        """The runs of the index's tokens that match the term, each with whether its last token is a prefix."""
        split_text, _ = indexable(" ".join(self.words))
        tokens = split_text.split()
        last_word = self.words[-1]
        if is_unspaced(last_word):
            # In a text the run may go on, and then its last character is no token by itself.
            if len(last_word) > 1:
                return [(tokens[:-1], False)]
            return [(tokens, True)]

        token_runs = [tokens]
        if tokens != list(self.words):
            token_runs.append(list(self.words))
        if self.is_prefix:
            token_runs.append([*tokens[:-1], _start_of_stem(tokens[-1])])
        return [(run, self.is_prefix) for run in token_runs]


def _start_of_stem(prefix: str) -> str:
    """What the stem of a word with this prefix begins with. A stem can be shorter, and turns a last y into an i."""
    start = prefix[: max(3, len(prefix) - 4)]
    return start.rstrip("yY") or start


def search_terms(query: str) -> list[Term]:
    """The terms of a search, which are all required. Stop words count only if there is nothing else.

    Quotes make a phrase, as does `a-b`, and `word*` is a prefix. Nothing is a syntax error.
    """
    terms: list[Term] = []
    stop_terms: list[Term] = []
    for quoted, unquoted in _PHRASE_OR_WORD.findall(_normalized(query[:LONGEST_QUERY])):
        text = quoted or unquoted
        words = WORD.findall(text)[:_MOST_WORDS_IN_TERM]
        if not words:
            continue
        term = Term(tuple(words), is_prefix=text.endswith("*"), literals=tuple(literals_in(text)[:_MOST_LITERALS]))
        if unquoted.lower() in STOP_WORDS:
            stop_terms.append(term)
        else:
            terms.append(term)
    distinct = list(dict.fromkeys(terms or stop_terms))
    return distinct[:_MOST_TERMS]


def question_terms(question: str) -> list[Term]:
    """The terms of a question, of which none is required: one for each word, and one more for each literal.

    Stop words count only if all are.
    """
    question = _normalized(question[:LONGEST_QUERY])
    words: list[str] = []
    for word in WORD.findall(question):
        if is_unspaced(word):
            words += pairs(word)
        elif len(word) <= _LONGEST_NAME:
            words.append(word)
    distinct = list({word.lower(): word for word in words}.values())
    meaningful = [word for word in distinct if word.lower() not in STOP_WORDS]
    # Of a long message, the longest words are the likeliest to be rare.
    longest_first = sorted(meaningful or distinct, key=len, reverse=True)
    literal_tokens = map(token_of, literals_in(question)[:_MOST_LITERALS])
    return [Term((word,)) for word in (*longest_first[:_MOST_TERMS], *literal_tokens)]


def _is_prose(unquoted: str) -> bool:
    """Whether a part of a query is ordinary language, and no identifier, path, literal or prefix."""
    # Other scripts have marks in their words, or no spaces between them, and identifiers are seldom written in them.
    if unquoted[0].isalpha() and not unquoted[0].isascii():
        return not unquoted.endswith("*")
    return bool(_PROSE.fullmatch(unquoted)) and not _HUMP.search(unquoted)


class QueryParts(NamedTuple):
    """A query's ordinary words, and its phrases, identifiers and prefixes. Each is text in the syntax of a query."""

    prose: str
    precise: str

    @property
    def has_meaning(self) -> bool:
        """Whether it describes something. Phrases and identifiers alone ask for those, not for what is like them."""
        return bool(content_words(self.prose))


def split_query(query: str) -> QueryParts:
    prose: list[str] = []
    precise: list[str] = []
    for part in _PHRASE_OR_WORD.finditer(_normalized(query[:LONGEST_QUERY])):
        if WORD.search(part[0]):
            (prose if _is_prose(part[0]) else precise).append(part[0])
    return QueryParts(" ".join(prose), " ".join(precise))


def partial_terms(query: str) -> list[Term]:
    """The terms of a search in which none is required. A phrase or an identifier still counts only as a whole."""
    prose, precise = split_query(query)
    words = [term for term in question_terms(prose) if term.words[0].lower() not in STOP_WORDS]
    return [*search_terms(precise), *words][:_MOST_TERMS]


def is_question(query: str) -> bool:
    """Whether a query ends in a question mark, or begins as an English question does."""
    query = _normalized(query[:LONGEST_QUERY]).strip().lower()
    first_word = WORD.match(query)
    return query.endswith("?") or bool(first_word and first_word[0] in _QUESTION_WORDS)
