"""The selector: the options by which `list` and the commands that take many sessions choose them."""

import os
from typing import Any

from .arguments import Options, Parser, add_agent, add_period, not_blank
from .output import STATUS_STYLES


def add_selector(parser: Parser) -> None:
    parser.add_argument(
        "--key",
        action="append",
        type=not_blank,
        metavar="GLOB",
        help="only those whose key matches, such as 'cron:*'; a cleared one goes by the key that it had",
    )
    add_agent(parser)
    parser.add_argument(
        "--status", action="append", choices=list(STATUS_STYLES), help="only this state; can be repeated"
    )
    parser.add_argument("--cwd", type=_folder, metavar="FOLDER", help="only those whose agent worked there")
    add_period(parser, "last message")


def selector_filters(options: Options) -> dict[str, Any]:
    """Return the selector as the filters of `session.list`. It is empty if none of its options was given."""
    if options.key and len(options.key) > 1:
        options.usage_error("give --key once, with one glob")
    filters = {
        "key": options.key and options.key[0],
        "agent": options.agent,
        "status": options.status,
        "cwd": options.cwd,
        "since": options.since,
        "before": options.before,
    }
    return {name: value for name, value in filters.items() if value is not None}


def _folder(text: str) -> str:
    return os.path.abspath(not_blank(text))
