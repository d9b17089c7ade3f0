"""Masking keys, tokens and passwords. It goes by their shapes and by the names beside them, so it can miss one."""

import json
import re
from itertools import pairwise
from typing import Any, cast

from .secrets.known import SHORTEST, KnownSecrets
from .secrets.names import find_by_name, is_secret_field
from .secrets.shapes import Span, find_by_place, find_by_shape
from .secrets.values import MASK, is_random

__all__ = ["MASK", "Redactor"]

# A picture or the like, which would be spoiled if some of it happened to look like a key.
_ENCODED_FILE = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/]{1000,}+={0,2}")
# An import needs these as they are, even if a password elsewhere is the same text.
_STRUCTURAL_FIELDS = ("timestamp", "role", "type")
# These quote a message without its lines and markup, which may be all that showed a plain word to be a password.
_HEADLINE_FIELDS = ("title", "summary")


def _find_by_context(text: str) -> list[Span]:
    """Find the secrets that only the text around them shows to be secrets."""
    # `str.lower` would change the length of some texts.
    lowered = text.encode("ascii", "replace").lower().decode()
    return [*find_by_place(text, lowered), *find_by_name(text, lowered)]


def _is_worth_searching(text: str) -> bool:
    return len(text) >= SHORTEST and not _ENCODED_FILE.fullmatch(text)


def _is_distinct(secret: str) -> bool:
    """Tell whether a secret can be masked wherever it is. With a short or plain one, ordinary words would go too."""
    if len(secret) >= 24 or is_random(secret):
        return True
    has_letter = re.search("[A-Za-z]", secret)
    has_digit_or_symbol = re.search("[^A-Za-z_ ./-]", secret)
    return len(secret) >= SHORTEST and bool(has_letter and has_digit_or_symbol)


def _name_of(key: str, members: dict[str, Any]) -> str:
    """Return the name of an object's member. That of the value in `{"name": …, "value": …}` stands beside it."""
    name = members.get("name", members.get("key")) if key == "value" else None
    return name if isinstance(name, str) else key


def _merged(spans: list[Span]) -> list[Span]:
    """Sort the spans, and join those that touch."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


class Redactor:
    """A masker of the secrets in JSON values.

    Show it everything with `learn` first: a secret that has its name beside it once is masked wherever it is.
    """

    def __init__(self) -> None:
        self._distinct = KnownSecrets()
        self._plain = KnownSecrets()
        self._masked: set[str] = set()

    @property
    def count(self) -> int:
        """How many different secrets have been masked. The start of one, as a title may have it, is not another."""
        cut_short = sum(longer.startswith(secret) for secret, longer in pairwise(sorted(self._masked)))
        return len(self._masked) - cut_short

    def learn(self, value: Any, name: str = "") -> None:
        """Remember the secrets in a value. `name` is the key that the value is under."""
        if isinstance(value, dict):
            members = cast("dict[str, Any]", value)
            for key, item in members.items():
                self.learn(item, _name_of(key, members))
        elif isinstance(value, list):
            for item in cast("list[Any]", value):
                self.learn(item, name)
        elif isinstance(value, str):
            if is_secret_field(name, value):
                self._remember(value)
            if _is_worth_searching(value):
                for start, end in _find_by_context(value):
                    self._remember(value[start:end])

    def _remember(self, secret: str) -> None:
        known = self._distinct if _is_distinct(secret) else self._plain
        as_escaped_in_json = json.dumps(secret)[1:-1]
        known.add(secret)
        known.add(as_escaped_in_json)

    def redact(self, value: Any, name: str = "") -> Any:
        """Return a copy of a value with its secrets masked. `name` is the key that the value is under."""
        if isinstance(value, dict):
            members = cast("dict[str, Any]", value)
            return {self.redact(key): self.redact(item, _name_of(key, members)) for key, item in members.items()}
        if isinstance(value, list):
            return [self.redact(item, name) for item in cast("list[Any]", value)]
        if isinstance(value, int) and is_secret_field(name, str(value)):
            return self.redact(str(value), name)
        if not isinstance(value, str):
            return value
        if is_secret_field(name, value):
            return self._mask(value, [(0, len(value))])
        if not _is_worth_searching(value):
            return value
        spans = [*find_by_shape(value), *_find_by_context(value)]
        if name not in _STRUCTURAL_FIELDS:
            spans += self._distinct.find(value)
        if name in _HEADLINE_FIELDS:
            spans += self._plain.find(value)
        return self._mask(value, spans)

    def _mask(self, text: str, spans: list[Span]) -> str:
        pieces: list[str] = []
        position = 0
        for start, end in _merged(spans):
            self._masked.add(text[start:end].removesuffix("…"))
            pieces += [text[position:start], MASK]
            position = end
        pieces.append(text[position:])
        return "".join(pieces)
