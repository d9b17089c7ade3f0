"""Adding priced tokens up into the rows of a report."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from operator import add

from ...protocol.results.usage import Grouping, UsageRow, UsageTotal
from ...protocol.times import to_datetime
from .counts import TokenCounts
from .prices import QUARTER_HOUR, Rates

# Far finer than any price, and coarse enough to hide the noise of adding floats.
_COST_DECIMALS = 10


class Sum:
    """The tokens and the cost of a growing number of requests."""

    def __init__(self) -> None:
        # By their rates, or None for no price: the counts of `TokenCounts`, and then the number of requests.
        self._amounts: dict[Rates | None, Sequence[int]] = {}

    def add(self, amounts: Sequence[int], rates: Rates | None) -> None:
        before = self._amounts.get(rates)
        self._amounts[rates] = amounts if before is None else list(map(add, before, amounts))

    def add_all(self, other: "Sum") -> None:
        for rates, amounts in other._amounts.items():
            self.add(amounts, rates)

    def total(self) -> UsageTotal:
        *token_counts, requests = [sum(column) for column in zip(*self._amounts.values(), strict=True)] or [0]
        counts = TokenCounts(*token_counts)
        costs = [rates.cost_of(amounts) for rates, amounts in self._amounts.items() if rates]
        return {
            "input_tokens": counts.input,
            "cache_read_tokens": counts.cache_read,
            "cache_write_tokens": counts.cache_write + counts.cache_write_1h,
            "output_tokens": counts.output,
            "cost_usd": round(sum(costs), _COST_DECIMALS) if costs else None,
            "unpriced_tokens": sum(self._amounts.get(None, ())[:-1]),
            "requests": requests,
        }


class Report:
    """The sums of a report, by the names of its rows."""

    def __init__(self, by: Grouping) -> None:
        self._by = by
        self.sums: defaultdict[str | None, Sum] = defaultdict(Sum)
        # None stands for the replies that name no model.
        self.unpriced_models: set[str | None] = set()

    def rows(self, limit: int) -> list[UsageRow]:
        """The latest days, oldest first. Or of anything else the dearest, and then those with the most tokens."""
        rows: list[UsageRow] = [{"name": name, **each.total()} for name, each in self.sums.items()]
        rows.sort(key=lambda row: row["name"] or "")
        if self._by == "day":
            return rows[-limit:]
        rows.sort(key=lambda row: (row["cost_usd"] or 0, _tokens_in(row)), reverse=True)
        return rows[:limit]

    def total(self) -> UsageTotal:
        whole = Sum()
        for each in self.sums.values():
            whole.add_all(each)
        return whole.total()


def day_of(quarter: int, zone: tzinfo) -> str | None:
    """The date of a quarter hour in a zone. None if it lies beyond the calendar there."""
    try:
        return to_datetime(quarter * QUARTER_HOUR).astimezone(zone).date().isoformat()
    except OverflowError:
        return None


def _tokens_in(row: UsageRow) -> int:
    return row["input_tokens"] + row["cache_read_tokens"] + row["cache_write_tokens"] + row["output_tokens"]
