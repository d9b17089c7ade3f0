"""The number of tokens in a text, estimated on the high side without a tokenizer.

1. A tokenizer cuts a text wherever the kind of character changes, and each piece takes a token at least. So each
   pair of neighbouring kinds has a weight. That is all that numbers, blanks and common pieces cost.
2. Any other piece costs more by the pairs of characters in it, which tell the major languages from noise.
3. A character outside ASCII costs what it takes alone, less a saving where it is known to join the one before it.

The last two are guesses. Their errors cancel out over different pieces, but add up over one that is repeated. So
each has a margin that is a Euclidean norm: it grows slowly on varied text, and in step with the length on a repeat.

The weights are in `weights.json`, which tests/benchmarks/fit_tokens.py writes.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from importlib import resources
from itertools import filterfalse, repeat
from operator import mul
from typing import Literal, NamedTuple

import msgspec

from . import features
from .memo import SliceMemo

# Weights are sixteenths of a token.
UNIT = 16
# How far off the weights of a piece may be, for each of its characters.
MARGIN_WEIGHT = 6


class _Weights(msgspec.Struct):
    """The contents of `weights.json`."""

    # `kinds[first][second]` is the weight of a character of the kind `second` after one of the kind `first`.
    kinds: list[list[int]]
    # The same by class, within a piece that is not common.
    classes: list[list[int]]
    # The weight of every code point from 0 on, as runs of `[length, weight]`.
    characters: list[tuple[int, int]]
    # By what they save: the pairs of characters that join, one pair after another.
    joins: dict[int, list[str]]
    # The common pieces, with spaces between them.
    pieces: list[str]


class _Tables(NamedTuple):
    """The weights, in the forms that are quickest to look up."""

    # By a byte of `features.kind_pairs`.
    kinds: bytes
    # Those bytes whose weight is 0. They are most of a text, and quicker to drop than to add.
    free_kinds: bytes
    # By the two bytes of a pair of classes, read as one number.
    classes: list[int]
    # By code point, up to the last run. That is most of Unicode, and has one weight.
    characters: bytes
    later_characters: int
    # By the four bytes of a pair of characters in UTF-16, read as one number.
    joins: dict[int, int]
    pieces: frozenset[bytes]


def _class_table(rows: list[list[int]]) -> list[int]:
    table = [0] * (256 * len(rows))
    for first, row in enumerate(rows):
        for second, weight in enumerate(row):
            table[int.from_bytes((first, second), sys.byteorder)] = weight
    return table


def _join_table(joins: dict[int, list[str]]) -> dict[int, int]:
    table: dict[int, int] = {}
    for saving, lines in joins.items():
        pairs = memoryview("".join(lines).encode("utf-16-le")).cast("I")
        table |= dict.fromkeys(pairs, saving)
    return table


def _load_tables() -> _Tables:
    data = resources.files("sessiond.state.tokens").joinpath("weights.json").read_bytes()
    weights = msgspec.json.decode(data, type=_Weights)
    kinds = b"".join(map(bytes, weights.kinds))
    return _Tables(
        kinds=kinds,
        free_kinds=bytes(pair for pair, weight in enumerate(kinds) if not weight),
        classes=_class_table(weights.classes),
        characters=b"".join(weight.to_bytes() * length for length, weight in weights.characters[:-1]),
        later_characters=weights.characters[-1][1],
        joins=_join_table(weights.joins),
        pieces=frozenset(" ".join(weights.pieces).encode().split()),
    )


_TABLES = _load_tables()


def _neighbours(data: bytes, pair_format: Literal["H", "I"]) -> tuple[Iterable[int], Iterable[int]]:
    """Each pair of neighbouring units as one number: those at even offsets, and those at odd ones.

    The format is "H" for units of one byte, and "I" for units of two.
    """
    unit = 1 if pair_format == "H" else 2
    view = memoryview(data)
    even = view[: len(data) - len(data) % (2 * unit)]
    odd = view[unit : len(data) - (len(data) - unit) % (2 * unit)]
    return even.cast(pair_format), odd.cast(pair_format)


def _ascii_weight(pieces: list[bytes]) -> float:
    even, odd = _neighbours(features.classes_of(pieces), "H")
    weight_of = _TABLES.classes.__getitem__
    margin = features.characters_in_doubt(pieces) * MARGIN_WEIGHT
    return sum(map(weight_of, even)) + sum(map(weight_of, odd)) + margin


def _non_ascii_weight(text: str) -> float:
    # A character that the table lacks stays as it is, and is then dropped.
    weights = text.translate(_TABLES.characters).encode("latin-1", "ignore")
    alone = sum(weights) + (len(text) - len(weights)) * _TABLES.later_characters
    even, odd = _neighbours(text.encode("utf-16-le"), "I")
    counts = Counter(even)
    counts.update(odd)
    savings = list(map(mul, counts.values(), map(_TABLES.joins.get, counts, repeat(0))))
    margin = math.hypot(*savings)
    return alone - sum(savings) + margin


def _weight(text: str) -> float:
    data = features.shortened(text)
    weight: float = sum(features.kind_pairs(data).translate(_TABLES.kinds, _TABLES.free_kinds))
    uncommon = list(filterfalse(_TABLES.pieces.__contains__, features.pieces(data)))
    if not uncommon:
        return weight
    ascii_pieces, non_ascii = features.divided_by_script(uncommon)
    if ascii_pieces:
        weight += _ascii_weight(ascii_pieces)
    if non_ascii:
        weight += _non_ascii_weight(non_ascii)
    return weight


_WEIGHTS = SliceMemo(_weight)


def estimate(text: str) -> int:
    """About how many tokens the text takes."""
    return math.ceil(_WEIGHTS.total(text) / UNIT)
