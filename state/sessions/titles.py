"""Shortening text to one line, as for a session's title and its one-line summary. `headlines` chooses those."""

import unicodedata
from collections.abc import Iterator

from ...protocol.slices import SLICE_CHARACTERS, joined, slices

TITLE_WIDTH = 80
SUMMARY_WIDTH = 140
QUESTION_MARKS = ("?", "？", "؟")
_ZERO_WIDTH_JOINER = "\u200d"
# Unicode's categories for marks and modifiers, which belong to the character before them.
_COMBINING = ("Mn", "Mc", "Me", "Sk")


def one_line(text: str) -> str:
    """The text with each run of white space made one space."""
    if len(text) <= SLICE_CHARACTERS:
        return " ".join(text.split())
    return joined(_one_line_in_slices(text))


def _one_line_in_slices(text: str) -> Iterator[str]:
    has_begun = False
    follows_space = False
    for part in slices(text):
        if words := " ".join(part.split()):
            yield f" {words}" if has_begun and (follows_space or part[0].isspace()) else words
            has_begun = True
        follows_space = part[-1].isspace()


def shorten(line: str, width: int) -> str:
    """The line cut to at most `width` characters, between words where there are words."""
    if len(line) <= width:
        return line
    end = line.rfind(" ", width // 2, width)
    if end < 0:
        end = width - 1
        while end > 1 and _belong_together(line[end - 1], line[end]):
            end -= 1
    return line[:end].rstrip(" ,;:") + "…"


def _belong_together(before: str, after: str) -> bool:
    """Whether a cut between two characters would split an accented letter or an emoji."""
    return _ZERO_WIDTH_JOINER in (before, after) or unicodedata.category(after) in _COMBINING
