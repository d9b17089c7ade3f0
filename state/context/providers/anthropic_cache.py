"""Anthropic's limits on `cache_control` marks: platform.claude.com/docs/en/build-with-claude/prompt-caching."""

from collections.abc import Iterator
from typing import Any

from ....protocol.jsontext import Object, is_array, is_object

_MAX_MARKS = 4


def limit_cache_marks(system: list[Object], turns: list[Object]) -> None:
    """Remove from the blocks the marks that one request cannot have. The system prompt's last and the newest stay."""
    in_system = list(_marked_blocks(system))
    marked = in_system + list(_marked_blocks(turns))
    by_preference = in_system[-1:] + marked[::-1]
    kept_ids = list(dict.fromkeys(map(id, by_preference)))[:_MAX_MARKS]

    # A mark for five minutes may not precede one for an hour.
    precedes_long_mark = False
    for block in reversed(marked):
        is_long = is_object(block["cache_control"]) and block["cache_control"].get("ttl") == "1h"
        if id(block) not in kept_ids or (precedes_long_mark and not is_long):
            del block["cache_control"]
        elif is_long:
            precedes_long_mark = True


def _marked_blocks(value: Any) -> Iterator[Object]:
    """Yield the blocks that have a mark, at any depth, in the order in which they end."""
    if is_array(value):
        for item in value:
            yield from _marked_blocks(item)
    elif is_object(value):
        yield from _marked_blocks(value.get("content"))
        yield from _marked_blocks(value.get("source"))
        if "cache_control" in value:
            yield value
