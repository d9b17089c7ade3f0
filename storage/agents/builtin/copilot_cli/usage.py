"""Reading Copilot CLI's token counts, so that each request to the model counts once."""

from typing import Any

from .....protocol.jsontext import Object
from ...fields import UsageFields, as_object, usage_of

_FIELDS = UsageFields("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", input_includes_cache=True)
# Of a compaction, in older versions.
_OLDER_FIELDS = UsageFields("input", "output", "cachedInput", cache_write="", input_includes_cache=True)
# The totals go into a reader's state, which stays small.
_MOST_MODELS = 50
_MODEL_CHARACTERS = 200


def usage_in(counts: Any) -> Object:
    """The usage of these counts, which is empty if they are all zero."""
    usage = usage_of(counts, _FIELDS if _FIELDS.input in as_object(counts) else _OLDER_FIELDS)
    return usage if any(usage.values()) else {}


def note_counted(model: str, usage: Object, state: Object) -> None:
    """Keep in the reader's `state` that this usage is counted, so that the next totals do not count it again."""
    counted = as_object(state.get("counted"))
    model = model[:_MODEL_CHARACTERS]
    if model in counted or len(counted) < _MOST_MODELS:
        before = as_object(counted.get(model))
        state["counted"] = counted | {model: {name: before.get(name, 0) + count for name, count in usage.items()}}


def growth_of_totals(shutdown: Object, state: Object) -> dict[str, Object]:
    """By model, what the totals at the end of a run add to all that is counted. It updates the reader's `state`."""
    growth: dict[str, Object] = {}
    for model, metrics in list(as_object(shutdown.get("modelMetrics")).items())[:_MOST_MODELS]:
        model = model[:_MODEL_CHARACTERS]
        totals = usage_in(as_object(metrics).get("usage"))
        counted = as_object(state.get("counted"))
        before = as_object(counted.get(model))
        added = {name: count - before.get(name, 0) for name, count in totals.items()}
        if min(added.values(), default=0) < 0:
            # This run has counted from zero.
            added = totals
            state["counted"] = counted | {model: {}}
        if any(added.values()):
            note_counted(model, added, state)
            growth[model] = added
    return growth
