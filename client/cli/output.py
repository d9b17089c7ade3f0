"""Tables and colour on a terminal, plain text in a pipe. All stored text passes through `harmless` here."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from ..display.text import harmless, json_text

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
STATUS_STYLES = {"active": "green", "compacting": "magenta", "idle": "yellow", "archived": "dim"}
_NARROWEST_CELL, _READABLE = 14, 32

# Text, or text with a style.
Span = str | tuple[str, str]


def _split(span: Span) -> tuple[str, str]:
    text, style = (span, "") if isinstance(span, str) else span
    return harmless(text), style


def say(*spans: Span, file: TextIO | None = None) -> None:
    stream: TextIO = sys.stdout if file is None else file
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    styled = (
        f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and style else text for text, style in map(_split, spans)
    )
    print("".join(styled), file=stream)


def remark(text: str) -> None:
    """Not part of the result, so it stays out of a pipe."""
    say((text, "dim"), file=sys.stderr)


def complain(text: str) -> None:
    say(("sessions: ", "red"), text, file=sys.stderr)


def print_json(value: Any) -> None:
    print(json_text(value, indent=2 if sys.stdout.isatty() else None))


def print_facts(facts: Sequence[tuple[str, Span | None]]) -> None:
    for name, value in facts:
        if value:
            say((f"{name:<10}", "dim"), value)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Span]], spare: Sequence[str] = ()) -> None:
    """In a pipe, one line a row with tabs between the cells.

    On a terminal the last column gives way, but the `spare` ones go, in that order, before it is too narrow to read.
    """
    cells = [[(" ".join(text.split()), style) for text, style in map(_split, row)] for row in rows]
    if not sys.stdout.isatty():
        sys.stdout.writelines("\t".join(text for text, _ in row) + "\n" for row in cells)
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    widest = max(_NARROWEST_CELL, console.width // 6)
    # An id that is cut cannot be typed.
    most = {n: _READABLE if name == "ID" else widest if spare else 24 for n, name in enumerate(headings)}
    widths = {
        n: min(most[n], max(len(name), *(len(row[n][0]) for row in cells), 0)) for n, name in enumerate(headings[:-1])
    }
    for name in spare:
        if console.width - sum(width + 2 for width in widths.values()) < _READABLE:
            widths = {n: width for n, width in widths.items() if headings[n] != name}
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for n in widths:
        table.add_column(headings[n], no_wrap=True, max_width=most[n])
    table.add_column(headings[-1], no_wrap=True, ratio=1)
    for row in cells:
        table.add_row(*(Text(*row[n]) for n in (*widths, -1)))
    console.print(table)


def report(as_json: bool, value: Any, sentence: str) -> None:
    if as_json:
        print_json(value)
    else:
        say(sentence)


def print_list(
    as_json: bool, items: list[Any], columns: dict[str, Callable[[Any], Span | None]], if_none: str, spare: str = ""
) -> None:
    if as_json:
        print_json(items)
    elif items:
        print_table(list(columns), [[cell(item) or "-" for cell in columns.values()] for item in items], spare.split())
    else:
        remark(if_none)


@contextmanager
def progress(what: str) -> Generator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal. It pulses until it is told how much is done of how much."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(harmless(what), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
