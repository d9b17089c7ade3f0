"""A report of usage in words and figures, for the terminal and the dashboard."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .phrases import abbreviate_home, clipped, counted, join_words

if TYPE_CHECKING:
    from ...protocol.results.sessions import ContextUse
    from ...protocol.results.usage import Grouping, UsageReport, UsageRow, UsageTotal

LIST_PRICE_NOTE = "Costs are the API's list prices, or your own from config.toml. A subscription is billed otherwise."
PARTIAL_NOTE = "The index is being rebuilt, so some sessions are not counted yet."
_NAMED_MODELS = 3
_MODEL_CHARACTERS = 60
_UNITS = (("B", 10**9), ("M", 10**6), ("K", 10**3))


def row_label(row: UsageRow, by: Grouping) -> str:
    """What a person knows a row by."""
    if row["name"] is None:
        return f"(no {by})"
    if by == "project":
        return abbreviate_home(row["name"])
    return row.get("title") or row.get("key") or row["name"]


def format_tokens(count: int) -> str:
    """Format a count with three digits at most, as in 950, 12.3K or 1.20M."""
    rounded = float(f"{count:.3g}")
    for suffix, unit in _UNITS:
        if rounded >= unit:
            amount = rounded / unit
            decimals = 2 if amount < 10 else 1 if amount < 100 else 0
            return f"{amount:,.{decimals}f}{suffix}"
    return str(count)


def format_cost(total: UsageTotal) -> str:
    """A cost that leaves out some tokens has a `+`. Only what is free is $0.00."""
    cost = total["cost_usd"]
    if cost is None:
        return "no price"
    dollars = "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"
    return f"{dollars}+" if total["unpriced_tokens"] else dollars


def bar_shares(report: UsageReport) -> list[float]:
    """Each row's size as a share of the largest: by cost, or by tokens if nothing has a cost."""
    if has_cost(report):
        sizes = [row["cost_usd"] or 0 for row in report["rows"]]
    else:
        sizes = [_all_tokens(row) for row in report["rows"]]
    largest = max(sizes, default=0) or 1
    return [size / largest for size in sizes]


def has_cost(report: UsageReport) -> bool:
    return bool(report["total"]["cost_usd"])


def _all_tokens(total: UsageTotal) -> int:
    return total["input_tokens"] + total["cache_read_tokens"] + total["cache_write_tokens"] + total["output_tokens"]


def unpriced_note(report: UsageReport) -> str | None:
    """Say which tokens the costs leave out, if any."""
    models = report["unpriced_models"]
    if not models:
        return None
    named = [clipped(model, _MODEL_CHARACTERS) for model in models if model]
    subjects = named[:_NAMED_MODELS]
    if len(named) > _NAMED_MODELS:
        subjects.append("other models")
    if None in models:
        subjects.append("replies that name no model")
    tokens = counted(report["total"]["unpriced_tokens"], "token")
    mark = "" if report["total"]["cost_usd"] is None else ", which a cost with + leaves out"
    return f"No price is known for {tokens} of {join_words(subjects)}{mark}. A [[price]] in config.toml gives one."


def describe_gauge(context: ContextUse) -> str:
    """Say how full a context is. Our setting is not shown as the window of an agent that has told none."""
    tokens, window = context["tokens"], context["window"]
    of_window = f"{tokens:,} of {window:,} tokens ({tokens / window:.0%})"
    if not context["reported"]:
        return of_window
    return f"{of_window if 'window' in context['reported'] else f'{tokens:,} tokens'}, as its agent last reported"
