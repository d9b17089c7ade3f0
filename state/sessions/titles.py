"""A session's title and one-line summary, from its own words."""

import re
import unicodedata

TITLE_WIDTH = 80
SUMMARY_WIDTH = 140
# A headline comes from the start of a message, however long the rest.
_READ = 2000
FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_MARKUP = re.compile(r"^[ \t]*(?:#{1,6}|[-*>])[ \t]+|\*\*|`", re.MULTILINE)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_SENTENCE_END = re.compile(r"[.!?](?= )|[。！？]")


def one_line(text: str) -> str:
    return " ".join(text.split())


def shorten(line: str, width: int) -> str:
    """At most `width` characters, cut between words where there are words."""
    if len(line) <= width:
        return line
    end = line.rfind(" ", width // 2, width)
    if end < 0:
        end = width - 1
        while end > 1 and _joins(line[end - 1], line[end]):
            end -= 1
    return line[:end].rstrip(" ,;:") + "…"


def _joins(before: str, after: str) -> bool:
    """Whether a cut between two characters would split an accented letter or an emoji."""
    return "\u200d" in (before, after) or unicodedata.category(after) in ("Mn", "Mc", "Me", "Sk")


def headline(text: str, width: int) -> str:
    """The first sentences of the prose, as many as it takes to say something."""
    text = _ESCAPES.sub("", text[:_READ])
    line = one_line(_MARKUP.sub("", FENCED.sub(" ", text))) or one_line(text)
    if len(line) > width and (end := _SENTENCE_END.search(line, width // 4, width)):
        return line[: end.end()]
    return shorten(line, width)
