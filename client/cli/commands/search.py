"""`sessions search`."""

import sys
from typing import Any

from ...display.phrases import local, short_id
from ...transport.autostart import connect
from ..arguments import Options, Parser, add_agent, add_period, add_session, count, resolve, runs
from ..output import Span, print_json, print_table, remark, say


def search_parser(parser: Parser) -> None:
    parser.add_argument("query", nargs="+", metavar="WORD", help='all must match; also "a phrase" and prefix*')
    add_session(parser, "--session", help="only in this session")
    parser.add_argument(
        "--role", choices=["user", "assistant", "tool", "system", "record"], help="only with this role, or only records"
    )
    add_agent(parser)
    add_period(parser, "only")
    parser.add_argument(
        "-n", "--limit", type=count, default=20, metavar="N", help="at most N (default 20); 0 for 10,000"
    )
    runs(parser, _search)


def _search(options: Options) -> None:
    daemon = connect()
    filters = {name: getattr(options, name) for name in ("role", "agent", "since", "before")}
    session = options.session and resolve(daemon, options.session)["id"]
    found = daemon.call(
        "search", query=" ".join(options.query), session=session, limit=options.limit or 10_000, **filters
    )
    hits = found["hits"]
    if options.json:
        print_json(hits)
    elif not hits:
        remark("Nothing matches.")
    elif sys.stdout.isatty():
        for hit in hits:
            _print_hit(hit)
        first = hits[0]
        how = (
            f"record show {first['record']}"
            if "record" in first
            else f"show {short_id(first['session'])} --around {first['seq']}"
        )
        remark(f"`sessions {how}` expands the first.")
    else:
        print_table(
            (), [(hit["session"], str(hit["seq"]), hit["role"], hit["timestamp"], hit["snippet"]) for hit in hits]
        )
    if found["partial"]:
        remark("The index is being rebuilt, so some sessions were not searched yet.")


def _print_hit(hit: Any) -> None:
    label = " ".join((hit["title"] or hit["key"] or "").split())[:50]
    say(
        (short_id(hit["session"]), "cyan"),
        f" [{hit['seq']}] {label}",
        (f"  {hit['role']}, {local(hit['timestamp'])}", "dim"),
    )
    spans: list[Span] = []
    at = 0
    for start, end in hit["matches"]:
        spans += [hit["snippet"][at:start], (hit["snippet"][start:end], "yellow")]
        at = end
    say("  ", *spans, hit["snippet"][at:], "\n")
