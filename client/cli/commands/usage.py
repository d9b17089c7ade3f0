"""`sessions usage`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from ...display import usage as display
from ...display.phrases import counted
from ...transport.autostart import connect
from ..arguments import Options, Parser, add_agent, add_period, add_session, count, not_blank, set_handler
from ..lookup import resolve_id
from ..output import print_json, print_note, print_table
from ..work_filters import add_work_filters, work_filters

if TYPE_CHECKING:
    from ....protocol.results.usage import Grouping, UsageReport, UsageRow

_MAX_ROWS = 10_000
_TERMINAL_ROWS = 31


def configure_usage(parser: Parser) -> None:
    parser.add_argument(
        "--by",
        choices=["day", "project", "model", "agent", "session"],
        default="day",
        help="what each row is for (default day)",
    )
    add_period(parser, "only what was used")
    add_session(parser, "--session", help="only this session, with its sub-agents")
    add_agent(parser)
    parser.add_argument("--host", type=not_blank, help="only the sessions from this host")
    add_work_filters(parser)
    parser.add_argument(
        "-n",
        "--limit",
        type=count,
        metavar="N",
        help=f"only the latest N days, or the dearest N rows (in a terminal {_TERMINAL_ROWS}); 0 for all",
    )
    parser.add_argument("--csv", action="store_true", help="print CSV")
    set_handler(parser, run_usage)


def run_usage(options: Options) -> None:
    if options.csv and options.json:
        options.usage_error("give either --csv or --json")
    is_for_terminal = sys.stdout.isatty() and not (options.csv or options.json)
    limit = _TERMINAL_ROWS if options.limit is None and is_for_terminal else options.limit
    daemon = connect()
    report: UsageReport = daemon.call(
        "usage.report",
        by=options.by,
        since=options.since,
        before=options.before,
        session=resolve_id(daemon, options.session) if options.session else options.session,
        agent=options.agent,
        host=options.host,
        limit=min(limit or _MAX_ROWS, _MAX_ROWS),
        **work_filters(options),
    )
    if options.json:
        print_json(report)
        return
    if options.csv:
        from ...display.usage_csv import write_csv

        write_csv(report["rows"], options.by, sys.stdout)
    elif is_for_terminal and report["rows"]:
        # Imported late, since a pipe does not need `rich`.
        from ..usage_table import draw_usage

        draw_usage(report, options.by)
    elif report["rows"]:
        print_table((), [_plain_cells(row) for row in report["rows"]])
    _print_notes(report, options)


def _plain_cells(row: UsageRow) -> list[str]:
    counts = (row["input_tokens"], row["cache_read_tokens"], row["cache_write_tokens"], row["output_tokens"])
    cost = "-" if row["cost_usd"] is None else f"{row['cost_usd']:.6f}"
    return [row["name"] or "-", *map(str, counts), cost]


def _has_filters(options: Options) -> bool:
    return any((options.since, options.before, options.session, options.agent, options.host, work_filters(options)))


def _print_notes(report: UsageReport, options: Options) -> None:
    by: Grouping = options.by
    if report["left_out"]:
        others = counted(report["left_out"], "earlier day" if by == "day" else f"more {by}")
        how = "--since and --before narrow it" if len(report["rows"]) == _MAX_ROWS else "--limit 0 shows all"
        print_note(f"Not shown: {others}; {how}.")
    if not report["rows"] and _has_filters(options):
        print_note("No usage matches.")
    elif not report["rows"]:
        print_note("No usage was found. It comes from agents that you follow, and from replies that have `usage`.")
    elif report["total"]["cost_usd"] is not None:
        print_note(display.LIST_PRICE_NOTE)
    if note := display.unpriced_note(report):
        print_note(note)
    if report["partial"]:
        print_note(display.PARTIAL_NOTE)
