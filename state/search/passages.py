"""Cutting a text into the passages that are embedded. One vector for a long text would blur all that it says."""

import re
from collections.abc import Iterator

# Raise the versions of the indexes that hold vectors when the passages change.
PASSAGE_CHARACTERS = 300
_MOST_PASSAGES = 16
# No more of a text is looked at.
_LONGEST_TEXT = 20_000

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")
_LETTER = re.compile(r"[^\W\d_]")


def passages_of(text: str) -> list[str]:
    """The first of a text's prose, in runs of whole sentences. An ellipsis stands for a block of code."""
    prose = _CODE_BLOCK.sub(" … ", text[:_LONGEST_TEXT])
    passages: list[str] = []
    for sentence in _sentences(prose):
        if passages and len(passages[-1]) + len(sentence) < PASSAGE_CHARACTERS:
            passages[-1] += f" {sentence}"
        else:
            passages.append(sentence)
    return list(filter(_LETTER.search, passages))[:_MOST_PASSAGES]


def _sentences(text: str) -> Iterator[str]:
    """One that is too long for a passage comes in pieces, cut at spaces if it has any."""
    for spaced in _SENTENCE_BREAK.split(text):
        sentence = " ".join(spaced.split())
        while len(sentence) > PASSAGE_CHARACTERS:
            space = sentence.rfind(" ", 0, PASSAGE_CHARACTERS + 1)
            cut = space if space > 0 else PASSAGE_CHARACTERS
            yield sentence[:cut]
            sentence = sentence[cut:].lstrip()
        if sentence:
            yield sentence
