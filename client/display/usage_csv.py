"""A report of usage as CSV, for a spreadsheet."""

from __future__ import annotations

import csv
from typing import TYPE_CHECKING, TextIO

from ...protocol.escapes import escape_controls

if TYPE_CHECKING:
    from ...protocol.results.usage import Grouping, UsageRow

_FIGURES = (
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cost_usd",
    "unpriced_tokens",
    "requests",
)
# A spreadsheet takes a cell that begins with one of these for a formula. Some take the full-width forms too.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_csv(rows: list[UsageRow], by: Grouping, file: TextIO) -> None:
    """Write a heading, and a line for each row. It has no total, so that a column can be summed."""
    columns = ("name", *_FIGURES, *(("key", "title") if by == "session" else ()))
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        # Without an exponent.
        return f"{value:.10f}".rstrip("0").rstrip(".")
    text = escape_controls(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
