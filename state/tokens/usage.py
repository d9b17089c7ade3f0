"""The tokens that a provider reports for a reply, under whichever field names it uses."""

from typing import Any, NamedTuple

from ...protocol.jsontext import Object, is_object

_OUTPUT_FIELDS = ("output_tokens", "completion_tokens", "output", "candidatesTokenCount")
# For each provider, the fields that add up to the prompt.
# Anthropic and pi report the cached part of a prompt apart. OpenAI and Gemini include it.
_PROMPT_FIELDS = (
    ("prompt_tokens",),
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("input", "cacheRead", "cacheWrite"),
    ("promptTokenCount",),
)


def count_in(usage: Object, name: str) -> int:
    """The count in this field, or 0 if it holds none. A tool that rewrote the file may have made 6.0 or "6" of it."""
    count = usage.get(name)
    if isinstance(count, str) and count.isdecimal() and len(count) < 10:
        count = int(count)
    if isinstance(count, int | float) and 0 < count < 10**9:
        return int(count)
    return 0


def prompt_tokens(usage: Object) -> int | None:
    """The size of the prompt, with its cached part, or None if it is not reported."""
    for names in _PROMPT_FIELDS:
        total = sum(count_in(usage, name) for name in names)
        if total:
            return total
    return None


def output_tokens(usage: Object) -> int:
    for name in _OUTPUT_FIELDS:
        if count := count_in(usage, name):
            return count
    return 0


class Usage(NamedTuple):
    """A total of reported tokens. `input` includes what was cached."""

    input: int = 0
    output: int = 0

    def plus(self, usage: Any, times: int = 1) -> "Usage":
        """This total with a reply's `usage` added, or taken off if `times` is -1. What is no object adds nothing."""
        if not is_object(usage):
            return self
        input_tokens = prompt_tokens(usage) or 0
        return Usage(self.input + times * input_tokens, self.output + times * output_tokens(usage))
