"""Taking values from records whose shape no one has promised. A value of the wrong type counts as absent."""

from pathlib import Path
from typing import Any, NamedTuple

from ...protocol import jsontext
from ...protocol.errors import SessiondError
from ...protocol.json_size import check_values
from ...protocol.jsontext import Object, is_array, is_object
from ...protocol.limits import LINE_BYTES, RECORD_VALUES
from ...state.tokens.usage import count_in


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_object(value: Any) -> Object:
    return value if is_object(value) else {}


def as_list(value: Any) -> list[Any]:
    return value if is_array(value) else []


def as_objects(value: Any) -> list[Object]:
    """The objects in a list, without its other items."""
    return [item for item in as_list(value) if is_object(item)]


def read_json_object(path: Path) -> Object:
    """The object in a JSON file. It is empty if the file is missing or cannot be read."""
    try:
        if not path.is_file() or path.stat().st_size > LINE_BYTES:
            return {}
        data = path.read_bytes()
        check_values(data, RECORD_VALUES)
        return as_object(jsontext.loads(data))
    except (OSError, SessiondError):
        return {}


class UsageFields(NamedTuple):
    """An agent's names for the token counts of a reply."""

    input: str
    output: str
    cache_read: str
    cache_write: str
    # Whether its count of input takes in the two counts of the cache.
    input_includes_cache: bool = False


def usage_of(counts: Any, fields: UsageFields) -> Object:
    """An agent's token counts under Anthropic's names, which are the ones that are stored."""
    if not is_object(counts):
        return {}
    cache_read = count_in(counts, fields.cache_read)
    cache_write = count_in(counts, fields.cache_write)
    uncached = count_in(counts, fields.input)
    if fields.input_includes_cache:
        uncached -= cache_read + cache_write
    return {
        "input_tokens": max(0, uncached),
        "output_tokens": count_in(counts, fields.output),
        "cache_read_input_tokens": cache_read,
        "cache_creation_input_tokens": cache_write,
    }
