"""Going through a text a slice at a time.

A call into C, such as a regex or `str.split`, holds the interpreter until it returns, even in a thread. On a whole
message, which may have 64 MiB, that would hold up every client. Between two slices, other threads get their turns.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

# The slowest of our regexes takes a few milliseconds for this much.
SLICE_CHARACTERS = 1 << 14
# Where a text is best cut, in order of preference.
_BREAKS = ("\n", ". ", " ", "。", ",", "/")


def slices(text: str, overlap: int = 0) -> Iterator[str]:
    """The text in slices, each followed by the first `overlap` characters of the next."""
    for start in range(0, len(text), SLICE_CHARACTERS):
        yield text[start : start + SLICE_CHARACTERS + overlap]


def slices_at_breaks(text: str) -> Iterator[str]:
    """The text in slices that end with a line or a word, wherever there is such an end in reach."""
    start = 0
    while len(text) - start > SLICE_CHARACTERS:
        end = _last_break(text, start + SLICE_CHARACTERS // 2, start + SLICE_CHARACTERS)
        yield text[start:end]
        start = end
    yield text[start:]


def _last_break(text: str, earliest: int, latest: int) -> int:
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, latest)) >= 0:
            return found + len(mark)
    return latest


def slices_between(text: str, start: int, end: int) -> Iterator[str]:
    """`text[start:end]` in slices."""
    for offset in range(start, end, SLICE_CHARACTERS):
        yield text[offset : min(offset + SLICE_CHARACTERS, end)]


def joined(parts: Iterable[str]) -> str:
    """As `"".join`, which would copy all the parts in one call."""
    text = ""
    for part in parts:
        # CPython grows a local string in place. It copies it only for a part whose characters take more bytes.
        text += part
    return text


def joined_lines(texts: Sequence[str]) -> str:
    """As `"\\n".join`."""
    if len(texts) == 1 or sum(map(len, texts)) <= SLICE_CHARACTERS:
        return "\n".join(texts)
    later = (part for text in texts[1:] for part in chain("\n", slices(text)))
    return joined(chain(slices(texts[0]), later))


def find(text: str, wanted: str, start: int = 0) -> int:
    """As `str.find`."""
    for offset in range(start, len(text), SLICE_CHARACTERS):
        if (found := text.find(wanted, offset, offset + SLICE_CHARACTERS + len(wanted))) >= 0:
            return found
    return -1


def matches_from(opening: str, pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """As `pattern.finditer`, for a pattern whose matches all begin with `opening`."""
    position = 0
    while (start := find(text, opening, position)) >= 0:
        match = pattern.match(text, start)
        if match:
            yield match
        position = match.end() if match else start + 1
