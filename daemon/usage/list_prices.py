"""The list prices that come with `genai-prices`, in our own types. Its updater is never started, so it stays offline.

This runs in a worker process, since the library would add 20 MB to the daemon for good.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING

from ...protocol.times import from_datetime, to_datetime
from ...state.usage.prices import QUARTER_HOUR, QUARTERS_IN_A_DAY, PriceHistory, Rates, Tariff
from ...state.usage.requests import FAST_SUFFIX

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# For each field of `Rates`: the library's price of it, and then those that hold if the model has none.
_PRICE_KEYS = (
    ("input_mtok",),
    ("cache_read_mtok", "input_mtok"),
    ("cache_write_mtok", "input_mtok"),
    ("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
    ("output_mtok",),
)
_BEDROCK_NAME = re.compile(r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|openai|qwen|deepseek)\.")


def look_up(models: Sequence[str]) -> dict[str, PriceHistory | None]:
    """The prices of each model, or None if the list has none for its tokens."""
    return {model: _history_of(model) for model in models}


def _history_of(name: str) -> PriceHistory | None:
    from genai_prices.types import StartDateConstraint, TimeOfDateConstraint

    model = _find_model(name.removesuffix(FAST_SUFFIX))
    if model is None:
        return None
    context = {"speed": "fast"} if name.endswith(FAST_SUFFIX) else None
    if context and not any(variant.when == context for variant in model.price_variants or ()):
        # The library would give the usual price, which is several times too low.
        return None
    conditionals = [*(model.prices if isinstance(model.prices, list) else ()), *(model.price_variants or ())]
    constraints = [conditional.constraint for conditional in conditionals]
    dates = {each.start_date for each in constraints if isinstance(each, StartDateConstraint)}
    changes = sorted(from_datetime(datetime.combine(date, time(), UTC)) // QUARTER_HOUR for date in dates)
    varies_by_hour = any(isinstance(each, TimeOfDateConstraint) for each in constraints)

    periods: list[tuple[Tariff, ...]] = []
    for start in (0, *changes):
        quarters = range(start, start + (QUARTERS_IN_A_DAY if varies_by_hour else 1))
        prices = [model.get_prices(to_datetime(quarter * QUARTER_HOUR), context) for quarter in quarters]
        if not all(map(_is_by_tokens, prices)):
            return None
        periods.append(tuple(map(_tariff_of, prices)))
    return PriceHistory(tuple(changes), tuple(periods))


def _find_model(name: str) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    for provider, model_name in _spellings(name):
        with suppress(LookupError):
            _, model = get_snapshot().find_provider_model(model_name, None, provider, None)
            return model
    return None


def _spellings(name: str) -> Iterator[tuple[str | None, str]]:
    """The providers and names under which the list may have a model. None has the library find the model's maker."""
    provider, slash, rest = name.partition("/")
    if slash:
        yield provider, rest
    if _BEDROCK_NAME.match(name):
        yield "aws", name
    yield None, name
    if slash:
        yield None, name.rpartition("/")[2]


def _is_by_tokens(price: ModelPrice) -> bool:
    """The list gives a free model no prices at all. One that is paid by the hour or the page has only others."""
    return price.input_mtok is not None or price == type(price)()


def _tariff_of(price: ModelPrice) -> Tariff:
    from genai_prices.types import TieredPrices, calc_unit_price

    by_kind = [next((each for key in keys if (each := getattr(price, key)) is not None), None) for keys in _PRICE_KEYS]
    thresholds = sorted({tier.start for each in by_kind if isinstance(each, TieredPrices) for tier in each.tiers})
    rates: list[Rates] = []
    for prompt_tokens in (0, *(threshold + 1 for threshold in thresholds)):
        for_tokens = [calc_unit_price(each, 1, prompt_tokens, per=1) for each in by_kind]
        for_requests = calc_unit_price(price.requests_kcount, 1000, prompt_tokens, per=1)
        rates.append(Rates(*map(float, (*for_tokens, for_requests))))
    return Tariff(tuple(thresholds), tuple(rates))
