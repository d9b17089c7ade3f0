"""`sessions search`."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ....protocol.escapes import id_argument
from ...display.hits import STILL_INDEXING, by_session, fallback_note, match_label
from ...display.phrases import abbreviate_home, local_date, local_time, one_line, short_id
from ...display.text import hit_label
from ...transport.autostart import connect
from ..arguments import Options, Parser, add_agent, add_period, add_session, count, not_blank, set_handler
from ..lookup import resolve_id
from ..output import Span, print_json, print_line, print_note, print_table
from ..work_filters import add_work_filters, work_filters

if TYPE_CHECKING:
    from ....protocol.results.search import Hit, Hits

_MAX_HITS = 10_000
_MAX_LABEL_CHARACTERS = 50


def add_mode(parser: Parser) -> None:
    parser.add_argument(
        "--mode",
        choices=["best", "words", "meaning"],
        default="best",
        help="best (the default) goes on to near matches; words needs every word; meaning needs embeddings",
    )


def configure_search(parser: Parser) -> None:
    parser.add_argument("query", nargs="+", metavar="WORD", help='words or a description; also "a phrase" and prefix*')
    add_mode(parser)
    add_session(parser, "--session", help="only in this session")
    parser.add_argument(
        "--role", choices=["user", "assistant", "tool", "system", "record"], help="only with this role, or only records"
    )
    add_agent(parser)
    parser.add_argument("--host", type=not_blank, help="only in the sessions from this host")
    add_work_filters(parser)
    add_period(parser, "only")
    parser.add_argument(
        "-n", "--limit", type=count, default=20, metavar="N", help="at most N (default 20); 0 for 10,000"
    )
    set_handler(parser, run_search)


def run_search(options: Options) -> None:
    daemon = connect()
    limit = options.limit or _MAX_HITS
    result: Hits = daemon.call(
        "search",
        query=" ".join(options.query),
        session=resolve_id(daemon, options.session) if options.session else options.session,
        # One more shows whether any are left out.
        limit=limit if limit == _MAX_HITS else limit + 1,
        mode=options.mode,
        role=options.role,
        agent=options.agent,
        host=options.host,
        since=options.since,
        before=options.before,
        **work_filters(options),
    )
    hits = result["hits"][:limit]
    if options.mode == "best" and (note := fallback_note(hits)):
        print_note(note)
    if options.json:
        print_json(hits)
    elif not hits:
        print_note("Nothing matches.")
    elif sys.stdout.isatty():
        for session_hits in by_session(hits):
            _print_session(session_hits)
        print_note(f"`{_command_to_expand(hits[0])}` expands the first.")
    else:
        rows = [(hit["session"], str(hit["seq"]), hit_label(hit), hit["timestamp"], hit["snippet"]) for hit in hits]
        print_table((), rows)
    if len(result["hits"]) > limit:
        print_note(f"More match than these {limit:,}; --limit 0 gives up to {_MAX_HITS:,}.")
    elif len(hits) == _MAX_HITS:
        print_note(f"A search gives only the best {_MAX_HITS:,}; --session, --since and --before narrow it.")
    if result["partial"]:
        print_note(STILL_INDEXING)


def _command_to_expand(hit: Hit) -> str:
    if "record" in hit:
        return f"sessions record show {id_argument(hit['record'])}"
    session_id = short_id(hit["session"])
    if session_id.startswith("-"):
        return f"sessions show --around {hit['seq']} {id_argument(session_id)}"
    return f"sessions show {session_id} --around {hit['seq']}"


def _print_session(hits: list[Hit]) -> None:
    best = hits[0]
    title = one_line(best["title"] or best["key"] or "")[:_MAX_LABEL_CHARACTERS]
    facts = [best["agent"], abbreviate_home(best["project"] or ""), local_date(best["timestamp"])]
    print_line((short_id(best["session"]), "cyan"), (f" {title}", "bold"), (f"  {_listed(facts)}", "dim"))
    for hit in hits:
        details = [hit_label(hit), local_time(hit["timestamp"]), match_label(hit)]
        print_line(f"  [{hit['seq']}]", (f" {_listed(details)}", "dim"))
        print_line("    ", *_highlight(hit["snippet"], hit["matches"]))
    print_line()


def _listed(facts: Iterable[str | None]) -> str:
    return ", ".join(one_line(fact) for fact in facts if fact)


def _highlight(snippet: str, matches: list[list[int]]) -> list[Span]:
    spans: list[Span] = []
    position = 0
    for start, end in matches:
        spans += [snippet[position:start], (snippet[start:end], "yellow")]
        position = end
    spans.append(snippet[position:])
    return spans
