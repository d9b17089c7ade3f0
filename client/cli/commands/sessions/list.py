"""`sessions list`."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from .... import steps
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_agent, add_period, count, runs
from ...output import STATUS_STYLES, Span, print_json, print_table, remark, say

_ONE_SCREEN = 20
_DEEPEST = 10


def list_parser(parser: Parser) -> None:
    parser.add_argument(
        "--status", action="append", choices=list(STATUS_STYLES), help="only this state; can be repeated"
    )
    add_agent(parser)
    parser.add_argument("--cwd", type=os.path.abspath, metavar="FOLDER", help="only those whose agent worked there")
    add_period(parser, "last message")
    parser.add_argument("-n", "--limit", type=count, default=50, metavar="N", help="at most N (default 50); 0 for all")
    parser.add_argument("--subagents", action="store_true", help="list each sub-agent under its parent")
    parser.epilog = "--json has every session, sub-agents too, latest first."
    runs(parser, _list)


def _here() -> list[str]:
    """This folder, and the top of its repository."""
    try:
        here = Path.cwd()
    except OSError:
        return []
    top = next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)
    return list(dict.fromkeys((str(here), str(top))))


def nearest_first(daemon: Connection, limit: int, **filters: Any) -> list[Any]:
    """Without sub-agents. This folder's come first, but leave room for the latest of the others."""
    filters |= {"top_level": True, "detail": True}
    here = [] if filters.get("cwd") else _here()
    near = [
        entry for cwd in here for entry in steps.iterate(steps.entries(limit, **filters | {"cwd": cwd}), daemon.call)
    ]
    near_ids = {entry["id"] for entry in near}
    others = [
        entry for entry in steps.iterate(steps.entries(limit, **filters), daemon.call) if entry["id"] not in near_ids
    ]
    return (near[: limit - min(len(others), limit // 4)] + others)[:limit] if limit else near + others


def _list(options: Options) -> None:
    filters = {
        "status": options.status,
        "since": options.since,
        "before": options.before,
        "agent": options.agent,
        "cwd": options.cwd,
    }
    daemon = connect()
    if options.is_bare:
        options.limit = _ONE_SCREEN
    if options.json:
        print_json(list(steps.iterate(steps.entries(options.limit, **filters), daemon.call)))
    elif shown := nearest_first(daemon, options.limit, **filters):
        _print_rows(daemon, shown, options.subagents)
        if (
            len(shown)
            == options.limit
            < len(list(steps.iterate(steps.entries(options.limit + 1, top_level=True, **filters), daemon.call)))
        ):
            remark(f"These are {len(shown)} of the latest; --limit 0 lists all.")
    elif any(filters.values()):
        remark("No session matches.")
    else:
        _welcome(daemon, say if options.is_bare else remark)


def _welcome(daemon: Connection, tell: Callable[[str], None]) -> None:
    from ....display.phrases import listed
    from ..agents.follow import installed

    tell("No sessions yet.")
    for problem in daemon.call("daemon.status")["problems"]:
        remark(problem)
    if daemon.call("follow.list")["followed"]:
        tell("A conversation in a followed agent will show here as it begins; `sessions follow` lists those.")
    elif agents := installed():
        tell(f"Found {listed([agent.label for agent in agents])}. To keep and search what you say there:\n")
        tell("    sessions follow --all\n")
    else:
        tell("No coding agent was found. `sessions follow --all` follows each from when it is installed.")
    remark('Or try `sessions append KEY "some text"`, `sessions import PATH` or `sessions --help`.')


def _with_subagents(daemon: Connection, entries: Iterable[Any], depth: int = 0) -> Iterator[tuple[Any, int]]:
    for entry in entries:
        yield entry, depth
        if entry["subagents"] and depth < _DEEPEST:
            children = steps.iterate(steps.entries(parent=entry["id"], detail=True), daemon.call)
            yield from _with_subagents(daemon, [one for one in children if one["relation"] == "subagent"], depth + 1)


def _print_rows(daemon: Connection, entries: list[Any], unfolded: bool) -> None:
    from ....display.phrases import ago, short_ids, shown_path, titled

    nested = list(_with_subagents(daemon, entries)) if unfolded else [(entry, 0) for entry in entries]
    on_terminal, short = sys.stdout.isatty(), short_ids([entry["id"] for entry, _ in nested])
    rows: list[dict[str, Span]] = []
    for entry, depth in nested:
        folded = 0 if unfolded else entry["subagents"]
        cwd, last = entry["cwd"] or "-", entry["lastMessageAt"]
        rows.append({
            "ID": (short[entry["id"]] if on_terminal else entry["id"], "cyan"),
            "STATUS": (entry["status"], STATUS_STYLES[entry["status"]]),
            "LAST": ago(last) if on_terminal else last,
            "MSGS": "+" * (on_terminal and entry["relation"] == "move") + str(entry["messageCount"]),
            "AGENT": entry["agent"] or "-",
            "FOLDER": (os.path.basename(shown_path(cwd)) or cwd if on_terminal else cwd, "dim"),
            "KEY": entry["key"] or "-",
            "SUBS": f"+{folded}" if folded else "-",
            "TITLE": "└ " * depth + titled(entry, "-"),
        })  # fmt: skip
    headings = list(rows[0])
    if on_terminal:
        blank = ("-", ("-", "dim"))
        headings = [name for name in headings if name == "TITLE" or any(row[name] not in blank for row in rows)]
    print_table(headings, [[row[name] for name in headings] for row in rows], spare=("MSGS", "FOLDER", "STATUS"))
