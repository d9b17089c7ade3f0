"""What a model's tokens cost, by the time of a request and the size of its prompt."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from ...protocol.prices import OwnPrice
from ...protocol.times import SECOND

# Every time zone's days, and every off-peak price, begin on a quarter of an hour.
QUARTER_HOUR = 15 * 60 * SECOND
QUARTERS_IN_A_DAY = 96
_MILLION = 1_000_000


class Rates(NamedTuple):
    """Dollars for a million tokens of each kind in `TokenCounts`, and for a million requests."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    requests: float = 0

    def cost_of(self, amounts: Sequence[int]) -> float:
        """`amounts` are in the order of the fields."""
        return sum(map(mul, self, amounts)) / _MILLION


class Tariff(NamedTuple):
    """A model's rates at one time. A prompt above a threshold has the next rates, for all of its request."""

    thresholds: tuple[int, ...]
    # One more than there are thresholds.
    rates: tuple[Rates, ...]

    def tier_of(self, prompt_tokens: int) -> int:
        """The position in `rates` for a prompt of this size."""
        return bisect_left(self.thresholds, prompt_tokens)


class PriceHistory(NamedTuple):
    """A model's tariffs over time."""

    # The quarter hours, counted from 1970, in which its prices changed.
    changes: tuple[int, ...]
    # Before the first change and after each: one tariff, or one for each quarter hour of a day in UTC.
    periods: tuple[tuple[Tariff, ...], ...]

    def tariff_at(self, quarter: int) -> Tariff:
        tariffs = self.periods[bisect_right(self.changes, quarter)]
        return tariffs[quarter % len(tariffs)]


def history_of(price: OwnPrice) -> PriceHistory:
    """A user's price holds at all times, and for prompts of any size."""
    rates = Rates(price.input, price.cache_read, price.cache_write, price.cache_write_1h, price.output)
    return PriceHistory(changes=(), periods=((Tariff(thresholds=(), rates=(rates,)),),))
