"""`sessions list`. It must start fast, so what only some runs need is imported late."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .... import steps
from ....transport.address import is_remote
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, assignment, count, day, not_blank, set_handler
from ...output import STATUS_STYLES, Span, print_json, print_line, print_note, print_table
from ...selector import add_selector, selector_filters
from ...work_filters import add_work_filters, work_filters

if TYPE_CHECKING:
    from .....protocol.results.sessions import ListedEntry

_ONE_SCREEN = 20
_TABLE_ROWS = 50
# A title that several sessions have is cut to this, and their summaries tell them apart.
_SHARED_TITLE_WIDTH = 20
_BRANCH_WIDTH = 24
_MAX_SUBAGENT_DEPTH = 10
_EMPTY_CELLS = ("-", ("-", "dim"))


def configure_list(parser: Parser) -> None:
    add_selector(parser)
    parser.add_argument("--on", type=day, metavar="DAY", help="with a message on that day, such as yesterday or a date")
    parser.add_argument(
        "--by-last-message", action="store_true", help="only those that ended in the period, as other commands choose"
    )
    parser.add_argument("--host", type=not_blank, help="only those from this host")
    add_work_filters(parser)
    parser.add_argument(
        "-n", "--limit", type=count, metavar="N", help=f"at most N (default {_TABLE_ROWS}, all with --json); 0 for all"
    )
    parser.add_argument("--subagents", action="store_true", help="list each sub-agent under its parent")
    parser.add_argument("--due", metavar="AGE", help="list the steps to come within that time, such as 24h, instead")
    parser.add_argument(
        "--set",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="with --due: show what would differ with this setting, and change nothing",
    )
    parser.epilog = (
        "With both --since and --before, it has those with any message between the two."
        " --json has every session, sub-agents too, latest first."
    )
    set_handler(parser, run_list)


def run_list(options: Options) -> None:
    filters = selector_filters(options)
    limit = _limit(options)
    if options.set and options.due is None:
        options.usage_error("--set only tries a setting out, and needs --due, such as --due 7d")
    if options.on and (options.since or options.before or options.due is not None):
        options.usage_error("give --on without --since, --before or --due")
    if options.on:
        filters["since"], filters["before"] = options.on
    if options.by_last_message and options.due is None:
        filters["by_last_message"] = True
    further_filters = work_filters(options) | ({"host": options.host} if options.host else {})
    if further_filters and options.due is not None:
        options.usage_error(f"give either --{next(iter(further_filters))} or --due")
    filters |= further_filters
    daemon = connect()
    if options.due is not None:
        from .forecast import print_forecast

        print_forecast(daemon, {"within": options.due, "settings": dict(options.set), **filters}, limit, options.json)
    elif options.json:
        print_json(_fetch(daemon, limit, **filters))
    elif entries := nearest_first(daemon, limit, **filters):
        _print_entries(daemon, entries, options.subagents)
        if len(entries) == limit and len(_fetch(daemon, limit + 1, top_level=True, **filters)) > limit:
            print_note(f"These are {limit} of the latest; --limit 0 lists all.")
    elif filters:
        print_note("No session matches.")
    else:
        _print_welcome(daemon, print_line if options.is_bare else print_note)
    if filters.keys() & {"branch", "file", "commit"} and daemon.call("session.list", limit=1, **filters)["partial"]:
        print_note("The index is being rebuilt, so some sessions were not looked at yet.")


def _limit(options: Options) -> int:
    """Return how many sessions to list, or 0 for all."""
    if options.limit is not None:
        return options.limit
    if options.json:
        return 0
    return _ONE_SCREEN if options.is_bare else _TABLE_ROWS


def _fetch(daemon: Connection, limit: int = 0, **filters: Any) -> list[ListedEntry]:
    return steps.fetch_all(steps.entries(limit, **filters), daemon.call)


def _filters_for_here() -> list[dict[str, str]]:
    """Return the filters for this folder's sessions, and for those in the rest of its project."""
    try:
        here = os.getcwd()
    except OSError:
        return []
    return [{"cwd": here}, {"project": here}]


def nearest_first(daemon: Connection, limit: int, **filters: Any) -> list[ListedEntry]:
    """List sessions, without sub-agents. This project's come first, but leave a quarter for the latest others."""
    filters |= {"top_level": True, "detail": True}
    near_by_id: dict[str, ListedEntry] = {}
    for here in _filters_for_here():
        if not filters.keys() & {"cwd", *here}:
            near_by_id |= {entry["id"]: entry for entry in _fetch(daemon, limit, **filters, **here)}
    near = list(near_by_id.values())
    others = [entry for entry in _fetch(daemon, limit, **filters) if entry["id"] not in near_by_id]
    if not limit:
        return near + others
    reserved_for_others = min(len(others), limit // 4)
    near = near[: limit - reserved_for_others]
    return near + others[: limit - len(near)]


def _print_welcome(daemon: Connection, show: Callable[[str], None]) -> None:
    """Say how to get the first sessions."""
    from ....display.phrases import join_words
    from ..agents.follow import installed_agents

    show("No sessions yet.")
    for problem in daemon.call("daemon.status")["problems"]:
        print_note(problem)
    if is_remote():
        print_note('Try `sessions append KEY "some text"`, or `sessions --help`.')
        return
    if daemon.call("follow.list")["followed"]:
        show("A conversation in a followed agent will show here as it begins; `sessions follow` lists those.")
    elif agents := installed_agents():
        show(f"Found {join_words([agent.label for agent in agents])}. To keep and search what you say there:")
        show("")
        show("    sessions follow --all")
        show("")
    else:
        show("No coding agent was found. `sessions follow --all` follows each from when it is installed.")
    print_note('Or try `sessions append KEY "some text"`, `sessions import PATH` or `sessions --help`.')


def _with_subagents(
    daemon: Connection, entries: list[ListedEntry], depth: int = 0
) -> Iterator[tuple[ListedEntry, int]]:
    """Yield each entry with its depth, and after it those of its sub-agents."""
    for entry in entries:
        yield entry, depth
        if entry.get("subagents") and depth < _MAX_SUBAGENT_DEPTH:
            children = _fetch(daemon, parent=entry["id"], detail=True)
            subagents = [child for child in children if child.get("relation") == "subagent"]
            yield from _with_subagents(daemon, subagents, depth + 1)


def _print_entries(daemon: Connection, entries: list[ListedEntry], with_subagents: bool) -> None:
    """Print the table. In a pipe it has every column and whole values, and on a terminal it is shortened."""
    from ....display.phrases import abbreviate_home, ago, clipped, key_label, session_title, short_ids

    nested = list(_with_subagents(daemon, entries)) if with_subagents else [(entry, 0) for entry in entries]
    on_terminal = sys.stdout.isatty()
    short_id_of = short_ids([entry["id"] for entry, _depth in nested]) if on_terminal else {}
    title_counts = Counter(entry["title"] for entry, _depth in nested)
    rows: list[dict[str, Span]] = []
    for entry, depth in nested:
        hidden_subagents = 0 if with_subagents else entry.get("subagents")
        cwd = entry.get("cwd") or "-"
        indent = "└ " * depth
        row: dict[str, Span] = {
            "ID": entry["id"],
            "STATUS": (entry["status"], STATUS_STYLES[entry["status"]]),
            "LAST": entry["lastMessageAt"],
            "MSGS": str(entry["messageCount"]),
            "AGENT": entry["agent"] or "-",
            "HOST": entry["host"] or "-",
            "FOLDER": cwd,
            "BRANCH": entry["branch"] or "-",
            "KEY": key_label(entry) or "-",
            "SUBS": f"+{hidden_subagents}" if hidden_subagents else "-",
            "TITLE": indent + session_title(entry, "-"),
        }
        if on_terminal:
            row["ID"] = (short_id_of[entry["id"]], "cyan")
            row["LAST"] = ago(entry["lastMessageAt"])
            project = entry["project"] or "-"
            row["FOLDER"] = (os.path.basename(abbreviate_home(project)) or project, "dim")
            row["BRANCH"] = (clipped(entry["branch"] or "-", _BRANCH_WIDTH), "dim")
            if title_counts[entry["title"]] > 1 and _summary_adds_to_title(entry):
                title = clipped(session_title(entry, "-"), _SHARED_TITLE_WIDTH)
                row["TITLE"] = f"{indent}{title} · {entry['summary']}"
            if entry.get("relation") == "move":
                # Its parent has the earlier messages.
                row["MSGS"] = f"+{entry['messageCount']}"
        rows.append(row)
    headings = _headings_in_use(rows) if on_terminal else _headings_in_pipe(rows)
    cells = [[row[heading] for heading in headings] for row in rows]
    print_table(headings, cells, droppable=("BRANCH", "MSGS", "FOLDER", "STATUS"))


def _summary_adds_to_title(entry: ListedEntry) -> bool:
    return bool(entry["summary"]) and not entry["summary"].endswith(entry["title"] or "-")


def _headings_in_use(rows: list[dict[str, Span]]) -> list[str]:
    """Leave out the columns that are empty in every row, except the title."""
    return [
        heading for heading in rows[0] if heading == "TITLE" or any(row[heading] not in _EMPTY_CELLS for row in rows)
    ]


def _headings_in_pipe(rows: list[dict[str, Span]]) -> list[str]:
    """Scripts count the columns, so there is no branch, and the host comes last, and only if a session has one."""
    headings = [heading for heading in rows[0] if heading not in ("BRANCH", "HOST")]
    return [*headings, "HOST"] if "HOST" in _headings_in_use(rows) else headings
