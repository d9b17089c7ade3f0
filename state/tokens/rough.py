"""A rough count of a text's tokens, which is quick enough for every append.

It weighs only the pairs of neighbouring kinds of character, so that on English and code it comes to about what
`estimate` does. That would not hold for other languages or for very long words, which it leaves to `estimate`.

The weights are in `rough_weights.json`, which tests/benchmarks/fit_rough_tokens.py writes.
"""

import math
import string
from importlib import resources

import msgspec

from ...protocol.slices import SLICE_CHARACTERS
from . import features
from .estimate import estimate

# Weights are this many to a token.
UNIT = 64
# A text is unusual if more of it than these shares is symbols, other bytes beyond ASCII, or within lowercase words.
_MOST_SYMBOLS = 0.1
_MOST_EXTRA_BYTES = 0.05
_MOST_WITHIN_WORDS = 0.75
# Arrows, boxes and typographic quotes take three bytes, and begin with this one. Tools' output is full of them.
_SYMBOL_START = 0xE2
# A text is prose if at most this share of it is other bytes than these.
_MOST_BESIDE_PROSE = 0.1
_PROSE_BYTES = f"{string.ascii_lowercase} ".encode() + bytes(range(0x80, 0x100))
# English has a "th" in about 50 characters. Prose with less than one in so many is taken for another language.
_MOST_BYTES_PER_TH = 300

_ROWS = msgspec.json.decode(resources.files("sessiond.state.tokens").joinpath("rough_weights.json").read_bytes())
# By a byte of `features.kind_pairs`.
_WEIGHTS = b"".join(map(bytes, _ROWS))
# This pair is most of a text, and quicker to count than to add.
_WITHIN_WORD = features.kind_pairs(b"aa")[1:]
_WITHIN_WORD_WEIGHT = _WEIGHTS[_WITHIN_WORD[0]]
# In a shorter text the shares mean little, and the count is a few tokens either way.
_SHORT_CHARACTERS = 40


def rough_count(text: str) -> int:
    """About how many tokens `estimate` gives the text."""
    if len(text) <= SLICE_CHARACTERS:
        return _count_slice(text)
    starts = range(0, len(text), SLICE_CHARACTERS)
    return sum(_count_slice(text[start : start + SLICE_CHARACTERS]) for start in starts)


def _count_slice(text: str) -> int:
    data = text.encode()
    if not text.isascii() and _is_far_from_ascii(data, len(text)):
        return estimate(text)
    pairs = features.kind_pairs(data)
    other_weights = pairs.translate(_WEIGHTS, _WITHIN_WORD)
    within_words = len(pairs) - len(other_weights)
    has_long_words = within_words > len(text) * _MOST_WITHIN_WORDS
    if len(text) > _SHORT_CHARACTERS and (has_long_words or _is_prose_but_not_english(data)):
        return estimate(text)
    return math.ceil((sum(other_weights) + within_words * _WITHIN_WORD_WEIGHT) / UNIT)


def _is_far_from_ascii(data: bytes, characters: int) -> bool:
    symbols = data.count(_SYMBOL_START)
    extra_bytes = len(data) - characters - 2 * symbols
    return symbols > characters * _MOST_SYMBOLS or extra_bytes > characters * _MOST_EXTRA_BYTES


def _is_prose_but_not_english(data: bytes) -> bool:
    """Its words take several tokens each, where the weights expect one."""
    if data.count(b"th") * _MOST_BYTES_PER_TH >= len(data):
        return False
    return len(data.translate(None, _PROSE_BYTES)) <= len(data) * _MOST_BESIDE_PROSE
