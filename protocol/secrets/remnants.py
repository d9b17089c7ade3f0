"""Masking what is left of a secret in a text that was cut from its message, where no pattern can know it any more."""

import re
from collections.abc import Collection
from typing import Any, cast

from .redaction import MASK

# A shorter secret or piece of one is too likely to be an ordinary word as well.
_SHORTEST_PIECE = 5
_SHORTEST_START = 3
_WORD = re.compile(rf"[^\W_]{{{_SHORTEST_PIECE},}}")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# A secret that is no longer than this is looked for whole, and by its start. A longer one is found by its words.
_LONGEST_PHRASE = 200


class Remnants:
    """A masker of one session's secrets in excerpts of it: whole, cut short, or only a word of one."""

    def __init__(self, secrets: Collection[str]) -> None:
        # An excerpt has its white space evened out.
        lines = {" ".join(secret.split()) for secret in secrets} - {MASK}
        self._phrases = [line for line in lines if _SHORTEST_PIECE <= len(line) <= _LONGEST_PHRASE]
        # Each after a newline, to mark its start.
        self._all = "".join(f"\n{line}" for line in lines)

    def mask(self, value: Any) -> Any:
        """Return a copy of a JSON value with the remnants masked."""
        if isinstance(value, dict):
            return {key: self.mask(item) for key, item in cast("dict[str, Any]", value).items()}
        if isinstance(value, list):
            return [self.mask(item) for item in cast("list[Any]", value)]
        if not isinstance(value, str) or not self._all:
            return value
        *cut_short, rest = value.split("…")
        text = "…".join([*map(self._without_start_at_end, cut_short), rest])
        for phrase in sorted(self._phrases, key=len, reverse=True):
            text = text.replace(phrase, MASK)
        return self._without_words(text)

    def _without_start_at_end(self, text: str) -> str:
        """Mask the end of a text, if a secret begins so."""
        for start in range(max(0, len(text) - _LONGEST_PHRASE), len(text) - _SHORTEST_START + 1):
            is_inside_word = start > 0 and text[start - 1 : start + 1].isalnum()
            if not is_inside_word and f"\n{text[start:]}" in self._all:
                return text[:start] + MASK
        return text

    def _without_words(self, text: str) -> str:
        """Mask each run of characters without a space that has a word of a secret, unless that is a plain word."""

        def masked_if_secret(run: re.Match[str]) -> str:
            words = (word for word in _WORD.findall(run[0]) if not _PLAIN_WORD.fullmatch(word))
            return MASK if any(word in self._all for word in words) else run[0]

        return re.sub(r"[^\s,…]+", masked_if_secret, text)
