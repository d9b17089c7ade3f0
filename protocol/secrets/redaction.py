"""Masking keys, tokens and passwords. It goes by their shapes and by the names beside them, so it can miss one."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, cast
from urllib.parse import unquote

from .known import SHORTEST, KnownSecrets
from .names import find_by_name, is_secret_field
from .shapes import Span, find_by_place, find_by_shape
from .values import MASK, is_random

__all__ = ["MASK", "Redactor", "is_encoded_file", "merged", "named_texts", "secrets_in", "secrets_in_text"]

# A picture or the like, which would be spoiled if some of it happened to look like a key.
_ENCODED_FILE = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/]{1000,}+={0,2}")
# An import needs these as they are, even if a password elsewhere is the same text.
_STRUCTURAL_FIELDS = ("timestamp", "role", "type")
# These quote a message without its lines and markup, which may be all that showed a plain word to be a password.
_HEADLINE_FIELDS = ("title", "summary")
# A password of letters alone is masked wherever it is if it is so long, unless it is of the kind that examples have.
_SHORTEST_DISTINCT_WORD = 8
_STOCK_WORD = re.compile(
    r"pass|secret|key|token|auth|cred|admin|user|test|ample|change|default|develop|product|local|valid|incorrect|wrong"
    r"|thing|hash|crypt|redact|hidden|missing|require|placeholder|database|postgres|rabbitmq|wordpress|12345|00000",
    re.IGNORECASE,
)


def _find_by_context(text: str) -> list[Span]:
    """Find the secrets that only the text around them shows to be secrets."""
    # `str.lower` would change the length of some texts.
    lowered = text.encode("ascii", "replace").lower().decode()
    return [*find_by_place(text, lowered), *find_by_name(text, lowered)]


def is_encoded_file(text: str) -> bool:
    return _ENCODED_FILE.fullmatch(text) is not None


def _is_worth_searching(text: str) -> bool:
    return len(text) >= SHORTEST and not is_encoded_file(text)


def _is_distinct(secret: str) -> bool:
    """Tell whether a secret can be masked wherever it is. With a short or common one, ordinary words would go too."""
    if len(secret) >= 24 or is_random(secret):
        return True
    has_letter = re.search("[A-Za-z]", secret)
    has_digit_or_symbol = re.search("[^A-Za-z_ ./-]", secret)
    if has_letter and has_digit_or_symbol:
        return len(secret) >= SHORTEST
    return len(secret) >= _SHORTEST_DISTINCT_WORD and not _STOCK_WORD.search(secret)


def _member_name(key: str, members: dict[str, Any], object_name: str) -> str:
    """Return the name that says what an object's member is. It is mostly its key."""
    if key == "value":
        name = members.get("name", members.get("key"))
        return name if isinstance(name, str) else object_name
    is_identifier = key == "key" and not members.keys().isdisjoint(("id", "seq", "value"))
    return "" if is_identifier else key


def _named_items(items: list[Any], list_name: str) -> Iterator[tuple[Any, str]]:
    """Yield a list's items, each with the list's name or, as in `["--password", "…"]`, the one before it."""
    option = None
    for item in items:
        is_option = isinstance(item, str) and item.startswith("--")
        yield item, option if option and not is_option else list_name
        option = item if is_option and "=" not in item else None


def named_texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string in a JSON value, with its name."""
    if isinstance(value, str):
        yield value, name
    elif isinstance(value, dict):
        members = cast("dict[str, Any]", value)
        for key, item in members.items():
            yield from named_texts(item, _member_name(key, members, name))
    elif isinstance(value, list):
        for item, item_name in _named_items(cast("list[Any]", value), name):
            yield from named_texts(item, item_name)


def secrets_in(value: Any, by_shape: bool = True) -> Iterator[str]:
    """Yield the secrets in a JSON value. Without `by_shape`, only those that their names or places show."""
    for text, name in named_texts(value):
        yield from secrets_in_text(text, name, by_shape)


def secrets_in_text(text: str, name: str, by_shape: bool = True) -> Iterator[str]:
    """Yield the secrets in one of the strings that `named_texts` gives."""
    if is_secret_field(name, text):
        yield text
    if _is_worth_searching(text):
        spans = [*_find_by_context(text), *(find_by_shape(text) if by_shape else ())]
        yield from (text[start:end] for start, end in spans)


def merged(spans: list[Span]) -> list[Span]:
    """Sort the spans, and join those that touch."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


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

    def learn(self, value: Any) -> None:
        """Remember the secrets in a value. One that is known by its shape needs no remembering."""
        self.remember(secrets_in(value, by_shape=False))

    def remember(self, secrets: Iterable[str]) -> None:
        """Mask these from now on: as they are, as JSON would have them, and without a URL's escapes."""
        for secret in secrets:
            known = self._distinct if _is_distinct(secret) else self._plain
            for spelling in {secret, json.dumps(secret)[1:-1], unquote(secret)}:
                known.add(spelling)

    def redact(self, value: Any, name: str = "") -> Any:
        """Return a copy of a value with its secrets masked. `name` is the key that the value is under."""
        if isinstance(value, dict):
            members = cast("dict[str, Any]", value)
            return {
                self.redact(key): self.redact(item, _member_name(key, members, name)) for key, item in members.items()
            }
        if isinstance(value, list):
            return [self.redact(*named) for named in _named_items(cast("list[Any]", value), name)]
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
        for start, end in merged(spans):
            self._masked.add(text[start:end].removesuffix("…"))
            pieces += [text[position:start], MASK]
            position = end
        pieces.append(text[position:])
        return "".join(pieces)
