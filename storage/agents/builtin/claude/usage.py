"""Reading Claude Code's token counts, with all that their price depends on."""

from typing import Any

from .....protocol.jsontext import Object
from .....state.tokens.usage import count_in
from .....state.usage.requests import SIDE_REQUESTS
from ...fields import UsageFields, as_object, as_objects, as_text, usage_of

_FIELDS = UsageFields("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_WRITTEN_FOR_AN_HOUR = "ephemeral_1h_input_tokens"
# The steps in a reply's `usage.iterations` that its own counts leave out.
_UNCOUNTED_ITERATIONS = ("advisor_message", "compaction")


def usage_of_reply(counts: Any) -> Object:
    """All the tokens that a reply cost, with those of an advisor and of a compaction by the API."""
    reported = as_object(counts)
    side_steps = [step for step in as_objects(reported.get("iterations")) if step.get("type") in _UNCOUNTED_ITERATIONS]
    usage = _sum_of([reported, *side_steps]) if reported else {}
    if side_steps:
        usage[SIDE_REQUESTS] = [_side_request(step) for step in side_steps]
    if reported.get("speed") == "fast":
        usage["speed"] = "fast"
    return usage


def _side_request(step: Object) -> Object:
    model = as_text(step.get("model"))
    return _sum_of([step]) | ({"model": model} if model else {})


def _sum_of(steps: list[Object]) -> Object:
    usages = [usage_of(step, _FIELDS) for step in steps]
    total: Object = {name: sum(usage[name] for usage in usages) for name in usages[0]}
    if for_an_hour := sum(count_in(as_object(step.get("cache_creation")), _WRITTEN_FOR_AN_HOUR) for step in steps):
        total["cache_creation"] = {_WRITTEN_FOR_AN_HOUR: for_an_hour}
    return total
