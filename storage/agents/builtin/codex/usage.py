"""Reading Codex's token counts, so that each request to the model counts once."""

from .....protocol.jsontext import Object, is_object
from .....state.tokens.usage import count_in
from ...fields import UsageFields, as_object, as_text, usage_of

_FIELDS = UsageFields(
    "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens", input_includes_cache=True
)
_COUNTS = (_FIELDS.input, _FIELDS.output, _FIELDS.cache_read, _FIELDS.cache_write)


def usage_in_record(payload: Object, state: Object) -> Object:
    """The usage in a `token_usage_record`, which is empty if it is a repeat. It updates the reader's `state`."""
    state["has_usage_records"] = True
    response_id = as_text(payload.get("response_id"))
    if response_id and response_id == state.get("response_id"):
        return {}
    state["response_id"] = response_id
    return _unless_zero(payload.get("usage"))


def usage_in_count(info: Object, state: Object) -> Object:
    """What a `token_count` event adds to those before it. It updates the reader's `state`."""
    totals = as_object(info.get("total_token_usage"))
    counts = {name: count_in(totals, name) for name in _COUNTS}
    total = count_in(totals, "total_tokens") or counts[_FIELDS.input] + counts[_FIELDS.output]
    # Where there are records, it only repeats them. It is also sent again with nothing new.
    if state.get("has_usage_records") or not total or total == state.get("total"):
        return {}
    counts_before = as_object(state.get("counts"))
    state["total"] = total
    state["counts"] = counts
    if is_object(info.get("last_token_usage")):
        return _unless_zero(info["last_token_usage"])
    growth = {name: counts[name] - count_in(counts_before, name) for name in _COUNTS}
    # Older versions count from zero again when they resume.
    return _unless_zero(growth if min(growth.values()) >= 0 else counts)


def _unless_zero(counts: object) -> Object:
    """Counts of zero only carry Codex's estimate of its context."""
    usage = usage_of(counts, _FIELDS)
    return usage if any(usage.values()) else {}
