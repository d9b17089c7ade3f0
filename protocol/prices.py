"""The `[[price]]` tables of config.toml, which go before the list prices."""

from typing import Any, NamedTuple

from .errors import Invalid, suggestion
from .limits import NAME_CHARACTERS
from .table_arrays import checked_tables

_MOST_DOLLARS = 1_000_000


class OwnPrice(NamedTuple):
    """What the user says that some models cost, in dollars for a million tokens."""

    # A glob for the model's whole name, in any case.
    model: str
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def parse_prices(tables: Any, file: str) -> list[OwnPrice]:
    """Parse what config.toml has under `price`. Errors begin with `file`."""
    price_tables = checked_tables(tables, "price", file)
    return [_parse_price(table, f"{file}: price {number}") for number, table in enumerate(price_tables, 1)]


def _parse_price(table: dict[str, Any], place: str) -> OwnPrice:
    for name in table:
        if name not in OwnPrice._fields:
            hint = suggestion(name[:80], list(OwnPrice._fields)) or "; settings go above the first [[price]]"
            raise Invalid(f"{place}: {name[:80]}: a price has no such field{hint}")
    model = table.get("model")
    if not (isinstance(model, str) and 0 < len(model) <= NAME_CHARACTERS):
        raise Invalid(f'{place}: needs a model, such as "qwen3*", of at most {NAME_CHARACTERS:,} characters')

    def dollars(name: str, default: float | None = None) -> float:
        value = table.get(name, default)
        if value is None:
            raise Invalid(f"{place}: needs {name}, in dollars for a million tokens, such as {name} = 1.25")
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST_DOLLARS:
            expected = f"a number of dollars from 0 to {_MOST_DOLLARS:,}, such as 1.25"
            raise Invalid(f"{place}: {name}: expected {expected}, not {repr(value)[:60]}")
        return float(value)

    input_price = dollars("input")
    cache_write = dollars("cache_write", input_price)
    return OwnPrice(
        model=model,
        input=input_price,
        output=dollars("output"),
        cache_read=dollars("cache_read", input_price),
        cache_write=cache_write,
        cache_write_1h=dollars("cache_write_1h", cache_write),
    )
