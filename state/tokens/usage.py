"""The tokens that a provider reports for a reply, however it spells them."""

from typing import Any, NamedTuple

from ...protocol.jsontext import Object, is_object

_OUTPUT = ("output_tokens", "completion_tokens", "output", "candidatesTokenCount")
# Anthropic and pi report the cached part of a prompt apart. OpenAI and Gemini include it.
_PROMPT = (
    ("prompt_tokens",),
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("input", "cacheRead", "cacheWrite"),
    ("promptTokenCount",),
)


def count_in(usage: Object, name: str) -> int:
    """A tool that has been over the file may have made 6.0 or "6" of it."""
    count = usage.get(name)
    if isinstance(count, str) and count.isdecimal() and len(count) < 10:
        count = int(count)
    return int(count) if isinstance(count, int | float) and 0 < count < 10**9 else 0


def prompt_tokens(usage: Object) -> int | None:
    return next(filter(None, (sum(count_in(usage, name) for name in names) for names in _PROMPT)), None)


class Usage(NamedTuple):
    """`input` includes what was cached."""

    input: int = 0
    output: int = 0

    def plus(self, usage: Any, times: int = 1) -> "Usage":
        if not is_object(usage):
            return self
        output = next(filter(None, (count_in(usage, name) for name in _OUTPUT)), 0)
        return Usage(self.input + times * (prompt_tokens(usage) or 0), self.output + times * output)
