"""A report of usage as a table with bars, fitted to the terminal's width."""

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...protocol.results.usage import Grouping, UsageReport, UsageTotal
from ..display import usage as display
from ..display.phrases import one_line, short_ids
from ..display.text import harmless

_HEADINGS = ("INPUT", "CACHE\nREAD", "CACHE\nWRITE", "OUTPUT", "LIST\nPRICE")
_GAP = 2
_LEAST_LABEL_WIDTH = 10
_LEAST_BAR_WIDTH = 8
_MOST_BAR_WIDTH = 30
# A cell that is full to so many eighths.
_EIGHTHS = " ▏▎▍▌▋▊▉█"


def draw_usage(report: UsageReport, by: Grouping) -> None:
    """Print the rows and their total. Where room is short, the names are cut, and then the bars go."""
    console = Console()
    labels = _labels(report, by)
    total_label = f"Total of {len(labels) + report['left_out']:,}" if report["left_out"] else "Total"
    figures = [_figures(row) for row in report["rows"]]
    total_figures = _figures(report["total"])

    columns = zip(_HEADINGS, total_figures, *figures, strict=True)
    room = console.width - sum(_width_of(column) + _GAP for column in columns)
    label_width = max(len(by), len(total_label), *(label.cell_len for label in labels))
    label_width = min(label_width, max(_LEAST_LABEL_WIDTH, room - _GAP - _LEAST_BAR_WIDTH))
    bar_width = min(room - label_width - _GAP, _MOST_BAR_WIDTH)

    table = Table(box=None, pad_edge=False, header_style="bold", show_footer=True, footer_style="bold")
    table.add_column(by.upper(), total_label, no_wrap=True, width=label_width)
    for heading, total in zip(_HEADINGS, total_figures, strict=True):
        table.add_column(heading, total, justify="right", no_wrap=True)
    if bar_width > 0:
        table.add_column("" if display.has_cost(report) else "TOKENS", style="cyan", no_wrap=True, width=bar_width)
    for label, cells, share in zip(labels, figures, display.bar_shares(report), strict=True):
        if by == "project" and label.cell_len > label_width:
            label = Text(_cut_from_start(label.plain, label_width))
        bars = [_bar(share, bar_width, console.options.ascii_only)] if bar_width > 0 else []
        table.add_row(label, *cells, *bars)
    console.print(table)


def _labels(report: UsageReport, by: Grouping) -> list[Text]:
    names = [one_line(harmless(display.row_label(row, by))) for row in report["rows"]]
    if by != "session":
        return [Text(name) for name in names]
    ids = [row["name"] or "" for row in report["rows"]]
    short = short_ids(ids)
    return [Text.assemble((harmless(short[each]), "cyan"), " ", name) for each, name in zip(ids, names, strict=True)]


def _figures(total: UsageTotal) -> list[str]:
    counts = (total["input_tokens"], total["cache_read_tokens"], total["cache_write_tokens"], total["output_tokens"])
    return [*map(display.format_tokens, counts), display.format_cost(total)]


def _width_of(column: tuple[str, ...]) -> int:
    return max(len(line) for cell in column for line in cell.split("\n"))


def _cut_from_start(path: str, width: int) -> str:
    """A folder is known by its end."""
    end = path[-width:]
    while cell_len(end) >= width:
        end = end[1:]
    return f"…{end}"


def _bar(share: float, width: int, is_ascii: bool) -> str:
    """Anything above zero shows."""
    if share == 0:
        return ""
    if is_ascii:
        return "#" * max(1, round(share * width))
    full_cells, eighths = divmod(max(1, round(share * width * 8)), 8)
    return (_EIGHTHS[8] * full_cells + _EIGHTHS[eighths]).rstrip()
