"""Tokens in a text, estimated on the high side without a tokenizer.

A common word costs a token. The rest of a text costs a weight for each pair of neighbouring character
classes, since that is where a tokenizer does or does not cut, and a weight for each character outside
ASCII. Letters are classes of their own, which tells code and the major languages from noise, and from
languages that break into shorter tokens.
"""

import string
import sys
from collections.abc import Container, Iterable
from itertools import filterfalse

from . import weights

# Weights are sixteenths of a token.
UNIT = 16
WORD_WEIGHT = 18
CLASSES: list[bytes] = [
    *(letter.encode() for letter in string.ascii_lowercase),
    *(b"AEIOU", b"BCDFGHLMNPRST", b"JKQVWXYZ", string.digits.encode(), b" ", b"\n\r", b"\t"),
    *(b'"', b"'", b".", b",", b"_", b"-", b"/", b"\\", b"=*#~", b"([{<", b")]}>", b":;", b"`", b"!$%&+?@^|"),
    bytes([*range(9), 11, 12, *range(14, 32), 127]),
    # By first byte in UTF-8: accented Latin, other alphabets, Indic and Thai, symbols, CJK, the rest.
    *(bytes([*range(0xC2, 0xCD), 0xE1]), bytes(range(0xCD, 0xE0)), b"\xe0", b"\xe2"),
    *(bytes(range(0xE3, 0xF0)), bytes(range(0xF0, 0xF5))),
]
_TO_CLASS = bytes(next((n for n, members in enumerate(CLASSES) if byte in members), 0) for byte in range(256))
_CONTINUATIONS, _ASCII = bytes(range(0x80, 0xC0)), bytes(range(0x80))
# So that a huge text needs no huge copies.
_SLICE = 1 << 20


def without_common(text: str, common: Container[str]) -> tuple[int, str]:
    """How many common words stand between spaces, and the text without them."""
    words = text.replace(", ", " , ").replace(". ", " . ").replace("? ", " ? ").replace("! ", " ! ").split(" ")
    rest = list(filterfalse(common.__contains__, words))
    return len(words) - len(rest), " ".join(rest)


def classes_of(data: bytes) -> bytes:
    """One byte for each character, after one for the line break that a text is taken to follow."""
    return (b"\n" + data).translate(_TO_CLASS, _CONTINUATIONS)


def _pair_table() -> list[int]:
    table = [0] * (256 * len(CLASSES))
    for first, row in enumerate(weights.PAIRS):
        for second, digit in enumerate(row):
            table[int.from_bytes(bytes([first, second]), sys.byteorder)] = int(digit, 36)
    return table


def _character_table(runs: Iterable[str]) -> bytes:
    return b"".join(bytes([int(weight)]) * int(length) for length, weight in (run.split(":") for run in runs))


COMMON_WORDS = frozenset(weights.WORDS.split())
_PAIRS = _pair_table()
_CHARACTERS = _character_table(weights.CHARACTERS.split())


def estimate(text: str) -> int:
    weight = 0
    for start in range(0, len(text), _SLICE):
        common, rest = without_common(text[start : start + _SLICE], COMMON_WORDS)
        weight += common * WORD_WEIGHT
        data = rest.encode()
        classes = memoryview(classes_of(data))
        # Read as 16-bit numbers from each of two offsets, the bytes give every pair once.
        for pairs in (classes[: len(classes) & ~1], classes[1 : 1 + (len(classes) - 1 & ~1)]):
            weight += sum(map(_PAIRS.__getitem__, pairs.cast("H")))
        if not data.isascii():
            weight += sum(map(_CHARACTERS.__getitem__, map(ord, data.translate(None, _ASCII).decode())))
    return -(-weight // UNIT)
