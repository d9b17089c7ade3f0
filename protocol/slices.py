"""Going through a text a slice at a time.

A call into C, such as a regex or `str.split`, holds the interpreter until it returns, even in a thread. On a whole
message, which may have 64 MiB, that would hold up every client. Between two slices, other threads get their turns.
"""

import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

# The slowest of our regexes takes a few milliseconds for this much.
SLICE_CHARACTERS = 1 << 14
_MOST_JOINED_AT_ONCE = 1 << 20
# A search in slices sees at least this much of each match.
_SEARCH_OVERLAP = 1 << 12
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
    remaining = iter(parts)
    first_parts: list[str] = []
    length = 0
    for part in remaining:
        first_parts.append(part)
        length += len(part)
        if length > _MOST_JOINED_AT_ONCE:
            return _joined_part_by_part(chain(first_parts, remaining))
    return "".join(first_parts)


def _joined_part_by_part(parts: Iterable[str]) -> str:
    """Only the C API can fill a string bit by bit. `+=` copies it whenever it must move, or take wider characters."""
    # Imported late, since few programs come here.
    from ctypes import PYFUNCTYPE, c_ssize_t, c_uint32, c_void_p, py_object, pythonapi

    new_string = PYFUNCTYPE(py_object, c_ssize_t, c_uint32)(("PyUnicode_New", pythonapi))
    copy_signature = PYFUNCTYPE(c_ssize_t, c_void_p, c_ssize_t, py_object, c_ssize_t, c_ssize_t)
    copy_characters = copy_signature(("PyUnicode_CopyCharacters", pythonapi))

    # In UTF-8, the parts may take a quarter of the memory.
    encoded: deque[bytes] = deque()
    length = ceiling = 0
    for part in parts:
        encoded.append(part.encode(errors="surrogatepass"))
        length += len(part)
        ceiling = max(ceiling, _ceiling_of(part))

    # A string with a second reference may not be written to. So it goes by its address, and is in no variable, which
    # a debugger would refer to.
    holder: list[str] = [new_string(length, ceiling)]
    position = 0
    while encoded:
        part = encoded.popleft().decode(errors="surrogatepass")
        position += copy_characters(id(holder[0]), position, part, 0, len(part))
    return holder[0]


def _ceiling_of(text: str) -> int:
    """The highest code point of the form in which CPython keeps this text: ASCII, or 1, 2 or 4 bytes a character."""
    if text.isascii():
        return 0x7F
    if len(text.encode("utf-16-le", "surrogatepass")) > 2 * len(text):
        return sys.maxunicode
    try:
        text.encode("latin-1")
    except UnicodeEncodeError:
        return 0xFFFF
    return 0xFF


def joined_lines(texts: Sequence[str]) -> str:
    """As `"\\n".join`."""
    if len(texts) == 1 or sum(map(len, texts)) <= SLICE_CHARACTERS:
        return "\n".join(texts)
    later = (part for text in texts[1:] for part in chain("\n", slices(text)))
    return joined(chain(slices(texts[0]), later))


def utf_8(text: str) -> bytes:
    """As `str.encode`. A join of bytes lets other threads run while it copies."""
    if len(text) <= SLICE_CHARACTERS:
        return text.encode()
    return b"".join(map(str.encode, slices(text)))


def find(text: str, wanted: str, start: int = 0, end: int = sys.maxsize) -> int:
    """As `str.find`."""
    for offset in range(start, min(end, len(text)), SLICE_CHARACTERS):
        if (found := text.find(wanted, offset, min(end, offset + SLICE_CHARACTERS + len(wanted)))) >= 0:
            return found
    return -1


def search(pattern: re.Pattern[str], text: str, start: int = 0) -> re.Match[str] | None:
    """As `pattern.search`, for a pattern whose matches are short, or still match when their ends are cut off."""
    while start < len(text):
        end = start + SLICE_CHARACTERS
        candidate = pattern.search(text, start, end + _SEARCH_OVERLAP)
        if candidate is None or candidate.start() >= end:
            start = end
        elif match := pattern.match(text, candidate.start()):
            return match
        else:
            start = candidate.start() + 1
    return None


def finditer(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """As `pattern.finditer`, for a pattern that `search` takes and that matches no empty text."""
    position = 0
    while match := search(pattern, text, position):
        yield match
        position = match.end()
