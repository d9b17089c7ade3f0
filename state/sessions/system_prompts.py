"""Telling a new version of a system message from a separate one, by fingerprints that are small enough to keep.

Callers do not say which they send. To take a separate instruction for a version would drop one from every context, so
the shorter a message is, the more exactly it must match.
"""

import heapq
import re
import zlib
from itertools import pairwise
from typing import NamedTuple

from ...protocol.jsontext import dumps
from ...protocol.slices import slices_at_breaks
from ..log.messages import Message, text_of

# In scripts that are written without spaces, each character stands for a word.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\w")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE_OR_TIME = re.compile(
    rf"""\d{{4}}[-/.年]\d\d?[-/.月]\d\d?
    | \b\d\d?[-/.]\d\d?[-/.]\d{{4}} | \b\d\d?/\d\d?/\d\d\b
    | \d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[ap]m\b)?
    | \b(?:{_DAY}\ (?:of\ )?{_MONTH}|{_MONTH}\ +{_DAY})(?:,?\ \d{{4}})?\b | \b{_MONTH}\ \d{{4}}\b
    | \b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b""",
    re.VERBOSE,
)
# With one of these, a short message's date is the present one, and not that of some event.
_CLOCK_WORDS = frozenset(("today", "now", "current", "date", "time"))
# Dates are looked for in this much of a message. A longer one is told by its words.
_MOST_DATED_CHARACTERS = 1000
# Two messages that agree for this long are versions of one.
_MOST_CHARACTERS = 250_000
_SAMPLE_SIZE = 32
# Lengths, in words.
_SENTENCE = 4
_PARAGRAPH = 30
_PAGE = 100


class Fingerprint(NamedTuple):
    """What is kept of a system message to know its later versions by. It has checksums, and no text."""

    # Of its `agent` and `name`.
    speaker: int
    content: int
    # Of its text without dates and times.
    undated: int
    # Of its beginning. Each is 0 if the message is too short to have one.
    first_sentence: int
    first_paragraph: int
    word_count: int
    tells_time: bool
    # The least checksums of its pairs of neighbouring words: a MinHash sketch.
    sample: tuple[int, ...]

    def is_copy_of(self, other: "Fingerprint") -> bool:
        return self.content == other.content and self.speaker == other.speaker and self.word_count == other.word_count

    def overlap(self, other: "Fingerprint") -> float:
        """About what share of the two messages' pairs of words they both have."""
        shared = set(self.sample) & set(other.sample)
        of_either = sorted({*self.sample, *other.sample})[:_SAMPLE_SIZE]
        return len(shared.intersection(of_either)) / len(of_either) if shared else 0

    def is_version_of(self, earlier: "Fingerprint", is_prompt: bool, is_same_turn: bool) -> bool:
        """Whether this message replaces the earlier one.

        `is_prompt` says that the earlier one opened the session, and `is_same_turn` that nothing was said between them.
        """
        if self.speaker != earlier.speaker:
            return False
        if self.is_copy_of(earlier):
            return True
        word_count = min(self.word_count, earlier.word_count)
        differs_only_in_dates = self.undated == earlier.undated
        if is_same_turn:
            # Messages that are sent together are meant together, even if one template made them.
            return differs_only_in_dates and word_count >= _PARAGRAPH
        if differs_only_in_dates and (is_prompt or self.tells_time or word_count >= _PARAGRAPH):
            return True
        if not is_prompt:
            return word_count >= _PAGE and self.overlap(earlier) >= 0.7
        if self.first_paragraph and self.first_paragraph == earlier.first_paragraph:
            return True
        if self.first_sentence and self.first_sentence == earlier.first_sentence:
            return self.overlap(earlier) >= 0.3
        return word_count >= _PARAGRAPH and self.overlap(earlier) >= 0.5


def fingerprint_of(message: Message) -> Fingerprint:
    text = text_of(message)[:_MOST_CHARACTERS].strip().lower()
    beginning = _DATE_OR_TIME.sub("0", text[:_MOST_DATED_CHARACTERS])
    undated = beginning + text[_MOST_DATED_CHARACTERS:]
    words = [word for part in slices_at_breaks(undated) for word in _WORD.findall(part)]
    first_sentence = _WORD.findall(_SENTENCE_END.split(beginning, maxsplit=1)[0])
    pair_checksums = {_checksum(f"{first} {second}") for first, second in pairwise(words)}
    content = zlib.crc32(dumps(message["content"]))
    return Fingerprint(
        speaker=zlib.crc32(dumps([message.get("agent"), message.get("name")])),
        content=content,
        undated=_checksum(undated) if undated else content,
        first_sentence=_checksum(" ".join(first_sentence)) if len(first_sentence) >= _SENTENCE else 0,
        first_paragraph=_checksum(" ".join(words[:_PARAGRAPH])) if len(words) >= _PARAGRAPH else 0,
        word_count=len(words),
        tells_time=not _CLOCK_WORDS.isdisjoint(words),
        sample=tuple(heapq.nsmallest(_SAMPLE_SIZE, pair_checksums)),
    )


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())
