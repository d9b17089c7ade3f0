"""What the token estimate sees in a text. The estimate weighs these features, and the fit finds their weights.

Every append runs this, so it works on UTF-8, and the loops over characters are left to C.
"""

import math
import re
import string
from collections import Counter
from collections.abc import Iterable
from operator import mul

_LETTERS = string.ascii_letters.encode()
_MARKS = string.punctuation.encode()
_NON_ASCII = bytes(range(0x80, 0xFF))
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# It stands for a run of blanks. UTF-8 has no such byte.
RUN = b"\xff"
# In a piece, these stand for the space before a word and the line break after a mark, since blanks divide pieces.
SPACE = b"\x01"
BREAK = b"\x02"

# The bytes of each kind of character. A kind is known by its index here, which must fit in four bits.
KINDS: list[bytes] = [
    bytes([*range(9), 11, 12, *range(14, 32), 127]),  # control characters
    string.ascii_lowercase.encode(),
    string.ascii_uppercase.encode(),
    string.digits.encode(),
    _MARKS,
    b" ",
    b"\t",
    b"\n",
    b"\r",
    RUN,
    # Outside ASCII, a character's kind is that of its first byte.
    bytes([*range(0xC2, 0xCD), 0xE1]),  # accented Latin
    bytes(range(0xCD, 0xE0)),  # other alphabets
    b"\xe0",  # Indic and Thai
    b"\xe2",  # symbols
    bytes(range(0xE3, 0xF0)),  # CJK
    bytes(range(0xF0, 0xF5)),  # the rest
]
# Likewise the finer classes of the characters within a piece. The first is that of what stands between two pieces.
CLASSES: list[bytes] = [
    b" ",
    SPACE,
    BREAK,
    *(bytes([byte]) for byte in string.ascii_lowercase.encode() + _MARKS),
    b"AEIOU",
    b"BCDFGHLMNPRST",
    b"JKQVWXYZ",
]

# A run of spaces or tabs is one token up to these lengths, apart from its last, which goes with what follows.
_SPACE_RUN = re.compile(rb"   {0,62}")
_TAB_RUN = re.compile(rb"\t\t\t{0,14}")
# Four of one of these are one token.
_RULE_CHARACTERS = [character.encode() for character in "─━═"]


def _index_table(groups: Iterable[bytes]) -> bytes:
    """A table for `bytes.translate` that turns each byte into the index of its group."""
    table = bytearray(256)
    for index, members in enumerate(groups):
        for byte in members:
            table[byte] = index
    return bytes(table)


def _keeping_table(kept: bytes, replaced: bytes = b" ", replacement: bytes = b" ") -> bytes:
    """A table for `bytes.translate` that keeps some bytes, replaces one, and turns all others into spaces."""
    table = bytearray(byte if byte in kept else ord(" ") for byte in range(256))
    table[ord(replaced)] = ord(replacement)
    return bytes(table)


_TO_KIND = _index_table(KINDS)
_TO_CLASS = _index_table(CLASSES)
_ONLY_WORDS = _keeping_table(_LETTERS + _NON_ASCII, b" ", SPACE)
_ONLY_MARKS = _keeping_table(_MARKS, b"\n", BREAK)
_ONLY_ASCII = _keeping_table(bytes(range(0x80)))
_ONLY_NON_ASCII = _keeping_table(_NON_ASCII + SPACE)


def shortened(text: str) -> bytes:
    """The text in UTF-8, with the runs shortened that a tokenizer takes as one."""
    data = _SPACE_RUN.sub(RUN + b" ", text.encode())
    if "\t" in text:
        data = _TAB_RUN.sub(RUN + b"\t", data)
    if not text.isascii():
        for character in _RULE_CHARACTERS:
            data = data.replace(character * 4, character)
    return data


def kind_pairs(data: bytes) -> bytes:
    """A byte for each character: the kind of the one before it in the high four bits, and its own in the low four."""
    kinds = data.translate(_TO_KIND, _CONTINUATION_BYTES)
    # Shifting all the bytes as one number moves each kind into the next byte's high bits.
    number = int.from_bytes(kinds)
    return (number | number >> 4).to_bytes(len(kinds))


def pieces(data: bytes) -> list[bytes]:
    """The words, each with the space before it, and then the runs of marks, each with the line break after it."""
    words = data.translate(_ONLY_WORDS).replace(SPACE, b" " + SPACE)
    marks = data.translate(_ONLY_MARKS).replace(BREAK, BREAK + b" ")
    return words.split() + marks.split()


def divided_by_script(some_pieces: list[bytes]) -> tuple[list[bytes], str]:
    """The runs of ASCII in these pieces, and the runs of other characters as one text, with a gap before each."""
    data = b" ".join(some_pieces)
    if data.isascii():
        return some_pieces, ""
    ascii_runs = [run for run in data.translate(_ONLY_ASCII).split() if run != SPACE]
    other_runs = [run for run in data.translate(_ONLY_NON_ASCII).split() if run != SPACE]
    # `SPACE` is a gap too.
    return ascii_runs, b" ".join([b"", *other_runs]).replace(b" " + SPACE, SPACE).decode()


def classes_of(ascii_pieces: list[bytes]) -> bytes:
    """The class of each character in these pieces, and of the gap before each piece."""
    return b" ".join([b"", *ascii_pieces]).translate(_TO_CLASS)


def characters_in_doubt(ascii_pieces: list[bytes]) -> float:
    """The Euclidean norm of how many characters each distinct piece has, over all the times that it occurs."""
    counts = Counter(ascii_pieces)
    return math.hypot(*map(mul, counts.values(), map(len, counts)))
