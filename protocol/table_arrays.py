"""The arrays of tables in config.toml, such as `[[rule]]` and `[[price]]`."""

from typing import Any, cast

from .errors import Invalid
from .limits import RULES


def checked_tables(value: Any, name: str, file: str) -> list[dict[str, Any]]:
    """The tables that config.toml has under that name. Errors begin with `file`."""
    is_list_of_tables = isinstance(value, list) and all(isinstance(each, dict) for each in cast("list[Any]", value))
    if not is_list_of_tables:
        raise Invalid(f"{file}: {name}: begin each {name} with [[{name}]], in two pairs of brackets")
    tables = cast("list[dict[str, Any]]", value)
    if len(tables) > RULES:
        raise Invalid(f"{file}: has over {RULES:,} {name}s, the most that there may be")
    return tables
