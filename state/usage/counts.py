"""A reply's `usage` as the kinds of tokens that have prices of their own, whichever provider's fields it has."""

from typing import NamedTuple

from ...protocol.jsontext import Object, is_object
from ..tokens.usage import count_in, output_tokens, prompt_tokens

# Where each provider has a count. A pair is a field within a field.
_Place = str | tuple[str, str]
_CACHE_READ: tuple[_Place, ...] = (
    "cache_read_input_tokens",
    "cacheRead",
    "cachedContentTokenCount",
    "prompt_cache_hit_tokens",
    ("prompt_tokens_details", "cached_tokens"),
    ("input_tokens_details", "cached_tokens"),
    ("input_token_details", "cache_read"),
)
_CACHE_WRITE: tuple[_Place, ...] = (
    "cache_creation_input_tokens",
    "cacheWrite",
    ("prompt_tokens_details", "cache_write_tokens"),
    ("input_tokens_details", "cache_write_tokens"),
    ("input_token_details", "cache_creation"),
)
_CACHE_WRITE_1H: tuple[_Place, ...] = (
    ("cache_creation", "ephemeral_1h_input_tokens"),
    ("input_token_details", "ephemeral_1h_input_tokens"),
)


class TokenCounts(NamedTuple):
    """The tokens of one request or of several. No token is in two of the counts."""

    # The part of the prompt that was neither read from a cache nor written to one.
    input: int = 0
    cache_read: int = 0
    # Written to a cache for the usual time, and for an hour, which is dearer.
    cache_write: int = 0
    cache_write_1h: int = 0
    # With reasoning.
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    def minus(self, other: "TokenCounts") -> "TokenCounts":
        """No count goes below zero."""
        return TokenCounts(*(max(0, own - taken) for own, taken in zip(self, other, strict=True)))


def counts_in(usage: Object) -> TokenCounts:
    cache_read = _first_count(usage, _CACHE_READ)
    all_written = _first_count(usage, _CACHE_WRITE)
    written_for_an_hour = min(_first_count(usage, _CACHE_WRITE_1H), all_written)
    # Gemini counts what its own tools have read, and its reasoning, apart.
    prompt = (prompt_tokens(usage) or 0) + count_in(usage, "toolUsePromptTokenCount")
    output = output_tokens(usage) + count_in(usage, "thoughtsTokenCount")
    return TokenCounts(
        input=max(0, prompt - cache_read - all_written),
        cache_read=cache_read,
        cache_write=all_written - written_for_an_hour,
        cache_write_1h=written_for_an_hour,
        output=output,
    )


def _first_count(usage: Object, places: tuple[_Place, ...]) -> int:
    for place in places:
        fields, name = (usage, place) if isinstance(place, str) else (usage.get(place[0]), place[1])
        if is_object(fields) and name in fields and (count := count_in(fields, name)):
            return count
    return 0
