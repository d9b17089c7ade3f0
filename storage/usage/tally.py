"""Reading a report out of the usage index.

Requests are priced one by one, since rates depend on their time and size. But all of a subtotal's requests mostly have
the same rates, and then it is priced whole. Only one that spans a threshold, or an end of the period, is taken apart.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import tzinfo
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from ...protocol.results.usage import Grouping
from ...state.usage.prices import QUARTER_HOUR, PriceHistory, Rates, Tariff
from ...state.usage.report import Report, day_of
from ..index.cache import Cache
from .schema import COUNTS

# It gives the prices of those of the models that have any. It may block.
FindPrices = Callable[[Collection[str]], Mapping[str, PriceHistory]]

_ANY_SIZE = 2**62
# Parents that name each other end here.
_DEEPEST_SUBAGENT = 50
_QUARTERS = "quarter BETWEEN ?1 AND ?2"

# Each log that has used tokens in the period, with itself and the sessions above it, the topmost last.
_ANCESTRY = f"""
    WITH RECURSIVE ancestry(log, above, depth) AS (
        SELECT DISTINCT log, log, 0 FROM subtotals WHERE {_QUARTERS}
        UNION ALL
        SELECT log, parent.id, depth + 1
        FROM ancestry CROSS JOIN logs AS child CROSS JOIN logs AS parent
        WHERE child.id = above AND child.relation = 'subagent' AND parent.name = child.parent
        AND depth < {_DEEPEST_SUBAGENT}
    )
    SELECT log, name, agent, host, project FROM ancestry CROSS JOIN logs ON id = above ORDER BY depth
"""
_SUBTOTALS = f"""
    SELECT quarter, log, model, least_prompt, most_prompt, {", ".join(COUNTS)}, requests FROM subtotals
    WHERE {_QUARTERS}
"""
_PART_OF_SUBTOTAL = f"""
    SELECT {", ".join(f"sum(requests.{name})" for name in COUNTS)}, count(*)
    FROM subtotals CROSS JOIN requests USING (quarter, log, model)
    WHERE (quarter, log, model) = (?, ?, ?) AND seq BETWEEN first_seq AND last_seq
    AND is_counted AND at >= ? AND at < ? AND prompt > ? AND prompt <= ?
"""
# So many days' subtotals are in memory at a time.
_QUARTERS_AT_ONCE = 30 * 96


class Question(NamedTuple):
    """What a report is to be of. A filter that is None allows any session."""

    by: Grouping
    since: int
    before: int
    zone: tzinfo
    # Only this session and the sub-agents below it.
    session: str | None = None
    # These go by the topmost session, toward which a sub-agent counts.
    agent: str | None = None
    host: str | None = None
    among: Collection[str] | None = None


class _Owner(NamedTuple):
    """The session that a log's usage counts toward."""

    session: str
    agent: str | None
    host: str | None
    project: str | None


class Tally:
    """The making of one report. It runs in the index's thread."""

    def __init__(self, tables: Cache, question: Question) -> None:
        self._tables = tables
        self._question = question
        self._first_quarter = question.since // QUARTER_HOUR
        self._last_quarter = (question.before - 1) // QUARTER_HOUR
        self._owners = self._find_owners()
        self._day_of = cache(partial(day_of, zone=question.zone))

    def report(self, find_prices: FindPrices) -> Report:
        report = Report(self._question.by)
        if not self._owners:
            return report
        query = f"SELECT DISTINCT model FROM subtotals WHERE {_QUARTERS}"
        prices = find_prices([model for (model,) in self._tables.run(query, self._first_quarter, self._last_quarter)])
        for quarter, log_id, model, least_prompt, most_prompt, *amounts in self._subtotals():
            owner = self._owners.get(log_id)
            if owner is None:
                continue
            tariff = prices[model].tariff_at(quarter) if model in prices else None
            tier = tariff.tier_of(most_prompt) if tariff else 0
            has_one_tier = not (tariff and tier) or tier == tariff.tier_of(least_prompt)
            if has_one_tier and self._first_quarter < quarter < self._last_quarter:
                parts = [(amounts, tariff and tariff.rates[tier])]
            else:
                parts = self._take_apart((quarter, log_id, model), tariff)
            for part, rates in parts:
                report.sums[self._row_name(quarter, model, owner)].add(part, rates)
                if rates is None:
                    report.unpriced_models.add(model or None)
        return report

    def _find_owners(self) -> dict[int, _Owner]:
        """By the number of each log that the report takes in."""
        question = self._question
        owners: dict[int, _Owner] = {}
        # The logs that are the named session's, or below it.
        named: set[int] = set()
        for log_id, *above in self._tables.run(_ANCESTRY, self._first_quarter, self._last_quarter):
            if log_id not in named:
                owners[log_id] = _Owner(*above)
            if owners[log_id].session == question.session:
                named.add(log_id)
        among = None if question.among is None else set(question.among)
        return {
            log_id: owner
            for log_id, owner in owners.items()
            if question.session in (None, owner.session)
            and question.agent in (None, owner.agent)
            and question.host in (None, owner.host)
            and (among is None or owner.session in among)
        }

    def _subtotals(self) -> Iterator[tuple[int, int, str, int, int, *tuple[int, ...]]]:
        query = f"SELECT min(quarter) FROM subtotals WHERE {_QUARTERS}"
        start = self._first_quarter
        while (start := self._tables.run(query, start, self._last_quarter)[0][0]) is not None:
            end = min(start + _QUARTERS_AT_ONCE, self._last_quarter)
            yield from self._tables.run(_SUBTOTALS, start, end)
            start = end + 1

    def _take_apart(self, key: tuple[int, int, str], tariff: Tariff | None) -> list[tuple[Sequence[int], Rates | None]]:
        """The amounts of a subtotal's requests within the period, for each of the rates that they have."""
        bounds = (-1, *(tariff.thresholds if tariff else ()), _ANY_SIZE)
        parts: list[tuple[Sequence[int], Rates | None]] = []
        for tier, sizes in enumerate(pairwise(bounds)):
            (amounts,) = self._tables.run(_PART_OF_SUBTOTAL, *key, self._question.since, self._question.before, *sizes)
            has_requests = amounts[-1] > 0
            if has_requests:
                parts.append((amounts, tariff.rates[tier] if tariff else None))
        return parts

    def _row_name(self, quarter: int, model: str, owner: _Owner) -> str | None:
        match self._question.by:
            case "day":
                return self._day_of(quarter)
            case "model":
                return model or None
            case "project":
                return owner.project
            case "agent":
                return owner.agent
            case "session":
                return owner.session
