"""Fitting a table to the terminal's width."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

_READABLE_WIDTH = 32
_USUAL_MAX_WIDTH = 24
_NARROWEST_MAX_WIDTH = 14
_GAP = 2

# Each cell is `(text, style)`.
Rows = Sequence[Sequence[tuple[str, str]]]


def _max_width(heading: str, terminal_width: int, is_crowded: bool) -> int:
    if heading == "ID":
        # An id that is cut cannot be typed.
        return _READABLE_WIDTH
    if is_crowded:
        return max(_NARROWEST_MAX_WIDTH, terminal_width // 6)
    return _USUAL_MAX_WIDTH


def draw_table(headings: Sequence[str], rows: Rows, droppable: Sequence[str]) -> None:
    """Print a table whose last column takes the width that is left. `droppable` columns go if that is too little."""
    console = Console()
    *fixed_headings, last_heading = headings
    max_widths = {heading: _max_width(heading, console.width, bool(droppable)) for heading in fixed_headings}
    widths: dict[str, int] = {}
    for column, heading in enumerate(fixed_headings):
        cells = [row[column] for row in rows]
        widest = max([len(heading), *(len(text) for text, _style in cells)])
        widths[heading] = min(widest, max_widths[heading])
    for heading in droppable:
        width_left = console.width - sum(width + _GAP for width in widths.values())
        if width_left < _READABLE_WIDTH:
            widths.pop(heading, None)

    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for heading in widths:
        table.add_column(heading, no_wrap=True, max_width=max_widths[heading])
    table.add_column(last_heading, no_wrap=True, ratio=1)
    shown_columns = [headings.index(heading) for heading in (*widths, last_heading)]
    for row in rows:
        table.add_row(*(Text(*row[column]) for column in shown_columns))
    console.print(table)
