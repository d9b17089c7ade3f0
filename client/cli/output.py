"""Tables and colour on a terminal, plain text in a pipe. All stored text is escaped here.

A newline is escaped too, so that nothing stored can forge a line. Only `print_text` prints several.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TextIO, TypeVar

from ...protocol.escapes import escape_controls
from ..display.text import harmless, json_text

_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
STATUS_STYLES = {"active": "green", "compacting": "magenta", "idle": "yellow", "archived": "dim"}
PAGER_VARIABLE = "SESSIOND_PAGER"

T = TypeVar("T")
# Text, or `(text, style)` with a style of `_ANSI_CODES`.
Span = str | tuple[str, str]


def _text_and_style(span: Span) -> tuple[str, str]:
    return (span, "") if isinstance(span, str) else span


def _has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_line(*spans: Span, file: TextIO | None = None) -> None:
    """Print the spans on one line, in colour if that suits the stream."""
    stream: TextIO = sys.stdout if file is None else file
    has_colour = _has_colour(stream)
    pieces: list[str] = []
    for text, style in map(_text_and_style, spans):
        shown = escape_controls(text, keep="\t")
        pieces.append(f"\x1b[{_ANSI_CODES[style]}m{shown}\x1b[0m" if has_colour and style else shown)
    print("".join(pieces), file=stream)


def print_text(text: str, style: str = "", indent: str = "  ") -> None:
    """Print text that may have several lines. They are indented, so that none can pass for one of ours."""
    for line in harmless(text).split("\n"):
        print_line((indent + line, style))


def print_note(text: str) -> None:
    """Print what is not part of the result. It goes to standard error, so it stays out of a pipe."""
    print_line((text, "dim"), file=sys.stderr)


def print_error(text: str) -> None:
    print_line(("sessions: ", "red"), text, file=sys.stderr)


def print_json(value: Any) -> None:
    print(json_text(value, indent=2 if sys.stdout.isatty() else None))


def print_result(as_json: bool, value: Any, sentence: str) -> None:
    """Print the value as JSON, or else the sentence."""
    if as_json:
        print_json(value)
    else:
        print_line(sentence)


def print_field(name: str, value: Span | None) -> None:
    """Print a labelled value, unless it is empty."""
    if value:
        print_line((f"{name:<10} ", "dim"), value)


def _cell(span: Span) -> tuple[str, str]:
    text, style = _text_and_style(span)
    return " ".join(harmless(text).split()), style


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Span]], droppable: Sequence[str] = ()) -> None:
    """Print a table. In a pipe it has no headings, and one line a row with tabs between the cells.

    On a terminal the last column shrinks to fit. Before it is too narrow to read, the `droppable` ones go, in order.
    """
    cells = [[_cell(span) for span in row] for row in rows]
    if sys.stdout.isatty():
        # Imported late, since a pipe does not need `rich`.
        from .terminal_table import draw_table

        draw_table(headings, cells, droppable)
    else:
        sys.stdout.writelines("\t".join(text for text, _style in row) + "\n" for row in cells)


def print_items(
    items: Sequence[T],
    columns: dict[str, Callable[[T], Span | None]],
    *,
    if_empty: str,
    droppable: Sequence[str] = (),
    as_json: bool = False,
) -> None:
    """Print items as a table, or as JSON. `columns` has, by its heading, the function that gives an item's cell."""
    if as_json:
        print_json(items)
    elif items:
        rows = [[cell_of(item) or "-" for cell_of in columns.values()] for item in items]
        print_table(list(columns), rows, droppable)
    else:
        print_note(if_empty)
