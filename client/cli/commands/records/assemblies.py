"""`sessions assembly`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .... import steps
from ....display.phrases import short_id
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_limit, add_session, set_handler
from ...lookup import id_or_none
from ...output import print_items, print_json, print_line, print_result

if TYPE_CHECKING:
    from .....protocol.results.records import Added, Assembly

_VERDICTS = ["good", "stale_included", "missing_memory", "too_large", "irrelevant", "other"]


def configure_assembly_list(parser: Parser) -> None:
    add_session(parser, help="the default is all sessions", nargs="?")
    parser.add_argument("--verdict", choices=_VERDICTS, help="only those with such feedback")
    parser.add_argument("--tally", action="store_true", help="count the feedback by verdict")
    add_limit(parser)
    set_handler(parser, run_assembly_list)


def run_assembly_list(options: Options) -> None:
    daemon = connect()
    session_id = id_or_none(daemon, options.session)
    if options.tally:
        tally = daemon.call("assembly.list", session=session_id, limit=1)["tally"]
        if options.json:
            print_json(tally)
        else:
            for verdict, number in tally.items():
                print_line(f"{verdict:<16}{number}")
        return
    pages = steps.items("assembly.list", "assemblies", options.limit, session=session_id, verdict=options.verdict)
    assemblies: list[Assembly] = steps.fetch_all(pages, daemon.call)
    print_items(
        assemblies,
        {
            "ID": lambda assembly: assembly["id"],
            "SESSION": lambda assembly: short_id(assembly["session"]),
            "OF": lambda assembly: assembly["of"],
            "TOKENS": lambda assembly: f"{assembly['tokens']}/{assembly['budget']}",
            "MEMORIES": lambda assembly: str(len(assembly["memories"])),
            "FEEDBACK": lambda assembly: ", ".join(feedback["verdict"] for feedback in assembly["feedback"]),
        },
        if_empty="There are no such assemblies; `context --record` and `brief --record` make them.",
        as_json=options.json,
    )


def configure_assembly_feedback(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the assembly's")
    parser.add_argument("verdict", choices=_VERDICTS, help="what was right or wrong with it")
    parser.add_argument("--note", metavar="TEXT", help="why")
    set_handler(parser, run_assembly_feedback)


def run_assembly_feedback(options: Options) -> None:
    added: Added = connect().call("assembly.feedback", id=options.id, verdict=options.verdict, note=options.note)
    print_result(options.json, added, f"Noted {options.verdict} for {options.id}.")
