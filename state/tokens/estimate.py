"""The number of tokens in a text, estimated on the high side without a tokenizer.

A common word costs a token. The rest of a text costs a weight for each pair of neighbouring character
classes, since that is where a tokenizer does or does not cut, and a weight for each character outside
ASCII. Letters are classes of their own, which tells code and the major languages from noise, and from
languages that break into shorter tokens.

The weights are in `weights.json`, which tests/benchmarks/fit_tokens.py writes.
"""

import string
import sys
from collections.abc import Container, Iterable
from importlib import resources
from itertools import filterfalse

import msgspec

# Weights are sixteenths of a token.
UNIT = 16
WORD_WEIGHT = 18
# The bytes of each character class. A class is known by its index here.
CLASSES: list[bytes] = [
    *(letter.encode() for letter in string.ascii_lowercase),
    b"AEIOU",
    b"BCDFGHLMNPRST",
    b"JKQVWXYZ",
    string.digits.encode(),
    b" ",
    b"\n\r",
    b"\t",
    b'"',
    b"'",
    b".",
    b",",
    b"_",
    b"-",
    b"/",
    b"\\",
    b"=*#~",
    b"([{<",
    b")]}>",
    b":;",
    b"`",
    b"!$%&+?@^|",
    bytes([*range(9), 11, 12, *range(14, 32), 127]),  # control characters
    # Outside ASCII, a character's class is that of its first byte in UTF-8.
    bytes([*range(0xC2, 0xCD), 0xE1]),  # accented Latin
    bytes(range(0xCD, 0xE0)),  # other alphabets
    b"\xe0",  # Indic and Thai
    b"\xe2",  # symbols
    bytes(range(0xE3, 0xF0)),  # CJK
    bytes(range(0xF0, 0xF5)),  # the rest
]
_ASCII_BYTES = bytes(range(0x80))
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# A text is read this many characters at a time, so that a huge one needs no huge copies.
_CHUNK_CHARACTERS = 1 << 20


class _Weights(msgspec.Struct):
    """The contents of `weights.json`."""

    # `pairs[first][second]` is the weight of a character of the class `second` after one of the class `first`.
    pairs: list[list[int]]
    # The weight of every code point from 0 on, as runs of `[length, weight]`.
    characters: list[tuple[int, int]]
    # The common words.
    words: frozenset[str]


def _class_table() -> bytes:
    """A table for `bytes.translate` that turns each byte into the index of its class."""
    table = bytearray(256)
    for index, members in enumerate(CLASSES):
        for byte in members:
            table[byte] = index
    return bytes(table)


def _pair_table(rows: list[list[int]]) -> list[int]:
    """The weight of each pair of classes, indexed by its two bytes read as one 16-bit number."""
    table = [0] * (256 * len(CLASSES))
    for first, row in enumerate(rows):
        for second, weight in enumerate(row):
            table[int.from_bytes((first, second), sys.byteorder)] = weight
    return table


def _character_table(runs: Iterable[tuple[int, int]]) -> bytes:
    """The weight of each character, indexed by its code point."""
    return b"".join(weight.to_bytes() * length for length, weight in runs)


def _load_tables() -> tuple[frozenset[str], list[int], bytes]:
    """The common words, and the tables of weights for pairs and for characters."""
    data = resources.files("sessiond.state.tokens").joinpath("weights.json").read_bytes()
    weights = msgspec.json.decode(data, type=_Weights)
    return weights.words, _pair_table(weights.pairs), _character_table(weights.characters)


_TO_CLASS = _class_table()
COMMON_WORDS, _PAIR_WEIGHTS, _CHARACTER_WEIGHTS = _load_tables()


def without_common(text: str, common: Container[str]) -> tuple[int, str]:
    """How many common words stand between spaces, and the text without them."""
    words = text.replace(", ", " , ").replace(". ", " . ").replace("? ", " ? ").replace("! ", " ! ").split(" ")
    rest = list(filterfalse(common.__contains__, words))
    return len(words) - len(rest), " ".join(rest)


def classes_of(data: bytes) -> bytes:
    """The class of each character in this UTF-8, after that of the line break that a text is taken to follow."""
    return (b"\n" + data).translate(_TO_CLASS, _CONTINUATION_BYTES)


def estimate(text: str) -> int:
    """About how many tokens the text takes. Every append runs this, so the loops over characters are left to C."""
    weight = 0
    for start in range(0, len(text), _CHUNK_CHARACTERS):
        common_count, rest = without_common(text[start : start + _CHUNK_CHARACTERS], COMMON_WORDS)
        weight += common_count * WORD_WEIGHT

        data = rest.encode()
        classes = memoryview(classes_of(data))
        # Read as 16-bit numbers from each of two offsets, the bytes give every pair once.
        for offset in (0, 1):
            pair_count = (len(classes) - offset) // 2
            pairs = classes[offset : offset + 2 * pair_count].cast("H")
            weight += sum(map(_PAIR_WEIGHTS.__getitem__, pairs))

        if not data.isascii():
            non_ascii = data.translate(None, _ASCII_BYTES).decode()
            weight += sum(map(_CHARACTER_WEIGHTS.__getitem__, map(ord, non_ascii)))
    # Rounded up to whole tokens.
    return (weight + UNIT - 1) // UNIT
