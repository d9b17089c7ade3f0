"""`sessions list`."""

import sys
from typing import Any

from .. import pages
from ..connection import connect
from .arguments import Options, Parser, count, moment, runs
from .output import STATUS_STYLES, Span, print_json, print_table, remark


def list_parser(parser: Parser) -> None:
    parser.add_argument(
        "--status", action="append", choices=list(STATUS_STYLES), help="only this state; can be repeated"
    )
    when = "an age such as 2h or 7d, or a date"
    parser.add_argument("--since", "--newer-than", type=moment, metavar="WHEN", help=f"last message since {when}")
    parser.add_argument("--before", "--older-than", type=moment, metavar="WHEN", help=f"last message before {when}")
    parser.add_argument("-n", "--limit", type=count, default=50, metavar="N", help="at most N (default 50); 0 for all")
    runs(parser, _list)


def _list(options: Options) -> None:
    filters = {"status": options.status, "since": options.since, "before": options.before}
    found = list(pages.entries(connect(), options.limit and options.limit + 1, **filters))
    shown = found[: options.limit or None]
    if options.json:
        print_json(shown)
    elif shown:
        print_table(("ID", "STATUS", "LAST", "MSGS", "KEY", "TITLE"), [_row(entry) for entry in shown])
        if len(found) > len(shown):
            remark(f"These are the latest {len(shown)}; --limit 0 lists all.")
    elif any(filters.values()):
        remark("No session matches.")
    else:
        remark('No sessions yet. Try `sessions append KEY "some text"`, `sessions import PATH` or `sessions --help`.')


def _row(entry: Any) -> list[Span]:
    from .phrases import ago, short_id

    identity, last = entry["id"], entry["lastMessageAt"]
    if sys.stdout.isatty():
        identity, last = short_id(identity), ago(last)
    status = (entry["status"], STATUS_STYLES[entry["status"]])
    return [(identity, "cyan"), status, last, str(entry["messageCount"]), entry["key"] or "-", entry["title"] or "-"]
